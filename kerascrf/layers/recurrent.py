"""Keras' recurrent layers, made to keep the mask and to take the tuned path on a CPU."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from kerascrf.crf.mode import current_mode
from kerascrf.crf.scan import Tensor, Tensors
from kerascrf.layers import cells
from kerascrf.layers.recurrence import recur

CELLS = {keras.layers.LSTM: cells.LSTM, keras.layers.GRU: cells.GRU, keras.layers.SimpleRNN: cells.RNN}


@keras.saving.register_keras_serializable(package="kerascrf")
class Bidirectional(keras.layers.Bidirectional):
    """`keras.layers.Bidirectional`, with the same weights and results, that hands its mask to the next layer.

    On TensorFlow, an LSTM, GRU or SimpleRNN with default activations that returns sequences takes a tuned path on
    a CPU and cuDNN on a GPU. Anything else runs as in Keras.

    Args:
        right_padded: promises that no masked position stands before a real one, which saves a sort.

    Call arguments:
        sequences: [batch, tokens, features].
        mask: bool [batch, tokens].
        starts: bool [batch, tokens], true where a sentence starts, for right-padded rows that hold several.

    Example:
        >>> layer = Bidirectional(keras.layers.LSTM(8, return_sequences=True))
        >>> tuple(layer(keras.ops.ones((2, 5, 3))).shape)
        (2, 5, 16)
    """

    def __init__(self, layer: keras.layers.Layer, *args: Any, right_padded: bool = False, **kwargs: Any) -> None:
        super().__init__(layer, *args, **kwargs)
        self.right_padded = right_padded
        self.supports_masking = self.forward_layer.supports_masking = self.backward_layer.supports_masking = True

    def call(
        self,
        sequences: Tensor,
        initial_state: Tensors | None = None,
        mask: Tensor | None = None,
        training: bool | None = None,
        starts: Tensor | None = None,
    ) -> Tensor:
        layers = [self.forward_layer, self.backward_layer]
        if initial_state is None and self.merge_mode == "concat" and _is_tuned(layers, training):
            return _run(layers, sequences, mask, starts, self.right_padded)
        if starts is not None:
            raise ValueError("`starts` needs an LSTM, GRU or SimpleRNN with default settings that returns sequences.")
        return super().call(sequences, initial_state=initial_state, mask=mask, training=training)

    def compute_mask(self, _: Tensor, mask: Tensor | None) -> Any:
        kept = mask if self.return_sequences else None
        outputs = [kept] * (1 if self.merge_mode else 2)
        return outputs[0] if len(outputs) == 1 and not self.return_state else outputs

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"right_padded": self.right_padded}


@keras.saving.register_keras_serializable(package="kerascrf")
class Unidirectional(keras.layers.Wrapper):
    """The forward half of `Bidirectional`, for right-padded rows: each token's output depends on the past alone."""

    def __init__(self, layer: keras.layers.Layer, **kwargs: Any) -> None:
        super().__init__(layer, **kwargs)
        self.supports_masking = layer.supports_masking = True

    def call(self, sequences: Tensor, mask: Tensor | None = None, starts: Tensor | None = None) -> Tensor:
        return _run([self.layer], sequences, mask, starts, right_padded=True)

    def compute_output_shape(self, sequences_shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return self.layer.compute_output_shape(sequences_shape)


def _is_tuned(layers: Sequence[keras.layers.Layer], training: bool | None) -> bool:
    return keras.backend.backend() == "tensorflow" and all(
        type(layer) in CELLS
        and (type(layer), layer.units, layer.go_backwards) == (type(layers[0]), layers[0].units, bool(direction))
        and layer.activation is keras.activations.tanh
        and getattr(layer, "recurrent_activation", keras.activations.sigmoid) is keras.activations.sigmoid
        and getattr(layer, "reset_after", True)
        and layer.use_bias
        and layer.return_sequences
        and not (layer.return_state or layer.stateful or layer.activity_regularizer)
        and not (training and (layer.dropout or layer.recurrent_dropout))
        for direction, layer in enumerate(layers)
    )


def _run(
    layers: Sequence[keras.layers.Layer], x: Tensor, mask: Tensor | None, starts: Tensor | None, right_padded: bool
) -> Tensor:
    """The outputs of the forward layer and of the backward one, if any, side by side; 0 where masked."""
    if mask is None:
        mask, right_padded = ops.ones_like(x[:, :, 0], "bool"), True
    mask = ops.cast(mask, "bool")
    if right_padded and starts is None and (native := current_mode().native_loops):
        return native.recurrence(CELLS[type(layers[0])], x, mask, _weights(layers, x.dtype))
    if right_padded or starts is not None:
        return ops.where(mask[..., None], ops.concatenate(_directions(layers, x, mask, starts), axis=2), 0)
    # A masked position is skipped, so move the real ones to the front, and their outputs back.
    seen = ops.cumsum(ops.cast(mask, "int32"), axis=1)
    position = ops.arange(ops.shape(x)[1], dtype="int32")
    place = ops.where(mask, seen - 1, seen[:, -1:] + position - seen)
    x = _reorder(ops.where(mask[..., None], x, 0), ops.argsort(place, axis=1))
    return _reorder(_run(layers, x, position < seen[:, -1:], None, right_padded=True), place)


def _reorder(x: Tensor, order: Tensor) -> Tensor:
    import tensorflow as tf

    return tf.gather(x, order, batch_dims=1)


def _directions(layers: Sequence[keras.layers.Layer], x: Tensor, mask: Tensor, starts: Tensor | None) -> Tensors:
    if starts is None and _takes_cudnn():
        mask = ops.logical_or(mask, ops.arange(ops.shape(x)[1]) == 0)  # cuDNN refuses an empty row
        return [ops.flip(layer(x, mask=mask), 1) if layer.go_backwards else layer(x, mask=mask) for layer in layers]
    joined = mask if starts is None else ops.logical_and(mask, ops.logical_not(starts))  # to the token before
    keep = ops.cast(ops.transpose(joined), x.dtype)[..., None]
    keeps = [keep, ops.pad(keep[1:], [(0, 1), (0, 0), (0, 0)])]
    x = ops.transpose(x, (1, 0, 2))
    cell, weights = CELLS[type(layers[0])], _weights(layers, x.dtype)
    hidden = [recur(cell, x, keeps[back], weights[back], reverse=bool(back)) for back in range(len(layers))]
    return [ops.transpose(states, (1, 0, 2)) for states in hidden]


def _weights(layers: Sequence[keras.layers.Layer], dtype: Any) -> list[Tensors]:
    return [[ops.cast(weight, dtype) for weight in layer.cell.weights] for layer in layers]


def _takes_cudnn() -> bool:
    return current_mode().cudnn and (
        keras.backend.backend() != "tensorflow" or bool(keras.distribution.list_devices("gpu"))
    )
