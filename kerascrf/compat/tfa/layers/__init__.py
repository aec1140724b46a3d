"""The CRF layer of `tfa.layers`."""

from kerascrf.compat.tfa.layers.crf import CRF

__all__ = ["CRF"]
