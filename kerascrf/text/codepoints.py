"""Tokens as the artifacts take them: rows of Unicode code points."""

from collections.abc import Sequence

import numpy as np


def code_points(tokens: Sequence[str], max_chars: int) -> np.ndarray:
    """int32 [tokens, max_chars], padded with 0. U+0000 would read as padding, so it becomes U+FFFD."""
    if "\0" in "".join(tokens):
        tokens = [token.replace("\0", "\ufffd") for token in tokens]
    return np.array(tokens, f"U{max_chars}").view(np.int32).reshape(len(tokens), max_chars)


def pad(sentences: Sequence[Sequence[str]], max_chars: int) -> dict[str, np.ndarray]:
    """The inputs of an artifact for these sentences: `tokens` [batch, tokens, chars] and `lengths` [batch]."""
    lengths = np.array([len(sentence) for sentence in sentences], np.int32)
    codes = code_points([token for sentence in sentences for token in sentence], max_chars)
    chars = max(1, int(codes.any(axis=0).sum()))
    tokens = np.zeros((len(sentences), lengths.max(initial=1), chars), np.int32)
    tokens[np.arange(tokens.shape[1]) < lengths[:, None]] = codes[:, :chars]
    return {"tokens": tokens, "lengths": lengths}
