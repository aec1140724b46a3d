"""Making the confidences honest. A trained network is surer of new text than it should be."""

from collections.abc import Sequence

import keras
import numpy as np

from kerascrf.data import Sentence
from kerascrf.model.likelihood import log_probabilities

TEMPERATURES = tuple(1.1**power for power in range(12))
TOKENS = 15_000  # of dev, about; enough to fit one number


def calibrate(model: keras.Model, dev: Sequence[Sentence]) -> float:
    """Divide the CRF's weights by the temperature under which dev's labels are likeliest. No best path changes."""
    sample = dev[:: max(1, sum(len(sentence.tokens) for sentence in dev) // TOKENS)]
    scores = log_probabilities(model, sample, TEMPERATURES)
    temperature = TEMPERATURES[scores[:, np.isfinite(scores).all(axis=0)].sum(axis=1).argmax()]
    for weight in model.get_layer("crf").weights:
        weight.assign(weight.numpy() / temperature)
    return temperature
