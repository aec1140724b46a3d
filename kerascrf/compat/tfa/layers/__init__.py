"""`tfa.layers`"""

from kerascrf.compat.tfa.layers.crf import CRF

__all__ = ["CRF"]
