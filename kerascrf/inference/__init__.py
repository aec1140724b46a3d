"""Running an exported model on ONNX Runtime, without TensorFlow."""

from kerascrf.inference.tagged import Entity, Prediction
from kerascrf.inference.tagger import Tagger, load

__all__ = ["Entity", "Prediction", "Tagger", "load"]
