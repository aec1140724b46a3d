"""Keras layers. Importing this package registers them, so that a saved model loads with no `custom_objects`."""

from kerascrf.layers.crf import CRF

__all__ = ["CRF"]
