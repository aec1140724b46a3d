"""The CRF as a Keras layer."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, cast

import keras
import numpy as np
from keras import ops

from kerascrf.crf import LinearChain
from kerascrf.crf.scan import Tensor
from kerascrf.data.constraints import allowed_transitions
from kerascrf.layers.fit_checks import refuse_training_without_transitions


@keras.saving.register_keras_serializable(package="kerascrf")
class CRF(keras.layers.Layer):
    """Projects [batch, tokens, features] to emissions [batch, tokens, labels], and owns the transitions.

    Args:
        labels_or_count: The number of labels, or their names. Names in a scheme such as BIO forbid what it forbids.
        padded: Whether rows are padded. If so, a call that no mask reaches raises, so that a lost mask is noticed.
        scheme: BIO, IOB1, IO, BIOES, BILOU, BMES or "plain". By default it is recognised from the names.
        forbid: Further pairs of labels that may not follow each other: names, or ids if there are no names.
        learn_transitions: If false, there are no transition, start or end weights, only the constraints.

    >>> crf = CRF(["O", "B-PER", "I-PER"], padded=False)
    >>> emissions = crf(np.ones((2, 5, 8), "float32"))
    >>> tuple(crf.loss(emissions, np.zeros((2, 5), "int32")).shape), tuple(crf.decode(emissions).shape)
    ((2,), (2, 5))
    """

    def __init__(
        self,
        labels_or_count: int | Sequence[str],
        *,
        padded: bool = True,
        scheme: str | None = None,
        forbid: Iterable[Sequence[str | int]] = (),
        learn_transitions: bool = True,
        **kwargs: Any,
    ) -> None:
        # Scores add up along a sentence, so they keep full precision under a mixed policy.
        kwargs.setdefault("dtype", "float64" if keras.config.dtype_policy().name == "float64" else "float32")
        super().__init__(**kwargs)
        self.labels, names = _names(labels_or_count)
        self.units, self.padded, self.scheme, self.learn_transitions = len(names), padded, scheme, learn_transitions
        self.forbid = [pair if isinstance(pair, str) else [str(label) for label in pair] for pair in forbid]
        self._pairs, self._first, self._last = allowed_transitions(names, scheme, self.forbid)
        self.supports_masking = True
        self.input_spec = keras.InputSpec(ndim=3)

    def build(self, input_shape: Sequence[int | None]) -> None:
        self.kernel = self.add_weight((input_shape[-1], self.units), "glorot_uniform", name="kernel")
        self.bias = self.add_weight((self.units,), "zeros", name="bias")
        if self.learn_transitions:
            self.transitions = self.add_weight((self.units, self.units), "zeros", autocast=False, name="transitions")
            self.start = self.add_weight((self.units,), "zeros", autocast=False, name="start")
            self.end = self.add_weight((self.units,), "zeros", autocast=False, name="end")

    def call(self, inputs: Tensor, mask: Tensor | None = None) -> Tensor:
        self._require(mask)
        if self.learn_transitions and self.trainable:
            refuse_training_without_transitions(self)
        return ops.matmul(inputs, self.kernel) + self.bias

    def compute_output_spec(self, inputs: Tensor, mask: Tensor | None = None) -> keras.KerasTensor:
        self._require(mask)
        return keras.KerasTensor(self.compute_output_shape(inputs.shape), self.compute_dtype)

    def compute_output_shape(self, input_shape: Sequence[int | None]) -> tuple[int | None, ...]:
        return (*input_shape[:-1], self.units)

    def chain(self, emissions: Tensor, mask: Tensor | None = None, starts: Tensor | None = None) -> LinearChain:
        """The distribution over legal paths, given this layer's output."""
        self._require(mask)
        weights = (self.transitions, self.start, self.end) if self.learn_transitions else (None, None, None)
        transitions, start, end = map(_constrained, weights, (self._pairs, self._first, self._last))
        return LinearChain(emissions, transitions, mask, start, end, starts=starts, legal=self._pairs)

    def loss(self, emissions: Tensor, tags: Tensor, mask: Tensor | None = None) -> Tensor:
        """The negative log-likelihood of each row, [batch]."""
        return -self.chain(emissions, mask).log_prob(tags)

    def decode(self, emissions: Tensor, mask: Tensor | None = None) -> Tensor:
        """The Viterbi tags, [batch, tokens], 0 where masked."""
        return self.chain(emissions, mask).decode()

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "labels_or_count": self.units if self.labels is None else list(self.labels),
            "padded": self.padded,
            "scheme": self.scheme,
            "forbid": [list(pair) for pair in self.forbid],
            "learn_transitions": self.learn_transitions,
        }

    def _require(self, mask: Tensor | None) -> None:
        if mask is None and self.padded:
            raise ValueError(
                f"mask: expected one to reach the CRF {self.name!r}, but got None, so padding would count as tokens. "
                "Use Embedding(mask_zero=True) with kerascrf.layers.Bidirectional (Keras' own recurrent layers drop "
                "the mask), or pass mask=..., or say CRF(..., padded=False) if no row is padded."
            )


def _names(labels_or_count: int | Sequence[str]) -> tuple[list[str] | None, list[str]]:
    """The names if there are any, and the names or else the ids as text."""
    if isinstance(labels_or_count, Integral):
        labels, names = None, [str(tag) for tag in range(int(labels_or_count))]
    else:
        listed = isinstance(labels_or_count, Iterable) and not isinstance(labels_or_count, str | set | Mapping)
        labels = names = list(cast(Sequence[str], labels_or_count)) if listed else []
    if not names or not all(isinstance(name, str) for name in names):
        raise ValueError(f"labels_or_count: expected a count or a list of names by id, but got {labels_or_count!r}")
    return labels, names


def _constrained(weight: keras.Variable | None, allowed: np.ndarray) -> Tensor:
    if weight is None:
        return np.where(allowed, 0, -np.inf).astype("float32")
    return weight if allowed.all() else ops.where(allowed, ops.convert_to_tensor(weight), float("-inf"))
