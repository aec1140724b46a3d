"""Deriving static word vectors: the mean of the embeddings of a word's pieces, in fewer dimensions."""

import re
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch

from kerascrf._system.files import publish
from kerascrf.teacher.worker import ProgressBars, pretrained
from kerascrf.teacher.worker.pieces import word_pieces

DIMENSIONS = 300
MAX_VOCABULARY = 100_000  # of the teacher's vocabulary; a multilingual one has far more, mostly of other languages
WRITABLE = re.compile(r"[^\s\x00-\x1f\ud800-\udfff]+")  # in the file, a space ends the word


def write_vectors(folder: Path, words: list[str], path: Path, bars: ProgressBars) -> None:
    """Write a word2vec binary file as `calls.write_vectors` describes."""
    model = pretrained.load(str(folder), bars)
    pieces = _whole_words(model.tokenizer)
    pieces.update(zip(words, word_pieces(words, model.tokenizer), strict=True))
    unknown = {model.tokenizer.unk_token_id}
    pieces = {word: ids for word, ids in pieces.items() if WRITABLE.fullmatch(word) and set(ids) != unknown}
    piece_ids = torch.tensor(list(chain.from_iterable(pieces.values())))
    word_starts = torch.tensor([0, *map(len, pieces.values())]).cumsum(0)[:-1]
    embeddings = model.encoder.get_input_embeddings().weight.detach()
    means = torch.nn.functional.embedding_bag(piece_ids, embeddings, word_starts)
    vectors = _principal_components(means.numpy())
    with publish(path) as draft, draft.open("wb") as file:
        file.write(b"%d %d\n" % vectors.shape)
        for word, vector in zip(pieces, vectors.astype("<f4"), strict=True):
            file.write(word.encode() + b" " + vector.tobytes() + b"\n")


def _whole_words(tokenizer: Any) -> dict[str, list[int]]:
    """Find the words that are one piece, in the vocabulary's order, which is roughly that of their frequency."""
    ids = sorted(set(tokenizer.get_vocab().values()) - set(tokenizer.all_special_ids))[:MAX_VOCABULARY]
    words = [tokenizer.decode([piece]).strip() for piece in ids]
    found = zip(words, ids, word_pieces(words, tokenizer), strict=True)
    return {word: pieces for word, piece, pieces in found if pieces == [piece]}


def _principal_components(vectors: np.ndarray) -> np.ndarray:
    """Reduce vectors by PCA, and scale them to length 1, since a mean of several pieces is shorter than one piece."""
    vectors -= vectors.mean(axis=0)
    axes = np.linalg.eigh(vectors.T @ vectors).eigenvectors[:, ::-1]  # the largest variance first
    reduced = vectors @ axes[:, :DIMENSIONS]
    return reduced / np.maximum(np.linalg.norm(reduced, axis=1, keepdims=True), 1e-12)
