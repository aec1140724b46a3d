"""Writing a run's curves, transitions, mistakes and settings for TensorBoard."""

import io
import math
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams.api import hparams_pb
from tensorboard.plugins.image.metadata import create_summary_metadata
from tensorboard.plugins.scalar.summary_v2 import scalar_pb
from tensorboard.plugins.text.summary_v2 import text_pb
from tensorboard.summary.writer.record_writer import RecordWriter
from tensorboard.util.tensor_util import make_tensor_proto

from kerascrf._system.terminal import printable
from kerascrf.data import Corpus
from kerascrf.data.constraints import allowed_transitions
from kerascrf.data.tagset import Tagset
from kerascrf.evaluation.brackets import contrast
from kerascrf.evaluation.scores import Scores, disagreements
from kerascrf.settings import Settings
from kerascrf.training.batches import STEPS_PER_CHUNK
from kerascrf.training.heat_map import heat_map

MAX_MISTAKES_SHOWN = 30


class Board:
    """Writes one TensorBoard event file into `folder`, beginning with the run's `settings`.

    Python writes it, since on Windows TensorFlow's writer fails on a path outside ASCII.
    """

    def __init__(self, folder: Path, settings: Settings) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        seconds, nanoseconds = divmod(time.time_ns(), 10**9)  # TensorBoard reads the files in the order of their names
        self.writer = RecordWriter((folder / f"events.out.tfevents.{seconds}.{nanoseconds:09}").open("xb"))
        self._write(file_version="brain.Event:2")
        # Of the steps that are pooled and not yet written.
        self.loss, self.tokens, self.norms = 0.0, 0, np.zeros(0)
        self.step, self.rate = 0, 0.0
        run_name = printable(folder.resolve().parent.name)
        self._write(summary=hparams_pb(_hyperparameters(settings), trial_id=run_name))

    def close(self) -> None:
        """Close the event file."""
        self.writer.close()

    def log_steps(self, step: int, loss: float, tokens: int, norms: np.ndarray, rate: float) -> None:
        """Log a chunk of steps. Short ones are pooled, so that every point is a mean over about as many steps."""
        self.loss += loss
        self.tokens += tokens
        self.norms = np.append(self.norms, norms)
        self.step, self.rate = step, rate
        if len(self.norms) >= STEPS_PER_CHUNK:
            self._write_pooled()

    def log_speed(self, step: int, tokens_per_s: float) -> None:
        """Log the speed of an epoch, after any of its steps that are still pooled."""
        self._write_pooled()
        self._scalars(step, {"train/tokens_per_s": tokens_per_s})

    def log_dev_scores(self, step: int, scores: Scores) -> None:
        """Log the overall dev scores, and the F1 of each type."""
        overall = {f"dev/{name}": getattr(scores, name) for name in ("f1", "precision", "recall", "accuracy")}
        by_type = {f"dev_f1/{printable(kind)}": counts.f1 for kind, counts in scores.types.items() if kind}
        self._scalars(step, overall | by_type)

    def log_best_f1(self, step: int, f1: float) -> None:
        """Log the best epoch's dev F1, which the HParams tab shows beside the settings."""
        self._scalars(step, {"best/dev_f1": f1})

    def log_transitions(self, step: int, scores: np.ndarray, tagset: Tagset) -> None:
        """Log the transition scores [states, states] as a heat map."""
        allowed = allowed_transitions(tagset.states, tagset.inner_scheme, tagset.forbidden_states).pairs
        image, legend = heat_map(scores, allowed, tagset.states)
        self._write(step=step, summary=_image_summary("transitions", image, _verbatim(legend)))

    def log_mistakes(self, step: int, dev: Corpus, predicted: list[list[str]]) -> None:
        """Log an evenly spread sample of the dev sentences whose predicted labels are wrong."""
        wrong = disagreements(dev.sentences, predicted)
        lines = [f"{len(wrong):,} of {len(predicted):,} dev sentences have a mistake."]
        stride = max(1, math.ceil(len(wrong) / MAX_MISTAKES_SHOWN))
        for sentence, labels in wrong[::stride]:
            gold, model = contrast(sentence.tokens, sentence.labels, labels, dev.scheme)
            lines += ["", f"{dev.unit} {sentence.line}", f"gold   {gold}", f"model  {model}"]
        self._write(step=step, summary=text_pb("mistakes", _verbatim(lines)))

    def _write_pooled(self) -> None:
        if len(self.norms):
            values = {"loss": self.loss / self.tokens, "gradient_norm": self.norms.mean(), "learning_rate": self.rate}
            self._scalars(self.step, {f"train/{name}": value for name, value in values.items()})
            self.loss, self.tokens, self.norms = 0.0, 0, np.zeros(0)

    def _scalars(self, step: int, values: dict[str, float]) -> None:
        for name, value in values.items():
            self._write(step=step, summary=scalar_pb(name, value))

    def _write(self, **fields: Any) -> None:
        self.writer.write(Event(wall_time=time.time(), **fields).SerializeToString())
        self.writer.flush()


def _hyperparameters(settings: Settings) -> dict[str, Any]:
    """Give the settings as the HParams tab takes them: single values, and files without their folders."""
    values = {}
    for name, value in asdict(settings.with_paths(lambda path: Path(path.name))).items():
        if value is not None:
            values[name] = ", ".join(value) if isinstance(value, tuple) else value
    return values


def _image_summary(tag: str, pixels: np.ndarray, description: str) -> Summary:
    """Encode uint8 [height, width, 3] as TensorBoard's image plugin reads it: the width, the height and a PNG."""
    image, png = Image.fromarray(pixels), io.BytesIO()
    image.save(png, "PNG")
    tensor = make_tensor_proto([b"%d" % image.width, b"%d" % image.height, png.getvalue()])
    metadata = create_summary_metadata(display_name=None, description=description)
    return Summary(value=[Summary.Value(tag=tag, metadata=metadata, tensor=tensor)])


def _verbatim(lines: list[str]) -> str:
    """Make a Markdown code block, in which TensorBoard shows users' text as it is."""
    return "\n".join(f"    {printable(line)}" for line in lines)
