"""Splitting tokens into the encoder's word pieces. Every token gets at least one, and at most a few."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from kerascrf.data.tokenise import UNSPACED

SPACE_MARK = "▁"  # SentencePiece puts it before any text
MAX_TOKEN_CHARS = 100
MAX_TOKEN_PIECES = 12
_MIN_TOKENS_IN_A_ROW = 4


@dataclass(frozen=True)
class WordPieces:
    """A text as the ids of its word pieces."""

    ids: np.ndarray  # [pieces], of all sentences end to end
    token_bounds: np.ndarray  # [tokens + 1], where each token starts among the pieces
    sentence_bounds: np.ndarray  # [sentences + 1], where each sentence starts among the tokens


def split_into_pieces(
    sentences: Sequence[Sequence[str]], tokenizer: Any, width: int, space_all: bool = False
) -> WordPieces:
    """Split the tokens of a text into word pieces.

    Args:
        sentences: the tokens of each.
        tokenizer, space_all: as for `word_pieces`.
        width: that of the encoder's rows, of which no token takes more than a quarter.
    """
    tokens = list(chain.from_iterable(sentences))
    distinct = list(dict.fromkeys(tokens))
    limit = min(MAX_TOKEN_PIECES, width // _MIN_TOKENS_IN_A_ROW)
    found = word_pieces(distinct, tokenizer, space_all)
    pieces_of = {token: ids[:limit] for token, ids in zip(distinct, found, strict=True)}
    pieces = [pieces_of[token] for token in tokens]
    ids = np.fromiter(chain.from_iterable(pieces), np.int64)
    token_bounds = np.cumsum([0, *map(len, pieces)])
    sentence_bounds = np.cumsum([0, *map(len, sentences)])
    return WordPieces(ids, token_bounds, sentence_bounds)


def word_pieces(words: list[str], tokenizer: Any, space_all: bool = False) -> list[list[int]]:
    """Find the ids of each word's pieces, as the word would stand in the middle of a sentence.

    Args:
        words: the words.
        tokenizer: the encoder's.
        space_all: whether every word follows a space. Otherwise those of Chinese and other unspaced scripts do not.
    """
    unknown = tokenizer.unk_token_id if tokenizer.unk_token_id is not None else tokenizer.sep_token_id
    # Half a surrogate pair would make the tokenizer raise.
    words = [word[:MAX_TOKEN_CHARS].encode(errors="replace").decode() for word in words]
    pieces = _tokenize(words, tokenizer, space_all)
    # A word with unknown pieces is tried in lower case: Chinese BERT keeps case, and yet has no capital letters.
    retried = [index for index, ids in enumerate(pieces) if unknown in ids]
    lowered = [unicodedata.normalize("NFKC", words[index]).lower() for index in retried]
    for index, ids in zip(retried, _tokenize(lowered, tokenizer, space_all), strict=True):
        if unknown not in ids:
            pieces[index] = ids
    return [ids or [unknown] for ids in pieces]


def _tokenize(words: list[str], tokenizer: Any, space_all: bool) -> list[list[int]]:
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
