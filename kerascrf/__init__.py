"""A BiLSTM-CRF sequence tagger, and a CRF for Keras 3. Importing this package does not import TensorFlow."""

from kerascrf.errors import KerasCRFError
from kerascrf.inference import Tagger, load
from kerascrf.training.train import train

__version__ = "0.1.0"
__all__ = ["KerasCRFError", "Tagger", "load", "train"]
