"""From our tokens to the encoder's pieces. Every token gets at least one, and at most a few."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

MAX_CHARS = 100
MAX_PIECES = 12


@dataclass(frozen=True)
class Text:
    ids: np.ndarray  # [pieces], of all sentences end to end
    offsets: np.ndarray  # [tokens + 1], where each token starts among the pieces
    bounds: np.ndarray  # [sentences + 1], where each sentence starts among the tokens


def split(sentences: Sequence[Sequence[str]], tokenizer: Any, width: int) -> Text:
    """`width` is that of the encoder's rows, of which no token may take more than a quarter."""
    tokens = list(chain.from_iterable(sentences))
    distinct = list(dict.fromkeys(tokens))
    limit = min(MAX_PIECES, width // 4)
    known = {token: ids[:limit] for token, ids in zip(distinct, word_pieces(distinct, tokenizer), strict=True)}
    pieces = [known[token] for token in tokens]
    ids = np.fromiter(chain.from_iterable(pieces), np.int64)
    return Text(ids, np.cumsum([0, *map(len, pieces)]), np.cumsum([0, *map(len, sentences)]))


def word_pieces(words: list[str], tokenizer: Any) -> list[list[int]]:
    """The pieces of each word, as it would stand in the middle of a sentence."""
    unknown = tokenizer.unk_token_id if tokenizer.unk_token_id is not None else tokenizer.sep_token_id
    words = [word[:MAX_CHARS].encode(errors="replace").decode() for word in words]  # half a surrogate pair would raise
    pieces = _encode(words, tokenizer)
    # Chinese BERT keeps case, and yet has no capital letters.
    lost = [index for index, ids in enumerate(pieces) if unknown in ids]
    folded = _encode([unicodedata.normalize("NFKC", words[index]).lower() for index in lost], tokenizer)
    for index, ids in zip(lost, folded, strict=True):
        if unknown not in ids:
            pieces[index] = ids
    return [ids or [unknown] for ids in pieces]


def _encode(words: list[str], tokenizer: Any) -> list[list[int]]:
    if not words:
        return []
    spaced = [f" {word}" for word in words]
    return tokenizer(spaced, add_special_tokens=False, split_special_tokens=True, verbose=False)["input_ids"]
