"""Checks that stop `fit` where it would otherwise train a CRF wrongly without an error."""

import math
import traceback
from collections.abc import Mapping
from typing import Any

import keras

from kerascrf._system.private_api import nested_layers

TRAINING_METHODS = ("fit", "train_on_batch")


def refuse_class_weight(class_weight: Any) -> None:
    """Raise if class weights are given. Keras would take a row of tags for one-hot, and weight it by its argmax."""
    if class_weight is not None:
        raise ValueError(
            "class_weight: expected None, since a CRF's loss belongs to a whole row and not to its tokens. Give "
            "sample_weight, one for each row, such as the largest class weight among the row's tags."
        )


class ForbiddenPathCheck(keras.callbacks.Callback):
    """Raises after a step in which a CRF's loss was infinite. A compiled step cannot raise by itself.

    Args:
        crfs: the name of each CRF layer, by the key of its loss in the logs.
    """

    def __init__(self, crfs: Mapping[str, str]) -> None:
        super().__init__()
        self.crfs = crfs

    def on_train_batch_end(self, batch: int, logs: Mapping[str, Any] | None = None) -> None:
        self.check(logs or {}, f"training batch {batch}")

    def on_test_batch_end(self, batch: int, logs: Mapping[str, Any] | None = None) -> None:
        self.check(logs or {}, f"validation batch {batch}")

    def check(self, logs: Mapping[str, Any], place: str) -> None:
        """Raise if the logs hold an infinite loss of a CRF. `place` names the batch in the error."""
        for key, name in self.crfs.items():
            if math.isinf(logs.get(key, 0)):
                raise ValueError(
                    f"tags: a gold path in {place} is forbidden by the CRF {name!r}, so its loss is infinite and it "
                    "teaches nothing. It breaks the labels' scheme or `forbid`, as O followed by I-PER does in BIO, "
                    "or holds an id that is no label. `crf.loss(emissions, tags, mask)` is infinite for just those "
                    "rows. Mend them, give them a sample_weight of 0, or give the CRF the scheme that the tags "
                    "follow, such as scheme='IOB1' or 'plain'."
                )


def refuse_training_without_transitions(crf: keras.layers.Layer) -> None:
    """Raise if the model that is being fitted has `crf` among its layers, and no loss that could read its transitions.

    That is so if every loss is one of Keras' own. A loss, a step or a layer of the user's may call `crf.loss`.
    """
    model = _model_in_training()
    if model is None or not hasattr(model, "outputs"):  # a subclass may add a loss in its `call`
        return
    losses = [loss for loss in keras.tree.flatten(model.loss) if loss is not None]
    holders = [layer for layer in nested_layers(model) if layer is not crf and crf in nested_layers(layer)]
    steps = (model.train_step, model.compute_loss)
    if losses and holders and all(map(_is_from_keras, [*losses, *holders, *steps])):
        raise ValueError(
            f"The CRF {crf.name!r} needs kerascrf.layers.CRFModel: in a plain model, Keras' losses see only its "
            "emissions, and its transitions would never be trained. Build CRFModel(inputs, crf(hidden)), and "
            "compile it with no loss for that output."
        )


def _model_in_training() -> keras.Model | None:
    """Find the model whose `fit` has led to this call. Keras tells a layer nothing of its model or of the loss."""
    for frame, _ in traceback.walk_stack(None):
        if frame.f_code.co_name not in TRAINING_METHODS:
            continue
        owner = frame.f_locals.get("self")
        if isinstance(owner, keras.Model):
            return owner
    return None


def _is_from_keras(thing: Any) -> bool:
    """Return whether a loss, a layer or a method is Keras' own. A string names one of its losses."""
    return isinstance(thing, str) or getattr(thing, "__module__", "").startswith("keras.")
