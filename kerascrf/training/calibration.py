"""Making the confidences honest. A trained network is usually too sure of new text, and early on too unsure."""

from collections.abc import Sequence

import keras
import numpy as np

from kerascrf.data import Sentence
from kerascrf.model.likelihood import log_probabilities

TEMPERATURES = tuple(1.1**power for power in range(-11, 12))
PRIOR_DEVIATION = 0.5  # of the log-temperature; without a prior, a few faultless sentences would ask for certainty
TOKENS = 15_000  # of dev, about; enough to fit one number


def calibrate(model: keras.Model, dev: Sequence[Sentence]) -> float:
    """Divide the CRF's weights by the most probable temperature, given dev's labels. No best path changes."""
    sample = dev[:: max(1, sum(len(sentence.tokens) for sentence in dev) // TOKENS)]
    scores = log_probabilities(model, sample, TEMPERATURES)
    log_likelihoods = scores[:, np.isfinite(scores).all(axis=0)].sum(axis=1)
    log_priors = -0.5 * (np.log(TEMPERATURES) / PRIOR_DEVIATION) ** 2
    temperature = TEMPERATURES[(log_likelihoods + log_priors).argmax()]
    for weight in model.get_layer("crf").weights:
        weight.assign(weight.numpy() / temperature)
    return temperature
