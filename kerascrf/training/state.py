"""Everything that changes while a model learns, and that a checkpoint therefore holds.

There is no random state: every random choice follows from the seed and the place in the data.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any, Self

import keras
import numpy as np

from kerascrf.layers.tagger_model import TaggerModel
from kerascrf.training.adam import Adam
from kerascrf.training.checkpoints import ArrayGroups
from kerascrf.training.language_model import LanguageModel
from kerascrf.training.schedule import Schedule

AVERAGED_SHARE = 1 / 8  # about this share of the steps so far is averaged


def trained_weights(model: TaggerModel, language_model: LanguageModel | None = None) -> list[keras.Variable]:
    """List the trainable weights in the order in which checkpoints store them, the embedding table first."""
    layers = [
        model.embedding,
        model.char_cnn,
        *model.recurrent_layers,
        model.head,
        model.word_vectors,
        model.intent_head,
    ]
    weights = [weight for layer in layers if layer for weight in layer.trainable_weights]
    return weights + language_model.weights if language_model else weights


def copy_rows(source: Sequence[keras.Variable], target: Sequence[keras.Variable]) -> None:
    """Copy weights between two networks that differ only in their vocabularies, and so in their tables' rows."""
    for weight, other in zip(source, target, strict=True):
        rows = min(weight.shape[0], other.shape[0])
        other.assign(np.concatenate([weight.numpy()[:rows], other.numpy()[rows:]]))


@dataclass
class Progress:
    """How far a stage of a run has come. Checkpoints store these fields by name."""

    epochs: int = 0  # that have ended
    step: int = 0
    tokens: int = 0  # of the epoch under way
    loss: float = 0.0  # summed over those tokens
    packed: bool = True  # false in a checkpoint that kerascrf 0.1 made on a GPU, with one sentence a row
    best_epoch: int = 0
    best_step: int = 0  # at which that epoch ended
    best_f1: float = -1.0
    seconds: float = 0.0
    tokens_per_s: float = 0.0  # in the fastest epoch
    entity_bonus: float = 0.0  # what tuning for recall has added to the score of each entity in the best epoch

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        """Read the fields as a checkpoint of any format holds them."""
        fields = dict(stored)
        if "outside_shift" in fields:  # format 3 lowered the score of O, which for an entity of one token is the same
            fields["entity_bonus"] = -fields.pop("outside_shift")
        return cls(**fields)


class WeightAverage:
    """Keeps a moving average of the weights, which is what gets scored and saved.

    While the learning rate is high, the weights jitter around a better point than any that they visit. Scored as they
    are, the best epoch would be the luckiest one on the dev sentences.

    Attributes:
        values: the average of each weight.
        step: the step of the latest update.
    """

    def __init__(self, weights: Sequence[keras.Variable]) -> None:
        self.weights, self.step = weights, 0
        self.values = self.read_weights()

    def read_weights(self) -> list[np.ndarray]:
        """Copy the values that the weights hold now."""
        return [weight.numpy() for weight in self.weights]

    def update(self, step: int) -> None:
        """Take in the weights after `step` steps. `values` gets new arrays, so a caller may keep the old ones."""
        share = min(1.0, (step - self.step) / (AVERAGED_SHARE * step))
        self.step = step
        self.values = [
            old + share * (weight.numpy() - old) for old, weight in zip(self.values, self.weights, strict=True)
        ]

    @contextmanager
    def swapped_in(self, values: Sequence[np.ndarray] = ()) -> Iterator[None]:
        """Put the average, or an earlier one's `values`, into the weights for the time of the block."""
        current = self.read_weights()
        self.assign(values or self.values)
        try:
            yield
        finally:
            self.assign(current)

    def assign(self, values: Sequence[np.ndarray]) -> None:
        """Set the weights to these values."""
        for weight, value in zip(self.weights, values, strict=True):
            weight.assign(value)


class TrainingState:
    """Gathers the weights, their average, the optimizer's moments, the schedule and the progress.

    Attributes:
        best: the averaged weights of the best epoch; empty before the first has ended.
        earlier_stages: the progress at the end of each stage before this one.
    """

    def __init__(self, weights: Sequence[keras.Variable], adam: Adam, schedule: Schedule) -> None:
        self.progress = Progress()
        self.schedule = schedule
        self.average = WeightAverage(weights)
        self.best: list[np.ndarray] = []
        self.earlier_stages: list[Progress] = []
        self._adam, self._initial_weights = adam, self.average.values

    @property
    def steps_in_run(self) -> int:
        """The steps of all stages so far."""
        return self.progress.step + sum(stage.step for stage in self.earlier_stages)

    def rewind(self) -> None:
        """Put the weights and the optimizer back to where they began, after another stage has trained them."""
        self.average.assign(self._initial_weights)
        self._adam.reset()

    def snapshot(self) -> tuple[dict[str, Any], ArrayGroups]:
        """Give the state as a checkpoint stores it: plain numbers, and named groups of arrays."""
        numbers: dict[str, Any] = {
            "progress": asdict(self.progress),
            "schedule": asdict(self.schedule),
            "averaged": self.average.step,
        }
        numbers["earlier_stages"] = list(map(asdict, self.earlier_stages))
        variables = [*self.average.read_weights(), *self._adam.read_moments()]
        arrays = {"variables": variables, "average": self.average.values}
        if self.best is not self.average.values:
            arrays["best"] = self.best
        return numbers, arrays

    def restore(self, numbers: dict[str, Any], arrays: ArrayGroups) -> None:
        """Go back to a `snapshot`."""
        self.progress = Progress.from_stored(numbers["progress"])
        if self.progress.best_epoch and not self.progress.best_step:  # the checkpoint is older than that field
            self.progress.best_step = self.progress.step * self.progress.best_epoch // self.progress.epochs
        if not self.progress.packed:  # other steps have begun the epoch, so it starts again
            self.progress.tokens, self.progress.loss, self.progress.packed = 0, 0.0, True
        self.schedule = Schedule(**numbers["schedule"])
        weight_count = len(self.average.weights)
        self.average.assign(arrays["variables"][:weight_count])
        self._adam.assign_moments(arrays["variables"][weight_count:])
        self.average.step, self.average.values = numbers["averaged"], arrays["average"]
        self.best = arrays.get("best", self.average.values) if self.progress.best_epoch else []


def stored_stages(numbers: dict[str, Any]) -> list[Progress]:
    """Read from a `snapshot` the progress of the stages that had ended before it."""
    return [Progress.from_stored(stage) for stage in numbers.get("earlier_stages", [])]
