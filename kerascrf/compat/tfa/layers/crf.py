"""The layer that returns `[tags, potentials, lengths, transitions]`, with the original's weights in their order."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import keras
from keras import ops

from kerascrf.compat.tfa.text.crf import crf_decode
from kerascrf.crf import checks
from kerascrf.crf.scan import Tensor

# JAX has no 64-bit integers by default.
LENGTHS_DTYPE = "int32" if keras.backend.backend() == "jax" else "int64"


@keras.saving.register_keras_serializable(package="kerascrf.tfa")
class CRF(keras.layers.Layer):
    """Projects features to label scores, and decodes them. Padding must be on the right.

    A call on [batch, tokens, features] returns the best tags [batch, tokens], the potentials [batch, tokens, units],
    the lengths [batch] and the transitions [units, units]. The potentials are the emissions with the start and end
    scores added.

    Args:
        units: the number of labels.
        chain_initializer: initialises the transitions.
        use_boundary: learn start and end scores.
        boundary_initializer: initialises those.
        use_kernel: project the inputs with a dense layer. If false, they are the emissions.
    """

    def __init__(
        self,
        units: int,
        chain_initializer: Any = "orthogonal",
        use_boundary: bool = True,
        boundary_initializer: Any = "zeros",
        use_kernel: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.supports_masking = True
        self.autocast = False
        self.units = units
        self.use_boundary = use_boundary
        self.use_kernel = use_kernel
        self.chain_initializer = keras.initializers.get(chain_initializer)
        self.boundary_initializer = keras.initializers.get(boundary_initializer)
        add_scores = partial(self.add_weight, autocast=False)  # they keep full precision under a mixed policy
        self.chain_kernel = add_scores((units, units), self.chain_initializer, name="chain_kernel")
        if use_boundary:
            self.left_boundary = add_scores((units,), self.boundary_initializer, name="left_boundary")
            self.right_boundary = add_scores((units,), self.boundary_initializer, name="right_boundary")
        self.projection = keras.layers.Dense(units, dtype=self.dtype) if use_kernel else None

    def build(self, input_shape: Sequence[int | None]) -> None:
        if self.projection is not None:
            self.projection.build(input_shape)

    def call(self, inputs: Tensor, mask: Tensor | None = None) -> list[Tensor]:
        potentials = ops.cast(inputs, self.dtype) if self.projection is None else self.projection(inputs)
        real = ops.ones(ops.shape(potentials)[:2], "bool") if mask is None else ops.cast(mask, "bool")
        real = checks.check_shape("mask", real, potentials, "batch", "tokens")
        if checks.is_concrete(real) and not ops.all(real[:, :1]):
            raise NotImplementedError(
                "mask: expected every row to start with a token; kerascrf.layers.CRF takes any mask"
            )
        if self.use_boundary:
            padded = ops.pad(real, [(0, 0), (1, 1)])
            is_first = ops.expand_dims(real & ~padded[:, :-2], -1)
            is_last = ops.expand_dims(real & ~padded[:, 2:], -1)
            potentials = potentials + ops.where(is_first, ops.convert_to_tensor(self.left_boundary), 0)
            potentials = potentials + ops.where(is_last, ops.convert_to_tensor(self.right_boundary), 0)
        lengths = ops.sum(ops.cast(real, LENGTHS_DTYPE), 1)
        transitions = ops.convert_to_tensor(self.chain_kernel)
        tags, _ = crf_decode(potentials, transitions, lengths)
        return [tags, potentials, ops.cast(lengths, LENGTHS_DTYPE), transitions]

    def compute_output_spec(self, inputs: Tensor, mask: Tensor | None = None) -> list[keras.KerasTensor]:
        batch, tokens = inputs.shape[:2]
        return [
            keras.KerasTensor((batch, tokens), "int32"),
            keras.KerasTensor((batch, tokens, self.units), self.dtype),
            keras.KerasTensor((batch,), LENGTHS_DTYPE),
            keras.KerasTensor((self.units, self.units), self.dtype),
        ]

    def get_config(self) -> dict[str, Any]:
        settings = {name: getattr(self, name) for name in ("units", "use_boundary", "use_kernel")}
        for name in ("chain_initializer", "boundary_initializer"):
            settings[name] = keras.initializers.serialize(getattr(self, name))
        return super().get_config() | settings
