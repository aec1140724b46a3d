"""From raw text to the sentences and tokens that a model reads, without TensorFlow."""
