"""The jobs that a user starts. Each checks its input first, and only then imports TensorFlow."""

from kerascrf.job.splits import DEMO

__all__ = ["DEMO"]
