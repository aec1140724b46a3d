"""What the chain is checked against, in float64 NumPy: all paths spelt out, and a plain log-space twin."""

import itertools
from typing import NamedTuple

import keras
import numpy as np
import pytest
from keras import ops

from kerascrf.crf import LinearChain

BACKEND = keras.backend.backend()
tensorflow_only = pytest.mark.skipif(BACKEND != "tensorflow", reason="needs the TensorFlow backend")
numpy = ops.convert_to_numpy


class Case(NamedTuple):
    emissions: np.ndarray
    transitions: np.ndarray
    start: np.ndarray
    end: np.ndarray
    mask: np.ndarray
    starts: np.ndarray | None = None

    def chain(self, *scores):
        emissions, transitions, start, end = scores or self[:4]
        return LinearChain(emissions, transitions, self.mask, start, end, starts=self.starts)

    def differentiate(self, quantity, upstream):
        """The quantity, and the gradient of its sum weighted by `upstream`, for the four scores end to end."""
        value, gradients = backpropagate(lambda *scores: quantity(self.chain(*scores)), self[:4], upstream)
        return numpy(value), np.concatenate([numpy(x).ravel() for x in gradients])


def random_case(shape, scale=1.0, forbidden=0.0, seed=0):
    """Padded on the right, with NaN there."""
    random = np.random.default_rng(seed)
    batch, tokens, labels = shape
    scores = [
        random.uniform(-scale, scale, size).astype("float32") for size in (shape, (labels, labels), labels, labels)
    ]
    scores[1][(random.random((labels, labels)) < forbidden) & ~np.roll(np.eye(labels, dtype=bool), 1, 1)] = -np.inf
    mask = np.arange(tokens) < np.linspace(tokens, tokens // 2, batch)[:, None]
    scores[0][~mask] = np.nan
    return Case(*scores, mask)


def backpropagate(function, arguments, upstream):
    """A function's value and its arguments' gradients, on any backend. Calls may nest."""
    arguments = [ops.convert_to_tensor(x) for x in arguments]
    if BACKEND == "jax":
        import jax

        value, pull = jax.vjp(function, *arguments)
        return value, pull(ops.cast(upstream, value.dtype))
    if BACKEND == "torch":
        import torch

        nested = arguments[0].requires_grad
        with torch.enable_grad():
            value = function(*[x.requires_grad_() for x in arguments])
        upstream = ops.cast(upstream, value.dtype)
        return value, torch.autograd.grad(value, arguments, upstream, create_graph=nested, materialize_grads=True)
    import tensorflow as tf

    with tf.GradientTape() as tape:
        tape.watch(arguments)
        value = function(*arguments)
    gradients = tape.gradient(value, arguments, tf.cast(upstream, value.dtype), unconnected_gradients="zero")
    return value, [tf.convert_to_tensor(x) for x in gradients]


class Paths:
    """Every legal path of one row, with how often it uses each of the case's scores."""

    def __init__(self, case, row):
        self.real = real = np.flatnonzero(case.mask[row])
        _, tokens, labels = case.emissions.shape
        sentence = np.zeros(len(real)) if case.starts is None else np.cumsum(case.starts[row])[real]
        tags, features, pairs = [], [], []
        for path in itertools.product(range(labels), repeat=len(real)):
            emissions, _, start, end = (np.zeros(x.shape) for x in case[:4])
            steps, padded = np.zeros((tokens, labels, labels)), np.zeros(tokens, int)
            for n, (t, tag) in enumerate(zip(real, path, strict=True)):
                emissions[row, t, tag], padded[t] = 1, tag
                if n and sentence[n] == sentence[n - 1]:
                    steps[t, path[n - 1], tag] = 1
                else:
                    start[tag] += 1
                end[tag] += n + 1 == len(real) or sentence[n] != sentence[n + 1]
            features.append(np.concatenate([x.ravel() for x in (emissions, steps.sum(0), start, end)]))
            tags.append(padded)
            pairs.append(steps)
        weights = np.concatenate([x.ravel() for x in case[:4]]).astype("float64")
        scores = (np.where(np.array(features) > 0, weights, 0) * features).sum(1)
        legal = np.isfinite(scores)
        self.tags, self.features, self.pairs, self.scores = (
            np.array(x)[legal] for x in (tags, features, pairs, scores)
        )
        self.labels = np.eye(labels)[self.tags] * case.mask[row, :, None]
        self.log_partition = np.logaddexp.reduce(self.scores)
        self.log_probs = self.scores - self.log_partition
        self.probs = np.exp(self.log_probs)
        self.counts = self.probs @ self.features

    def expect(self, values):
        """The expectation of a value for each path, and its Jacobian."""
        weighted = np.moveaxis(values, 0, -1) * self.probs
        return weighted.sum(-1), weighted @ (self.features - self.counts)

    def log_share(self, chosen):
        """The log-probability of the chosen paths, and its gradient."""
        total = np.logaddexp.reduce(self.log_probs[chosen])
        return total, np.exp(self.log_probs[chosen] - total) @ (self.features[chosen] - self.counts)

    def agreeing(self, tags, where=slice(None)):
        """Which paths bear these tags, on the real tokens among `where`."""
        places = np.intersect1d(self.real, np.arange(len(tags))[where])
        return (self.tags[:, places] == tags[places]).all(1)


def twin(emissions, transitions, start, end):
    """One sentence's log-partition, marginals and expected transition counts."""
    scores = emissions.astype("float64")
    scores[0] += start
    scores[-1] += end
    before, after = np.nonzero(np.isfinite(transitions))
    weights = transitions[before, after].astype("float64")

    def sweep(scores, origins, targets):
        messages, total = np.zeros_like(scores), 0.0
        for t in range(len(scores)):
            alpha = messages[t] + scores[t]
            total += (norm := np.logaddexp.reduce(alpha))
            if t + 1 < len(scores):
                messages[t + 1] = -np.inf
                np.logaddexp.at(messages[t + 1], targets, alpha[origins] - norm + weights)
        return messages, total

    def softmax(x):
        x = np.exp(x - x.max(-1, keepdims=True))
        return x / x.sum(-1, keepdims=True)

    (forward, log_partition), backward = sweep(scores, before, after), sweep(scores[::-1], after, before)[0][::-1]
    counts = np.zeros(transitions.shape)
    for alpha, beta in zip((forward + scores)[:-1], (backward + scores)[1:], strict=True):
        counts[before, after] += softmax(alpha[before] + weights + beta[after])
    return log_partition, softmax(forward + scores + backward), counts
