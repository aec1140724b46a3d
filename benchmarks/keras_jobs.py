"""The chain's methods and the Keras models that are timed. They use only what the first release had already."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from kerascrf.compat import tfa
from kerascrf.crf import LinearChain
from kerascrf.layers import CRF, Bidirectional, CRFModel

BATCH_ROWS, ROW_TOKENS, VOCABULARY = 32, 30, 5000
METHODS: dict[str, Callable[[LinearChain, Any], Any]] = {
    "log_partition": lambda chain, tags: chain.log_partition(),
    "log_prob": lambda chain, tags: chain.log_prob(tags),
    "partial_log_prob": lambda chain, tags: chain.partial_log_prob(chain.emissions > -1),
    "span_log_prob": lambda chain, tags: chain.span_log_prob(tags, tags == 0),
    "marginals": lambda chain, tags: chain.marginals(),
    "conditionals": lambda chain, tags: chain.conditionals(tags),
    "entropy": lambda chain, tags: chain.entropy(),
    "sample": lambda chain, tags: chain.sample(1, 0),
    "decode": lambda chain, tags: chain.decode(),
    "top_k": lambda chain, tags: chain.top_k(3),
    "log_marginals": lambda chain, tags: chain.log_marginals(),
    "pair_marginals": lambda chain, tags: chain.pair_marginals(),
    "crf_log_likelihood": lambda x, tags: tfa.text.crf_log_likelihood(x.emissions, tags, _lengths(tags), x.transitions),
    "crf_log_norm": lambda x, tags: tfa.text.crf_log_norm(x.emissions, _lengths(tags), x.transitions),
    "crf_sequence_score": lambda x, tags: tfa.text.crf_sequence_score(x.emissions, tags, _lengths(tags), x.transitions),
    "crf_decode": lambda x, tags: tfa.text.crf_decode(x.emissions, x.transitions, _lengths(tags)),
}


def _lengths(tags: Any) -> np.ndarray:
    return np.full(*tags.shape)


def chain_job(method: str, shape: Sequence[int]) -> Callable[[], object]:
    """Trace one of `METHODS` in a `tf.function`, and give a call of it on random scores [batch, tokens, labels]."""
    rng, labels = np.random.default_rng(0), shape[2]
    emissions, transitions = (tf.constant(rng.normal(0, 3, size), tf.float32) for size in (shape, (labels, labels)))
    tags = tf.constant(rng.integers(labels, size=shape[:2]), tf.int32)
    graph = tf.function(lambda e, t, tags: METHODS[method](LinearChain(e, t), tags), autograph=False)
    job = partial(graph, emissions, transitions, tags)
    job()
    return job


def user_model(labels: int, softmax: bool) -> keras.Model:
    """Compile a BiLSTM as a user would: with our layers and a CRF, or with Keras' own and a softmax."""
    words = keras.Input((ROW_TOKENS,), dtype="int32")
    embedded = keras.layers.Embedding(VOCABULARY, 64, mask_zero=True)(words)
    wrapper = keras.layers.Bidirectional if softmax else Bidirectional
    hidden = wrapper(keras.layers.LSTM(112, return_sequences=True))(embedded)
    if softmax:
        model = keras.Model(words, keras.layers.Dense(labels, "softmax")(hidden))
    else:
        model = CRFModel(words, CRF(labels)(hidden))
    model.compile("adam", "sparse_categorical_crossentropy" if softmax else None)
    return model


def random_batches(labels: int, batches: int) -> tuple[np.ndarray, np.ndarray]:
    """Draw word ids and tags for `user_model`, each [batches * BATCH_ROWS, ROW_TOKENS]."""
    rng, shape = np.random.default_rng(0), (batches * BATCH_ROWS, ROW_TOKENS)
    return rng.integers(1, VOCABULARY, shape), rng.integers(labels, size=shape)
