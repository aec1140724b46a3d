"""How probable a saved model finds given labels."""

from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf

from kerascrf.crf import LinearChain, without_xla
from kerascrf.crf.scan import Tensor
from kerascrf.data import Sentence
from kerascrf.text import packing
from kerascrf.text.codepoints import pad

BATCH_TOKENS = 2048


def log_probabilities(
    model: keras.Model, sentences: Sequence[Sentence], temperatures: Sequence[float] = (1.0,)
) -> np.ndarray:
    """[temperatures, sentences]: of each sentence's labels, with all scores divided by each temperature.

    It is minus infinity where the model lacks one of the labels.
    """
    crf = model.get_layer("crf")
    encoder = keras.Model(model.input, crf.input)

    @tf.function(autograph=False)
    def judge(tokens: Tensor, lengths: Tensor, rows: Tensor) -> Tensor:
        allowed = tf.gather(crf.tagset.choices, rows)
        hidden, mask = encoder({"tokens": tokens, "lengths": lengths})
        chain = crf.chain(crf.emissions(hidden, mask), mask)

        def at(temperature: Tensor) -> Tensor:
            parts = (chain.emissions, chain.transitions, chain.start, chain.end)
            emissions, transitions, start, end = (tf.convert_to_tensor(part) / temperature for part in parts)
            return LinearChain(emissions, transitions, mask, start, end).partial_log_prob(allowed)

        return tf.map_fn(at, tf.constant(temperatures, tf.float32))

    with without_xla():
        graph = judge.get_concrete_function(*(tf.TensorSpec([None] * rank, tf.int32) for rank in (3, 1, 2)))
    results = np.zeros((len(temperatures), len(sentences)))
    for members in packing.by_length(np.array([len(s.tokens) for s in sentences], int), BATCH_TOKENS):
        inputs = pad([sentences[index].tokens for index in members], model.get_layer("keys").max_chars)
        rows = np.zeros(inputs["tokens"].shape[:2], np.int32)
        real = np.arange(inputs["tokens"].shape[1]) < inputs["lengths"][:, None]
        rows[real] = crf.tagset.encode([sentences[index].labels for index in members])
        found = graph(*map(tf.constant, (inputs["tokens"], inputs["lengths"], np.maximum(rows, 0))))
        results[:, members] = np.where((rows < 0).any(axis=1), -np.inf, found)
    return results
