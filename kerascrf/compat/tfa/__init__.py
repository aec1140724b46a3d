"""The CRF of tensorflow-addons 0.23: write `from kerascrf.compat import tfa` for `import tensorflow_addons as tfa`."""

from kerascrf.compat.tfa import layers, text

__all__ = ["layers", "text"]
