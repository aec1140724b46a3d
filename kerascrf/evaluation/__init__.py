"""Scores and reports, without TensorFlow."""
