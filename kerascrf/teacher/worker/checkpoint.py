"""The checkpoint of a teacher's training."""

from collections import namedtuple
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from kerascrf._system.files import digest, publish
from kerascrf.data.tagset import Tagset
from kerascrf.teacher.worker.rows import EncoderRow

LabelledSentences = list[tuple[list[str], list[str]]]  # the tokens and labels of each

# Stored checkpoints hold a digest of this type's `repr`, so its name and fields are part of their format.
_DigestedRow = namedtuple("Row", ["cuts", "own", "size"])  # type: ignore[name-match]


@dataclass(frozen=True)
class Checkpoint:
    """The trainable weights and the optimiser's state, as one safetensors file."""

    path: Path
    optimiser: Any
    job: str  # from `job_digest`

    @property
    def weights(self) -> list[Any]:
        return [weight for group in self.optimiser.param_groups for weight in group["params"]]

    def save(self, step: int) -> None:
        """Write the state after so many steps."""
        tensors = {f"{index}.weight": weight.detach().contiguous() for index, weight in enumerate(self.weights)}
        for index, state in self.optimiser.state_dict()["state"].items():
            tensors |= {f"{index}.{name}": value.contiguous() for name, value in state.items()}
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with publish(self.path) as draft:
            save_file(tensors, draft, {"job": self.job, "step": str(step)})

    def restore(self) -> int:
        """Load the state, and give the number of steps done: 0 if the file is missing, damaged, or of another job."""
        try:
            with safe_open(self.path, "pt") as file:
                metadata = file.metadata() or {}
                if metadata.get("job") != self.job:
                    return 0
                # Copied, since a tensor that maps the file would keep it from being replaced on Windows.
                tensors = {key: file.get_tensor(key).clone() for key in file.keys()}  # noqa: SIM118  # it is no dict
        except (OSError, SafetensorError):
            return 0
        with torch.no_grad():
            for index, weight in enumerate(self.weights):
                weight.copy_(tensors.pop(f"{index}.weight"))
        state: dict[int, dict[str, Any]] = {}
        for key, value in tensors.items():
            weight_index, name = key.split(".")
            state.setdefault(int(weight_index), {})[name] = value
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": state})
        return int(metadata["step"])


def job_digest(
    model_name: str,
    tagset: Tagset,
    train: LabelledSentences,
    batches: list[list[EncoderRow]],
    seed: int,
    learning_rates: list[float],
) -> str:
    """Digest everything that decides the steps, so that only the same training goes on from a checkpoint."""
    rows = [[_DigestedRow(*row) for row in batch] for batch in batches]
    return digest([model_name, tagset.to_dict(), train, rows, seed, learning_rates])
