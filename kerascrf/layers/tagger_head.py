"""The tagger's CRF: its loss, and the outputs that the artifacts give."""

from typing import Any, Self

import keras
import numpy as np
from keras import ops

from kerascrf.crf.indexing import column, take
from kerascrf.crf.mode import assume_right_padded, name_tensor
from kerascrf.crf.scan import Tensor
from kerascrf.data.tagset import Tagset
from kerascrf.inference import cuts
from kerascrf.layers.crf import CRF
from kerascrf.layers.document_context import DocumentContext
from kerascrf.layers.rows import sum_by_group

TINY_PROBABILITY = 1e-30  # keeps a logarithm finite
RULED_OUT = -1e30  # a log-probability of nothing, with a gradient that stays finite
PIN_PENALTY = 1e4  # nats, for each state but the pinned one; finite, so that pins which allow no legal path give way


@keras.saving.register_keras_serializable(package="kerascrf")
class TaggerHead(CRF):
    """A CRF over a tagset's states, whose call decodes and gives the artifacts' outputs.

    Entities are BIOES states inside, so several states may share one label. Emissions and the loss are by state.

    Args:
        tagset: the states, their labels, and the pairs that are forbidden.
        metadata: the artifacts' metadata. It is kept here so that model.keras alone is enough to export from.
        learn_transitions: if false, this is the softmax head: it learns each token on its own, and still decodes
            only legal paths.
        with_context: whether a `DocumentContext` corrects the emissions.

    Call arguments:
        inputs: [batch, tokens, features].
        mask: bool [batch, tokens], right-padded.
        pins: int32 [batch, tokens], 1 + the state that a token must have, or 0. The rest is decoded around them.
        keys: int32 [batch, tokens, features, 2], from `TokenKeys`, by which a word's mentions are found.
        passages: int32 [batch, tokens], as `DocumentContext` takes them.

    Returns:
        A dict of `tags` (label ids), `confidence` and `span_confidence`, each [batch, tokens] and 0 where masked.
    """

    def __init__(
        self,
        tagset: Tagset,
        metadata: dict[str, Any],
        learn_transitions: bool,
        with_context: bool = False,
        **kwargs: Any,
    ) -> None:
        kwargs["autocast"] = True  # its mask is always passed by name
        scheme, forbid = tagset.inner_scheme, tagset.forbidden_states
        super().__init__(tagset.states, scheme=scheme, forbid=forbid, learn_transitions=learn_transitions, **kwargs)
        self.tagset, self.metadata = tagset, metadata
        label_ids = {label: number for number, label in enumerate(tagset.labels)}
        self._label_of_state = np.array([label_ids[label] for label in tagset.state_labels], np.int32)
        self._states_of_label = _first_and_last_states(self._label_of_state)
        self.context = DocumentContext(_type_of_state(tagset), name="context") if with_context else None

    @property
    def crf_weights(self) -> list[keras.Variable]:
        """The weights of the projection and of the chain, without those of any context."""
        return self.weights[: -len(self.context.weights)] if self.context else self.weights

    def in_context(self, emissions: Tensor, keys: Tensor, passages: Tensor | None) -> Tensor:
        """Correct each sentence's own `emissions` by any document context. The arguments are those of a call."""
        if not self.context:
            return emissions
        words = name_tensor(cuts.WORDS, keys[:, :, 0, 0])
        correction = self.context(emissions, words, name_tensor(cuts.PASSAGES, passages))
        return name_tensor(cuts.IN_CONTEXT, emissions + correction)

    def emissions(self, inputs: Tensor, mask: Tensor) -> Tensor:
        """Project [batch, tokens, features] to a score for each state, [batch, tokens, states]."""
        return super().call(inputs, mask)

    def loss(self, emissions: Tensor, tags: Tensor, mask: Tensor | None = None, starts: Tensor | None = None) -> Tensor:
        """Compute the negative log-likelihood of each row.

        Args:
            emissions: [batch, tokens, states].
            tags: int [batch, tokens], the states. Or bool [batch, tokens, states], the states that partly known
                labels allow, over which the likelihood is summed.
            mask: bool [batch, tokens].
            starts: bool [batch, tokens], where a sentence starts, for rows that hold several.

        Returns:
            [batch].
        """
        is_partial = len(tags.shape) == 3
        if not self.learn_transitions:
            allowed = tags if is_partial else self._is_state(tags)
            log_probs = ops.logsumexp(ops.where(allowed, ops.log_softmax(emissions), RULED_OUT), axis=2)
            return -ops.sum(ops.where(mask, log_probs, 0.0), axis=1)
        if is_partial:
            return -self.chain(emissions, mask, starts).partial_log_prob(tags)
        return super().loss(emissions, tags, mask, starts)

    def states_of(self, label_ids: Tensor, mask: Tensor) -> Tensor:
        """Convert label ids to states. In BIO, a label's state depends on whether the next token continues its entity.

        Args:
            label_ids: [batch, tokens], ids into the tagset's labels; anything where masked.
            mask: bool [batch, tokens], right-padded.

        Returns:
            int32 [batch, tokens].
        """
        import tensorflow as tf

        count = len(self.tagset.labels)
        label_ids = ops.where(mask, ops.cast(label_ids, "int32"), 0)
        in_range = ops.all((label_ids >= 0) & (label_ids < count))
        message = f"tags: expected ids into model.labels, from 0 to {count - 1}"
        with tf.control_dependencies([tf.debugging.Assert(in_range, [message])]):
            label_ids = tf.identity(label_ids)

        # By label, and by whether the next token continues the entity. B comes before S, and I before E.
        state_table = self._states_of_label[:, ::-1]
        label_continues = np.zeros(count, bool)
        label_continues[self._label_of_state] = self.tagset.continues
        continues = ops.cast(take(label_continues, label_ids) & mask, "int32")
        next_continues = ops.pad(continues[:, 1:], [(0, 0), (0, 1)])
        return take(state_table.ravel(), 2 * label_ids + next_continues)

    def call(
        self, inputs: Tensor, mask: Tensor = None, pins: Tensor = None, keys: Tensor = None, passages: Tensor = None
    ) -> dict[str, Tensor]:
        emissions = name_tensor(cuts.EMISSIONS, inputs @ self.kernel.value + self.bias)
        emissions = self.in_context(emissions, keys, passages)
        if pins is not None:
            emissions = name_tensor(cuts.PINNED, self._pin(emissions, name_tensor(cuts.PINS, pins)))
        # The model has made the mask. Only `inference.batching` leaves holes in it, each of which then ends a sentence.
        with assume_right_padded():
            chain = self.chain(emissions, mask)
            states = chain.decode()
            marginals, conditionals = chain.confidences(states)
            tags = take(self._label_of_state, states)
            is_real = ops.cast(mask, "float32")
            confidence = self._label_probabilities(states, marginals) * is_real
            if any(self.tagset.continues):
                span_confidence = self._span_probabilities(states, marginals, conditionals, mask) * is_real
            else:
                span_confidence = confidence
        name_tensor(cuts.OUTPUTS["marginals"], marginals)
        tags = tags * ops.cast(mask, "int32")
        outputs = {"tags": tags, "confidence": confidence, "span_confidence": span_confidence}
        return {name: name_tensor(cuts.OUTPUTS[name], values) for name, values in outputs.items()}

    def _pin(self, emissions: Tensor, pins: Tensor) -> Tensor:
        """Penalise every state of a pinned token but its own. A pin that names no state is ignored."""
        is_pinned = (pins > 0) & (pins <= self.units)
        is_other_state = ops.cast(~self._is_state(pins - 1), "float32")
        return emissions - is_other_state * column(PIN_PENALTY * ops.cast(is_pinned, "float32"))

    def _label_probabilities(self, states: Tensor, marginals: Tensor) -> Tensor:
        """Give the probability of the label of each of `states` [batch, tokens], which one other state may share."""
        own_states = self._states_of_label[self._label_of_state]  # [states, 2]
        shares = np.where(own_states[:, 0] == own_states[:, 1], 0.5, 1).astype(np.float32)  # one state is listed twice
        total = ops.sum(_pick(marginals, take(own_states, states)), axis=2)
        return ops.minimum(total * take(shares, states), 1.0)

    def _span_probabilities(self, states: Tensor, marginals: Tensor, conditionals: Tensor, mask: Tensor) -> Tensor:
        """Give each token the probability of its whole entity, [batch, tokens].

        That is the marginal of the entity's first state, times the conditional probability of each later one.
        """
        continues = take(np.array(self.tagset.continues, np.int32), states) * ops.cast(mask, "int32")
        factors = ops.where(continues > 0, conditionals, _pick(marginals, states))
        log_factors = ops.log(ops.maximum(factors, TINY_PROBABILITY))
        return ops.exp(ops.minimum(_sum_over_spans(log_factors, opens=1 - continues), 0.0))

    def _is_state(self, states: Tensor) -> Tensor:
        """Turn states [batch, tokens] into one-hot flags, bool [batch, tokens, states]."""
        return states[..., None] == np.arange(self.units, dtype=np.int32)

    def compute_output_spec(self, inputs: Tensor, mask: Tensor = None, **_: Tensor) -> dict[str, Tensor]:
        dtypes = {"tags": "int32", "confidence": "float32", "span_confidence": "float32"}
        return {name: keras.KerasTensor(inputs.shape[:2], dtype) for name, dtype in dtypes.items()}

    def compute_mask(self, inputs: Tensor, previous_mask: Tensor) -> None:
        return None

    def get_config(self) -> dict[str, Any]:
        return keras.layers.Layer.get_config(self) | {
            "learn_transitions": self.learn_transitions,
            "with_context": self.context is not None,
            "tagset": self.tagset.to_dict(),
            "metadata": dict(self.metadata),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        options = dict(config)
        return cls(Tagset.from_dict(options.pop("tagset")), **options)


@keras.saving.register_keras_serializable(package="kerascrf")
class Decoder(TaggerHead):
    """Loads the `TaggerHead` of a model that kerascrf 0.1 saved. Keras files a layer's weights by its class's name."""


def _first_and_last_states(label_of_state: np.ndarray) -> np.ndarray:
    """List the first and the last state of each label, which has one or two: int32 [labels, 2]."""
    states = [np.flatnonzero(label_of_state == label) for label in range(label_of_state.max() + 1)]
    return np.array([(own[0], own[-1]) for own in states], np.int32)


def _type_of_state(tagset: Tagset) -> list[int]:
    """Number the entity types, with O as one more, and give each state's number. A plain label is its own type."""
    types = [state[2:] for state in tagset.states]
    if tagset.scheme == "plain" or not any(types):  # so is each state of a segmentation
        types = list(tagset.states)
    return np.unique(types, return_inverse=True)[1].tolist()


def _pick(values: Tensor, states: Tensor) -> Tensor:
    """Index `values` [batch, tokens, states] with each token's own `states` [batch, tokens, ...], in one operator."""
    import tensorflow as tf

    return tf.gather(values, states, axis=2, batch_dims=2)


def _sum_over_spans(values: Tensor, opens: Tensor) -> Tensor:
    """Give each position of [batch, tokens] the sum of `values` over its span. `opens` is 1 where a span starts."""
    flat = ops.reshape(values, (-1, 1))
    span_numbers = ops.cumsum(ops.reshape(opens, (-1,))) - 1
    sums = sum_by_group(flat, span_numbers, ops.shape(flat)[0])
    return ops.reshape(take(sums, span_numbers), ops.shape(values))
