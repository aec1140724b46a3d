"""Tokens as the artifacts take them: rows of Unicode code points, padded with 0."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kerascrf.text.tokens import Tokens

REPLACEMENT_CHARACTER = "\ufffd"  # stands for U+0000, which would read as padding


def code_points(tokens: Sequence[str], max_chars: int) -> np.ndarray:
    """Convert strings to code points.

    Args:
        tokens: the strings.
        max_chars: the width of the result. Longer strings are cut.

    Returns:
        int32 [tokens, max_chars].
    """
    if "\0" in "".join(tokens):
        tokens = [token.replace("\0", REPLACEMENT_CHARACTER) for token in tokens]
    return np.array(tokens, f"U{max_chars}").view(np.int32).reshape(len(tokens), max_chars)


def pad(sentences: Sequence[Sequence[str]], max_chars: int) -> dict[str, np.ndarray]:
    """Make one padded batch of an artifact's inputs.

    Args:
        sentences: the tokens of each sentence.
        max_chars: how many characters of a token count.

    Returns:
        `tokens`, int32 [batch, tokens, chars], and `lengths`, int32 [batch].
    """
    lengths = np.array([len(sentence) for sentence in sentences], np.int32)
    codes = code_points([token for sentence in sentences for token in sentence], max_chars)
    chars = max(1, int(codes.any(axis=0).sum()))
    tokens = np.zeros((len(sentences), lengths.max(initial=1), chars), np.int32)
    mask = np.arange(tokens.shape[1]) < lengths[:, None]
    tokens[mask] = codes[:, :chars]
    return {"tokens": tokens, "lengths": lengths}


class TokenCodePoints:
    """Looks up the code points of tokens by their indices, without making a string of each.

    Args:
        tokens: the tokens, as offsets into one text.
        max_chars: how many characters of a token count.

    Attributes:
        widths: [tokens], the number of characters that count in each token.
    """

    def __init__(self, tokens: Tokens, max_chars: int) -> None:
        [text] = code_points([tokens.text], len(tokens.text) + max_chars)
        self._from_offset = sliding_window_view(text, max_chars)  # [offsets, max_chars]
        self._within_width = np.tri(max_chars + 1, max_chars, -1, np.int32)  # [widths, max_chars]
        self._starts = tokens.starts
        self.widths = np.minimum(tokens.ends - tokens.starts, max_chars)

    def __getitem__(self, indices: np.ndarray) -> np.ndarray:
        """Return int32 [*indices.shape, chars], as wide as the widest of these tokens."""
        widths = self.widths[indices]
        chars = max(1, widths.max())
        return self._from_offset[self._starts[indices], :chars] * self._within_width[widths, :chars]
