"""One vector for each token: the mean of what the encoder makes of its pieces."""

from itertools import pairwise

import numpy as np
import torch

from kerascrf.teacher.worker.pieces import Text
from kerascrf.teacher.worker.pretrained import Pretrained
from kerascrf.teacher.worker.rows import Row


def encode(model: Pretrained, text: Text, batch: list[Row]) -> torch.Tensor:
    """[tokens, features], for all the tokens of these rows, end to end."""
    tokenizer, device = model.tokenizer, model.encoder.device
    sizes = np.array([row.size for row in batch])
    ids = np.full((len(batch), sizes.max()), tokenizer.pad_token_id)
    is_piece = np.zeros(ids.shape, bool)
    ids[:, 0] = tokenizer.cls_token_id
    for number, row in enumerate(batch):
        place = 1
        for first, end in pairwise(text.offsets[list(row.cuts)]):
            after = place + end - first
            ids[number, place:after], is_piece[number, place:after] = text.ids[first:end], True
            ids[number, after], place = tokenizer.sep_token_id, after + 1
    mask = (np.arange(ids.shape[1]) < sizes[:, None]).astype(np.int64)
    tokens = token_numbers(batch)
    counts = text.offsets[tokens + 1] - text.offsets[tokens]

    def tensor(array: np.ndarray) -> torch.Tensor:
        return torch.as_tensor(array, device=device)

    hidden = model.encoder(input_ids=tensor(ids), attention_mask=tensor(mask))[0][tensor(is_piece)]
    owners = tensor(np.repeat(np.arange(len(tokens)), counts))
    return hidden.new_zeros(len(tokens), hidden.shape[1]).index_add(0, owners, hidden) / tensor(counts)[:, None]


def token_numbers(batch: list[Row]) -> np.ndarray:
    return np.concatenate([np.arange(row.cuts[0], row.cuts[-1]) for row in batch])


def owned(batch: list[Row]) -> np.ndarray:
    """bool [tokens]: false for those that a row holds only as context."""
    return np.concatenate([np.isin(token_numbers([row]), range(*row.own)) for row in batch])
