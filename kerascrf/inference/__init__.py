"""Running an exported model on ONNX Runtime, without TensorFlow."""

from kerascrf.inference.tagger import Prediction, Tagger, load

__all__ = ["Prediction", "Tagger", "load"]
