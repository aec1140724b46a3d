"""The hyperparameters of fine-tuning: its length, its batches, the frozen layers, the optimiser and its schedule."""

import math
from typing import Any

import numpy as np
import torch

from kerascrf.teacher.worker.pieces import WordPieces
from kerascrf.teacher.worker.rows import EncoderRow, batch_rows, make_rows

BATCH_PIECES = 512  # with smaller batches the optimiser's share of the time grows
MIN_EPOCHS, MAX_EPOCHS = 3, 30
MIN_STEPS = 400  # a small corpus is repeated until it fills about this many
FROZEN_SHARE = 1 / 3  # of the layers, from the bottom; a frozen one costs a third of the time
ENCODER_LEARNING_RATE = 6e-5
# Higher, since these weights are not pretrained.
CRF_LEARNING_RATES = {"kernel": 1e-3, "bias": 1e-3, "transitions": 1e-2, "start": 1e-2, "end": 1e-2}
WARMUP_SHARE = 0.1  # of the steps
WEIGHT_DECAY = 0.01
MAX_GRADIENT_NORM = 1.0


def default_epochs(piece_count: int) -> int:
    """Choose the number of epochs for a training text of so many word pieces."""
    epochs = math.ceil(MIN_STEPS * BATCH_PIECES / piece_count)
    return min(MAX_EPOCHS, max(MIN_EPOCHS, epochs))


def plan_batches(pieces: WordPieces, width: int, epochs: int, seed: int) -> list[list[EncoderRow]]:
    """Draw the batch of every step of every epoch, in rows of at most `width` pieces."""
    rng = np.random.default_rng(seed)
    steps = []
    for _ in range(epochs):
        rows = list(make_rows(pieces, width, rng))
        # Shuffled first, or rows of one size would meet their neighbours in the text.
        shuffled = [rows[index] for index in rng.permutation(len(rows))]
        batches = batch_rows(shuffled, BATCH_PIECES)
        steps += [batches[index] for index in rng.permutation(len(batches))]
    return steps


def freeze(encoder: Any) -> list[Any]:
    """Freeze the embeddings and the lowest layers, where the backward pass then stops, and give those modules."""
    depth = getattr(encoder.config, "num_hidden_layers", 0)
    frozen = [getattr(encoder, "embeddings", encoder.get_input_embeddings())]
    for module in encoder.modules():
        if isinstance(module, torch.nn.ModuleList) and len(module) == depth:  # the stack of layers, by any name
            frozen += module[: int(FROZEN_SHARE * depth)]
    for module in frozen:
        module.requires_grad_(False)
    return frozen


def make_optimiser(encoder: Any, crf_weights: dict[str, Any]) -> Any:
    """Build AdamW over the trainable weights. Each group's "peak" is its highest learning rate."""
    trainable = [weight for weight in encoder.parameters() if weight.requires_grad]
    matrices = [weight for weight in trainable if weight.ndim > 1]
    biases_and_norms = [weight for weight in trainable if weight.ndim <= 1]
    groups = [
        {"params": matrices, "peak": ENCODER_LEARNING_RATE, "weight_decay": WEIGHT_DECAY},
        {"params": biases_and_norms, "peak": ENCODER_LEARNING_RATE},
        *({"params": [weight], "peak": CRF_LEARNING_RATES[name]} for name, weight in crf_weights.items()),
    ]
    return torch.optim.AdamW(groups, weight_decay=0, fused=True)


def set_learning_rates(optimiser: Any, step: int, total_steps: int) -> None:
    """Set each group's learning rate for a step: a linear warm-up, and then a linear decay to 0."""
    warmup = (step + 1) / math.ceil(WARMUP_SHARE * total_steps)
    decay = (total_steps - step) / ((1 - WARMUP_SHARE) * total_steps)
    for group in optimiser.param_groups:
        group["lr"] = min(warmup, decay, 1) * group["peak"]
