"""Telling which weights of a warm start are the earlier model's, so that they can learn more slowly than new ones."""

from collections.abc import Sequence

import keras
import numpy as np

from kerascrf.layers.tagger_model import TaggerModel


def inherited_flags(weights: Sequence[keras.Variable], model: TaggerModel, earlier: TaggerModel) -> list[np.ndarray]:
    """Flag the inherited values of each of a model's trained `weights`, in an array that broadcasts to its shape.

    The rows of new words are not inherited, and neither are the scores of new states and intents.
    """
    is_old_row = np.arange(model.embedding.input_dim) < earlier.embedding.input_dim
    flags = {id(model.embedding.embeddings): is_old_row[:, None]}

    is_old_state = np.isin(model.head.tagset.states, earlier.head.tagset.states)
    for weight in model.head.trainable_weights:
        is_pairwise = weight.name == "transitions"
        flags[id(weight)] = is_old_state[:, None] & is_old_state if is_pairwise else is_old_state

    if intent_head := model.intent_head:
        is_old_intent = np.isin(model.intents, earlier.intents)
        flags[id(intent_head.kernel)] = flags[id(intent_head.bias)] = is_old_intent
        flags[id(intent_head.attention)] = np.array(is_old_intent.any())
    return [flags.get(id(weight), np.array(True)) for weight in weights]
