"""What a run shows in TensorBoard."""

import io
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
from kerascrf.training.batches import STEPS_A_CALL
from kerascrf.training.heat_map import heat_map

MISTAKES = 30  # how many are shown


class Board:
    """Python writes the event file, since on Windows TensorFlow's writer fails on a path outside ASCII."""

    def __init__(self, folder: Path, settings: Settings) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        seconds, nanoseconds = divmod(time.time_ns(), 10**9)  # TensorBoard reads the files in the order of their names
        self.writer = RecordWriter((folder / f"events.out.tfevents.{seconds}.{nanoseconds:09}").open("xb"))
        self._write(file_version="brain.Event:2")
        self.loss, self.tokens, self.norms = 0.0, 0, np.zeros(0)
        self.step, self.rate = 0, 0.0
        given = asdict(settings.with_paths(lambda path: Path(path.name))).items()
        values = {name: ", ".join(x) if isinstance(x, tuple) else x for name, x in given if x is not None}
        self._write(summary=hparams_pb(values, trial_id=printable(folder.resolve().parent.name)))

    def close(self) -> None:
        self.writer.close()

    def steps(self, step: int, loss: float, tokens: int, norms: np.ndarray, rate: float) -> None:
        """Take in a chunk. Short ones are pooled, so that every point is a mean over about as many steps."""
        self.loss, self.tokens, self.norms = self.loss + loss, self.tokens + tokens, np.append(self.norms, norms)
        self.step, self.rate = step, rate
        if len(self.norms) >= STEPS_A_CALL:
            self._write_pooled()

    def speed(self, step: int, tokens_per_s: float) -> None:
        self._write_pooled()
        self._scalars(step, {"train/tokens_per_s": tokens_per_s})

    def epoch(self, step: int, scores: Scores) -> None:
        overall = {f"dev/{name}": getattr(scores, name) for name in ("f1", "precision", "recall", "accuracy")}
        self._scalars(step, overall | {f"dev_f1/{printable(kind)}": c.f1 for kind, c in scores.types.items() if kind})

    def best(self, step: int, f1: float) -> None:
        self._scalars(step, {"best/dev_f1": f1})

    def transitions(self, step: int, scores: np.ndarray, tagset: Tagset) -> None:
        allowed = allowed_transitions(tagset.states, tagset.inner_scheme, tagset.forbidden_states).pairs
        image, legend = heat_map(scores, allowed, tagset.states)
        self._write(step=step, summary=_image_summary("transitions", image, _verbatim(legend)))

    def mistakes(self, step: int, dev: Corpus, found: list[list[str]]) -> None:
        wrong = disagreements(dev.sentences, found)
        lines = [f"{len(wrong):,} of {len(found):,} dev sentences have a mistake."]
        for sentence, labels in wrong[:: -(-len(wrong) // MISTAKES) or 1]:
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


def _image_summary(tag: str, pixels: np.ndarray, description: str) -> Summary:
    """Encode uint8 [height, width, 3] as TensorBoard's image plugin reads it: the width, the height and a PNG."""
    image, png = Image.fromarray(pixels), io.BytesIO()
    image.save(png, "PNG")
    tensor = make_tensor_proto([b"%d" % image.width, b"%d" % image.height, png.getvalue()])
    metadata = create_summary_metadata(display_name=None, description=description)
    return Summary(value=[Summary.Value(tag=tag, metadata=metadata, tensor=tensor)])


def _verbatim(lines: list[str]) -> str:
    """A Markdown code block, in which TensorBoard shows users' text as it is."""
    return "\n".join(f"    {printable(line)}" for line in lines)
