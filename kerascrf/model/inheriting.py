"""Starting a network from an earlier model, so that it tags as that one did until it learns more."""

import keras
import numpy as np

from kerascrf.model.lexicon import Lexicon
from kerascrf.model.network import Network
from kerascrf.text.alphabet import Alphabet

NEW_STATE = -2.0  # how far a new state's score starts below the least of the old ones' biases


def inherit(network: Network, lexicon: Lexicon, earlier: keras.Model) -> None:
    """`lexicon` extends the earlier model's. A new word or character starts as the unknown one that it was before."""
    for layer in network.recurrent:
        layer.set_weights(earlier.get_layer(layer.name).get_weights())

    [table] = earlier.get_layer("embedding").get_weights()
    sources = np.arange(network.embedding.input_dim)
    for block, _ in lexicon.training_text.blocks():
        rows = lexicon.rows(block)
        new = rows >= len(table)
        sources[rows[new]] = new.nonzero()[1]
    network.embedding.set_weights([table[sources]])

    if network.spelling:
        embeddings, *filters = earlier.get_layer("spelling").get_weights()
        old, now = Alphabet(*earlier.get_layer("keys").get_weights()), lexicon.alphabet
        codes = np.arange(len(now.classes))
        sources = np.arange(now.rows)
        sources[now.traits[now.classes, 2]] = old.traits[old.classes[codes.clip(max=len(old.classes) - 1)], 2]
        sources[: len(embeddings)] = np.arange(len(embeddings))
        network.spelling.set_weights([embeddings[sources], *filters])

    decoder, old_decoder = network.decoder, earlier.get_layer("crf")
    places = np.array([decoder.tagset.states.index(state) for state in old_decoder.tagset.states])
    for weight, before in zip(decoder.weights, old_decoder.get_weights(), strict=True):
        value = np.full(weight.shape, before.min() + NEW_STATE if weight.name == "bias" else 0, np.float32)
        value[np.ix_(places, places) if weight.name == "transitions" else (..., places)] = before
        weight.assign(value)
