"""From our tokens to the encoder's pieces. Every token gets at least one, and at most a few."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from kerascrf.data.tokenise import UNSPACED

SPACE_MARK = "▁"  # SentencePiece puts it before any text
MAX_CHARS = 100
MAX_PIECES = 12


@dataclass(frozen=True)
class Text:
    ids: np.ndarray  # [pieces], of all sentences end to end
    offsets: np.ndarray  # [tokens + 1], where each token starts among the pieces
    bounds: np.ndarray  # [sentences + 1], where each sentence starts among the tokens


def split(sentences: Sequence[Sequence[str]], tokenizer: Any, width: int, space_all: bool = False) -> Text:
    """Split sentences into pieces, as `word_pieces` does. No token takes more than a quarter of a row of `width`."""
    tokens = list(chain.from_iterable(sentences))
    distinct = list(dict.fromkeys(tokens))
    limit = min(MAX_PIECES, width // 4)
    found = word_pieces(distinct, tokenizer, space_all)
    known = {token: ids[:limit] for token, ids in zip(distinct, found, strict=True)}
    pieces = [known[token] for token in tokens]
    ids = np.fromiter(chain.from_iterable(pieces), np.int64)
    return Text(ids, np.cumsum([0, *map(len, pieces)]), np.cumsum([0, *map(len, sentences)]))


def word_pieces(words: list[str], tokenizer: Any, space_all: bool = False) -> list[list[int]]:
    """Find the pieces of each word, as it would stand in the middle of a sentence.

    That is after a space, except in Chinese and other scripts that have none. With `space_all` it always is.
    """
    unknown = tokenizer.unk_token_id if tokenizer.unk_token_id is not None else tokenizer.sep_token_id
    words = [word[:MAX_CHARS].encode(errors="replace").decode() for word in words]  # half a surrogate pair would raise
    pieces = _encode(words, tokenizer, space_all)
    # Chinese BERT keeps case, and yet has no capital letters.
    lost = [index for index, ids in enumerate(pieces) if unknown in ids]
    folded = _encode([unicodedata.normalize("NFKC", words[index]).lower() for index in lost], tokenizer, space_all)
    for index, ids in zip(lost, folded, strict=True):
        if unknown not in ids:
            pieces[index] = ids
    return [ids or [unknown] for ids in pieces]


def _encode(words: list[str], tokenizer: Any, space_all: bool) -> list[list[int]]:
    if not words:
        return []
    texts = [f" {word}" if space_all or not UNSPACED.match(word) else word for word in words]
    pieces = tokenizer(texts, add_special_tokens=False, split_special_tokens=True, verbose=False)["input_ids"]
    return [
        ids if text.startswith(" ") else _without_space_mark(ids, tokenizer)
        for text, ids in zip(texts, pieces, strict=True)
    ]


def _without_space_mark(ids: list[int], tokenizer: Any) -> list[int]:
    """Take SentencePiece's mark off a word's pieces, whether it is a piece of its own or part of the first."""
    first = tokenizer.convert_ids_to_tokens(ids[0]) if ids else ""
    if first == SPACE_MARK:
        return ids[1:]
    if not first.startswith(SPACE_MARK):
        return ids
    bare = tokenizer.convert_tokens_to_ids(first.removeprefix(SPACE_MARK))
    return ids if bare in (None, tokenizer.unk_token_id) else [bare, *ids[1:]]
