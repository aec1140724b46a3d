"""The mathematics of a linear chain, on any Keras backend. It knows nothing of text."""

from kerascrf.crf.chain import LinearChain
from kerascrf.crf.mode import without_xla

__all__ = ["LinearChain", "without_xla"]
