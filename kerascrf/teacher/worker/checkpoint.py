"""The weights that change and the optimiser's state, as one safetensors file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from kerascrf._system.files import publish


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    optimiser: Any
    job: str  # a digest of everything that decides the steps

    @property
    def weights(self) -> list[Any]:
        return [weight for group in self.optimiser.param_groups for weight in group["params"]]

    def save(self, step: int) -> None:
        tensors = {f"{number}.weight": weight.detach() for number, weight in enumerate(self.weights)}
        for number, state in self.optimiser.state_dict()["state"].items():
            tensors |= {f"{number}.{name}": value for name, value in state.items()}
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with publish(self.path) as draft:
            save_file({k: v.contiguous() for k, v in tensors.items()}, draft, {"job": self.job, "step": str(step)})

    def restore(self) -> int:
        """The number of steps done: 0 if the file is missing, damaged, or of another job."""
        try:
            with safe_open(self.path, "pt") as file:
                facts = file.metadata() or {}
                if facts.get("job") != self.job:
                    return 0
                # Copied, since a tensor that maps the file would keep it from being replaced on Windows.
                tensors = {key: file.get_tensor(key).clone() for key in file.keys()}  # noqa: SIM118  # it is no dict
        except (OSError, SafetensorError):
            return 0
        with torch.no_grad():
            for number, weight in enumerate(self.weights):
                weight.copy_(tensors.pop(f"{number}.weight"))
        state: dict[int, dict[str, Any]] = {}
        for key, value in tensors.items():
            owner, name = key.split(".")
            state.setdefault(int(owner), {})[name] = value
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": state})
        return int(facts["step"])
