"""The task of deriving static word vectors: the mean of the embeddings of a word's pieces, in fewer dimensions."""

import re
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch

from kerascrf._system.files import publish
from kerascrf.teacher.worker import pretrained
from kerascrf.teacher.worker.bars import Bars
from kerascrf.teacher.worker.pieces import word_pieces

DIMENSIONS = 300
MAX_ENTRIES = 100_000  # of the teacher's vocabulary; a multilingual one has far more, mostly of other languages
WRITABLE = re.compile(r"[^\s\x00-\x1f\ud800-\udfff]+")  # in the file, a space ends the word


def run(bars: Bars, folder: str, words: list[str], path: str) -> None:
    model = pretrained.load(folder, bars)
    pieces = _whole_words(model.tokenizer) | dict(zip(words, word_pieces(words, model.tokenizer), strict=True))
    unknown = {model.tokenizer.unk_token_id}
    pieces = {word: ids for word, ids in pieces.items() if WRITABLE.fullmatch(word) and set(ids) != unknown}
    means = torch.nn.functional.embedding_bag(
        torch.tensor(list(chain.from_iterable(pieces.values()))),
        model.encoder.get_input_embeddings().weight.detach(),
        torch.tensor([0, *map(len, pieces.values())]).cumsum(0)[:-1],
    )
    vectors = _reduced(means.numpy())
    with publish(Path(path)) as draft, draft.open("wb") as file:
        file.write(b"%d %d\n" % vectors.shape)
        for word, vector in zip(pieces, vectors.astype("<f4"), strict=True):
            file.write(word.encode() + b" " + vector.tobytes() + b"\n")


def _whole_words(tokenizer: Any) -> dict[str, list[int]]:
    """The words that are one piece, in the vocabulary's order, which is roughly that of their frequency."""
    ids = sorted(set(tokenizer.get_vocab().values()) - set(tokenizer.all_special_ids))[:MAX_ENTRIES]
    words = [tokenizer.decode([x]).strip() for x in ids]
    found = zip(words, ids, word_pieces(words, tokenizer), strict=True)
    return {word: pieces for word, x, pieces in found if pieces == [x]}


def _reduced(vectors: np.ndarray) -> np.ndarray:
    """The principal components, at length 1: a mean of several pieces is shorter than one piece."""
    vectors -= vectors.mean(axis=0)
    reduced = vectors @ np.linalg.eigh(vectors.T @ vectors).eigenvectors[:, ::-1][:, :DIMENSIONS]
    return reduced / np.maximum(np.linalg.norm(reduced, axis=1, keepdims=True), 1e-12)
