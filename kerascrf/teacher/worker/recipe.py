"""How a teacher is fine-tuned: for how long, in which steps, which of its weights, and at what rate."""

import math
from typing import Any

import numpy as np
import torch

from kerascrf.teacher.worker.pieces import Text
from kerascrf.teacher.worker.rows import Row, batches, rows

STEP = 512  # pieces; in smaller steps the optimiser's share of the time grows
MIN_EPOCHS, MAX_EPOCHS = 3, 30
MIN_STEPS = 400  # a small corpus is repeated until it fills about this many
FROZEN = 1 / 3  # of the layers, from the bottom; a frozen one costs a third of the time
RATE = 6e-5
HEAD_RATES = {"kernel": 1e-3, "bias": 1e-3, "transitions": 1e-2, "start": 1e-2, "end": 1e-2}  # these start from nothing
WARM_UP = 0.1  # of the steps
DECAY = 0.01
CLIP = 1.0


def default_epochs(pieces: int) -> int:
    return min(MAX_EPOCHS, max(MIN_EPOCHS, math.ceil(MIN_STEPS * STEP / pieces)))


def plan(text: Text, width: int, epochs: int, seed: int) -> list[list[Row]]:
    """Every step's rows."""
    rng, steps = np.random.default_rng(seed), []
    for _ in range(epochs):
        every = list(rows(text, width, rng))
        # Shuffled first, or rows of one size would meet their neighbours in the text.
        epoch = batches([every[index] for index in rng.permutation(len(every))], STEP)
        steps += [epoch[index] for index in rng.permutation(len(epoch))]
    return steps


def freeze(encoder: Any) -> list[Any]:
    """Fix the embeddings and the lowest layers, where the backward pass then stops. Gives the fixed modules."""
    depth = getattr(encoder.config, "num_hidden_layers", 0)
    stacks = [x for x in encoder.modules() if isinstance(x, torch.nn.ModuleList) and len(x) == depth]
    lowest = [layer for stack in stacks for layer in stack[: int(FROZEN * depth)]]
    fixed = [getattr(encoder, "embeddings", encoder.get_input_embeddings()), *lowest]
    for module in fixed:
        module.requires_grad_(False)
    return fixed


def adam(encoder: Any, head: dict[str, Any]) -> Any:
    free = [x for x in encoder.parameters() if x.requires_grad]
    groups = [
        {"params": [x for x in free if x.ndim > 1], "peak": RATE, "weight_decay": DECAY},
        {"params": [x for x in free if x.ndim <= 1], "peak": RATE},
        *({"params": [x], "peak": HEAD_RATES[name]} for name, x in head.items()),
    ]
    return torch.optim.AdamW(groups, weight_decay=0, fused=True)


def set_rates(optimiser: Any, step: int, steps: int) -> None:
    """Up in a line, and then down in a line to 0."""
    share = min((step + 1) / math.ceil(WARM_UP * steps), (steps - step) / ((1 - WARM_UP) * steps), 1)
    for group in optimiser.param_groups:
        group["lr"] = share * group["peak"]
