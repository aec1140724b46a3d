"""Everything that changes while a network learns. The random state is the seed and the place in the data."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from kerascrf.model.network import Network
from kerascrf.training.adam import Adam
from kerascrf.training.average import WeightAverage
from kerascrf.training.checkpoints import Arrays
from kerascrf.training.schedule import Schedule


@dataclass
class Progress:
    epochs: int = 0  # that have ended
    step: int = 0
    tokens: int = 0  # of the epoch under way
    loss: float = 0.0  # likewise
    packed: bool = True  # how that epoch's steps are laid out
    best_epoch: int = 0
    best_f1: float = -1.0
    seconds: float = 0.0
    tokens_per_s: float = 0.0


class State:
    def __init__(self, network: Network, adam: Adam, schedule: Schedule, packed: bool) -> None:
        self.variables = [*(weight.value for weight in network.weights), *adam.moments]
        self.progress, self.schedule, self.average = Progress(packed=packed), schedule, WeightAverage(network.weights)
        self.best: list[np.ndarray] = []  # the average at the best epoch

    def pack(self) -> tuple[dict[str, Any], Arrays]:
        numbers = {"progress": asdict(self.progress), "schedule": asdict(self.schedule), "averaged": self.average.step}
        arrays = {"variables": [variable.numpy() for variable in self.variables], "average": self.average.values}
        return numbers, arrays | ({} if self.best is self.average.values else {"best": self.best})

    def unpack(self, numbers: dict[str, Any], arrays: Arrays) -> None:
        packed, self.progress = self.progress.packed, Progress(**numbers["progress"])
        if packed != self.progress.packed:  # a GPU has come or gone, and has other steps: the epoch starts again
            self.progress.tokens, self.progress.loss, self.progress.packed = 0, 0.0, packed
        self.schedule = Schedule(**numbers["schedule"])
        for variable, value in zip(self.variables, arrays["variables"], strict=True):
            variable.assign(value)
        self.average.step, self.average.values = numbers["averaged"], arrays["average"]
        self.best = arrays.get("best", self.average.values) if self.progress.best_epoch else []
