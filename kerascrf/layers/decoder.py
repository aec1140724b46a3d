"""The two ends of a tagger: lengths to a mask, and the CRF that gives an artifact's outputs."""

from typing import Any

import keras
import numpy as np
from keras import ops

from kerascrf.crf import LinearChain
from kerascrf.crf.indexing import column, take
from kerascrf.crf.mode import assume_right_padded
from kerascrf.crf.scan import Tensor
from kerascrf.data.tagset import Tagset
from kerascrf.layers.crf import CRF


@keras.saving.register_keras_serializable(package="kerascrf")
class LengthMask(keras.layers.Layer):
    """Which of `tokens` [batch, tokens, chars] lie within `lengths` [batch], as bool [batch, tokens]."""

    def call(self, tokens: Tensor, lengths: Tensor) -> Tensor:
        return ops.arange(ops.shape(tokens)[1], dtype="int32") < column(lengths)

    def compute_output_spec(self, tokens: Tensor, lengths: Tensor) -> Tensor:
        return keras.KerasTensor(tokens.shape[:2], "bool")


@keras.saving.register_keras_serializable(package="kerascrf")
class Decoder(CRF):
    """A CRF over a tagset's states that gives `tags`, `confidence` and `span_confidence`, all 0 where masked.

    It also keeps the artifacts' metadata, so that model.keras alone is enough to export from.
    """

    def __init__(self, tagset: Tagset, metadata: dict[str, Any], learn_transitions: bool, **kwargs: Any) -> None:
        scheme, forbid = tagset.inner_scheme, tagset.forbidden_states
        super().__init__(tagset.states, scheme=scheme, forbid=forbid, learn_transitions=learn_transitions, **kwargs)
        self.tagset, self.metadata = tagset, metadata

    def emissions(self, inputs: Tensor, mask: Tensor) -> Tensor:
        return super().call(inputs, mask)

    def call(self, inputs: Tensor, mask: Tensor = None) -> dict[str, Tensor]:
        with assume_right_padded():  # `LengthMask` has made the mask
            return self._outputs(self.chain(inputs @ self.kernel.value + self.bias, mask), mask)

    def _outputs(self, chain: LinearChain, mask: Tensor) -> dict[str, Tensor]:
        states, real = chain.decode(), ops.cast(mask, "float32")
        number = {label: tag for tag, label in enumerate(self.tagset.labels)}
        tag_of = np.array([number[label] for label in self.tagset.state_labels], np.int32)
        tags = take(tag_of, states)
        marginals = chain.marginals()
        confidence = ops.sum(marginals * ops.cast(tags[..., None] == tag_of, "float32"), axis=2)
        outputs = {"tags": tags * ops.cast(mask, "int32"), "confidence": ops.minimum(confidence, 1.0) * real}
        if not any(self.tagset.continues):
            return outputs | {"span_confidence": outputs["confidence"]}
        # An entity's probability is the marginal of its first state times the conditional of each later one.
        continues = take(np.array(self.tagset.continues, np.int32), states) * ops.cast(mask, "int32")
        own = ops.sum(marginals * ops.cast(states[..., None] == np.arange(len(tag_of), dtype=np.int32), "float32"), 2)
        factors = ops.where(continues > 0, chain.conditionals(states), ops.log(ops.maximum(own, 1e-30)))
        spans = ops.exp(ops.minimum(_sum_over_runs(factors, 1 - continues), 0.0))
        return outputs | {"span_confidence": spans * real}

    def compute_output_spec(self, inputs: Tensor, mask: Tensor = None) -> dict[str, Tensor]:
        dtypes = {"tags": "int32", "confidence": "float32", "span_confidence": "float32"}
        return {name: keras.KerasTensor(inputs.shape[:2], dtype) for name, dtype in dtypes.items()}

    def compute_mask(self, inputs: Tensor, previous_mask: Tensor) -> None:
        return None

    def get_config(self) -> dict[str, Any]:
        tagset = {"scheme": self.tagset.scheme, "states": self.tagset.states, "forbid": self.tagset.forbid}
        own = {"learn_transitions": self.learn_transitions, "tagset": tagset, "metadata": dict(self.metadata)}
        return keras.layers.Layer.get_config(self) | own

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Decoder":
        options = dict(config)
        stored = options.pop("tagset")
        tagset = Tagset(stored["scheme"], tuple(stored["states"]), tuple(map(tuple, stored["forbid"])))
        return cls(tagset, **options)


def _sum_over_runs(values: Tensor, opens: Tensor) -> Tensor:
    """At each position of [batch, tokens], the sum of `values` over its run. `opens` is 1 where a run starts."""
    import tensorflow as tf

    flat = ops.reshape(values, (-1,))
    runs = ops.cumsum(ops.reshape(opens, (-1,))) - 1
    sums = tf.tensor_scatter_nd_add(ops.zeros_like(flat), runs[:, None], flat)
    return ops.reshape(take(sums, runs), ops.shape(values))
