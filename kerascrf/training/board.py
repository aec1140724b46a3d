"""What a run shows in TensorBoard."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorboard.plugins.hparams import api as hparams

from kerascrf.data import Corpus
from kerascrf.data.constraints import legal
from kerascrf.data.tagset import Tagset
from kerascrf.evaluation.brackets import contrast
from kerascrf.evaluation.scores import Scores, disagreements
from kerascrf.settings import Settings
from kerascrf.terminal import printable
from kerascrf.training.batches import STEPS_A_CALL
from kerascrf.training.heat_map import heat_map

MISTAKES = 30  # how many are shown


class Board:
    def __init__(self, folder: Path, settings: Settings) -> None:
        self.writer = tf.summary.create_file_writer(str(folder))
        self.loss, self.tokens, self.norms = 0.0, 0, np.zeros(0)
        self.step, self.rate = 0, 0.0
        given = asdict(settings.with_paths(lambda path: Path(path.name))).items()
        values = {name: ", ".join(x) if isinstance(x, tuple) else x for name, x in given if x is not None}
        with self.writer.as_default():
            hparams.hparams(values, trial_id=folder.resolve().parent.name)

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
        self.writer.flush()

    def best(self, step: int, f1: float) -> None:
        self._scalars(step, {"best/dev_f1": f1})

    def transitions(self, step: int, scores: np.ndarray, tagset: Tagset) -> None:
        allowed = legal(tagset.states, tagset.inner_scheme, tagset.forbidden_states).pairs
        image, legend = heat_map(scores, allowed, tagset.states)
        with self.writer.as_default(step):
            tf.summary.image("transitions", image[None], description=_verbatim(legend))

    def mistakes(self, step: int, dev: Corpus, found: list[list[str]]) -> None:
        wrong = disagreements(dev.sentences, found)
        lines = [f"{len(wrong):,} of {len(found):,} dev sentences have a mistake."]
        for sentence, labels in wrong[:: -(-len(wrong) // MISTAKES) or 1]:
            gold, model = contrast(sentence.tokens, sentence.labels, labels, dev.scheme)
            lines += ["", f"{dev.unit} {sentence.line}", f"gold   {gold}", f"model  {model}"]
        with self.writer.as_default(step):
            tf.summary.text("mistakes", _verbatim(lines))

    def _write_pooled(self) -> None:
        if len(self.norms):
            values = {"loss": self.loss / self.tokens, "gradient_norm": self.norms.mean(), "learning_rate": self.rate}
            self._scalars(self.step, {f"train/{name}": value for name, value in values.items()})
            self.loss, self.tokens, self.norms = 0.0, 0, np.zeros(0)

    def _scalars(self, step: int, values: dict[str, float]) -> None:
        with self.writer.as_default(step):
            for name, value in values.items():
                tf.summary.scalar(name, value)


def _verbatim(lines: list[str]) -> str:
    """A Markdown code block, in which TensorBoard shows users' text as it is."""
    return "\n".join(f"    {printable(line)}" for line in lines)
