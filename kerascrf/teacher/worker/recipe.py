"""The hyperparameters of a teacher's training: its length, its batches, the frozen layers and the optimiser."""

import math
from typing import Any

import numpy as np
import torch

from kerascrf.teacher.worker.pieces import WordPieces
from kerascrf.teacher.worker.pretrained import layer_stacks
from kerascrf.teacher.worker.rows import EncoderRow, make_rows
from kerascrf.text.packing import batch_by_length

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

# On a CPU the whole encoder stays frozen, under a BiLSTM, where both of the next two are reached.
FROZEN_MIN_PIECES = 100_000  # a BiLSTM starts from nothing, so on little text it stays far below fine-tuning
FROZEN_MIN_WORK = 8e12  # the pieces times the layers' weights; BERT-base reaches both at about the same size
KEPT_SHARE = 2 / 3  # of a frozen encoder's layers; those above add time and no accuracy
MIN_KEPT_LAYERS = 8
FIXED_DEPTH_MODELS = ("esm", "esmc")  # a weight's shape or a scale depends on the number of layers
BILSTM_LEARNING_RATE = 3e-3
BILSTM_STEPS = 4000  # a corpus is repeated until it fills about this many


def should_freeze(encoder: Any, piece_count: int) -> bool:
    """Tell whether a training text of so many pieces is enough for a BiLSTM, and slow to fine-tune on with a CPU."""
    stacks = layer_stacks(encoder)
    if len(stacks) != 1 or encoder.config.model_type in FIXED_DEPTH_MODELS:  # it cannot be truncated
        return False
    work = piece_count * sum(weight.numel() for weight in stacks[0].parameters())
    return piece_count >= FROZEN_MIN_PIECES and work >= FROZEN_MIN_WORK


def kept_layers(depth: int) -> int:
    """Choose how many of a frozen encoder's layers are used."""
    return min(depth, max(MIN_KEPT_LAYERS, round(KEPT_SHARE * depth)))


def default_epochs(piece_count: int, steps: int = MIN_STEPS) -> int:
    """Choose the number of epochs in which a training text of so many word pieces fills about so many steps."""
    epochs = math.ceil(steps * BATCH_PIECES / piece_count)
    return min(MAX_EPOCHS, max(MIN_EPOCHS, epochs))


def plan_batches(pieces: WordPieces, width: int, epochs: int, seed: int) -> list[list[EncoderRow]]:
    """Draw the batch of every step of fine-tuning, in rows of at most `width` pieces."""
    rng = np.random.default_rng(seed)
    steps = []
    for _ in range(epochs):
        rows = list(make_rows(pieces, width, rng))
        sizes = np.array([row.size for row in rows])
        steps += [[rows[index] for index in batch] for batch in _draw_epoch(sizes, rng)]
    return steps


def plan_sentence_batches(lengths: np.ndarray, epochs: int, seed: int) -> list[np.ndarray]:
    """Draw the batch of every step of a BiLSTM, as indices of sentences with these lengths."""
    rng = np.random.default_rng(seed)
    return [batch for _ in range(epochs) for batch in _draw_epoch(lengths, rng)]


def _draw_epoch(sizes: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Batch the indices of sequences of like size, and shuffle the batches."""
    # Shuffled first, or sequences of one size would meet their neighbours in the text.
    shuffled = rng.permutation(len(sizes))
    batches = [shuffled[members] for members in batch_by_length(sizes[shuffled], BATCH_PIECES)]
    return [batches[index] for index in rng.permutation(len(batches))]


def freeze(encoder: Any) -> list[Any]:
    """Freeze the embeddings and the lowest layers, where the backward pass then stops, and give those modules."""
    frozen = [getattr(encoder, "embeddings", encoder.get_input_embeddings())]
    for stack in layer_stacks(encoder):
        frozen += stack[: int(FROZEN_SHARE * len(stack))]
    for module in frozen:
        module.requires_grad_(False)
    return frozen


def make_optimiser(network: Any, crf_weights: dict[str, Any], learning_rate: float = ENCODER_LEARNING_RATE) -> Any:
    """Build AdamW over the CRF and the network's trainable weights. Each group's "peak" is its highest rate."""
    trainable = [weight for weight in network.parameters() if weight.requires_grad]
    matrices = [weight for weight in trainable if weight.ndim > 1]
    biases_and_norms = [weight for weight in trainable if weight.ndim <= 1]
    groups = [
        {"params": matrices, "peak": learning_rate, "weight_decay": WEIGHT_DECAY},
        {"params": biases_and_norms, "peak": learning_rate},
        *({"params": [weight], "peak": CRF_LEARNING_RATES[name]} for name, weight in crf_weights.items()),
    ]
    return torch.optim.AdamW(groups, weight_decay=0, fused=True)


def set_learning_rates(optimiser: Any, step: int, total_steps: int) -> None:
    """Set each group's learning rate for a step: a linear warm-up, and then a linear decay to 0."""
    warmup = (step + 1) / math.ceil(WARMUP_SHARE * total_steps)
    decay = (total_steps - step) / ((1 - WARMUP_SHARE) * total_steps)
    for group in optimiser.param_groups:
        group["lr"] = min(warmup, decay, 1) * group["peak"]
