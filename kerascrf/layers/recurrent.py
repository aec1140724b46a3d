"""Keras' recurrent layers, made to keep the mask, and to train through `lstm_backprop.py` on a CPU."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from kerascrf.crf.lattice import map_slots
from kerascrf.crf.mode import current_mode
from kerascrf.crf.scan import Tensor, Tensors
from kerascrf.layers.lstm_backprop import GRU, LSTM, RNN, run_cell

CELLS = {keras.layers.LSTM: LSTM, keras.layers.GRU: GRU, keras.layers.SimpleRNN: RNN}


@keras.saving.register_keras_serializable(package="kerascrf")
class Bidirectional(keras.layers.Bidirectional):
    """Runs a recurrent layer in both directions, and hands the mask to the next layer.

    Its weights and results are those of `keras.layers.Bidirectional`, which drops the mask.

    On TensorFlow, an LSTM, GRU or SimpleRNN with default activations that returns sequences takes a faster path,
    with a written backward pass on a CPU and cuDNN on a GPU. Anything else runs as in Keras.

    Args:
        layer: the recurrent layer. Any further arguments are those of `keras.layers.Bidirectional`.
        right_padded: promises that no masked position stands before a real one, which saves moving the tokens.

    Call arguments:
        sequences: [batch, tokens, features].
        mask: bool [batch, tokens].
        starts: bool [batch, tokens], true where a sentence starts, for right-padded rows that hold several.

    Examples:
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
        if initial_state is None and self.merge_mode == "concat" and _has_fast_path(layers, training):
            return _run(layers, sequences, mask, starts, self.right_padded)
        if starts is not None:
            raise ValueError("`starts` needs an LSTM, GRU or SimpleRNN with default settings that returns sequences.")
        return super().call(sequences, initial_state=initial_state, mask=mask, training=training)

    def compute_mask(self, _: Tensor, mask: Tensor | None) -> Any:
        output_mask = mask if self.return_sequences else None
        if not self.merge_mode:  # each direction is an output
            return [output_mask, output_mask]
        return [output_mask] if self.return_state else output_mask

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"right_padded": self.right_padded}


@keras.saving.register_keras_serializable(package="kerascrf")
class Unidirectional(keras.layers.Wrapper):
    """Runs a recurrent layer forwards over right-padded rows, so that each token's output depends on the past alone.

    It is the forward half of `Bidirectional`, with the same call arguments.

    Args:
        layer: an LSTM, GRU or SimpleRNN with default activations that returns sequences.
    """

    def __init__(self, layer: keras.layers.Layer, **kwargs: Any) -> None:
        super().__init__(layer, **kwargs)
        self.supports_masking = layer.supports_masking = True

    def call(self, sequences: Tensor, mask: Tensor | None = None, starts: Tensor | None = None) -> Tensor:
        return _run([self.layer], sequences, mask, starts, right_padded=True)

    def compute_output_shape(self, sequences_shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return self.layer.compute_output_shape(sequences_shape)


def _has_fast_path(layers: Sequence[keras.layers.Layer], training: bool | None) -> bool:
    """Return whether `_run` computes what Keras would for this forward and backward layer."""
    forward, backward = layers
    return (
        keras.backend.backend() == "tensorflow"
        and type(forward) in CELLS
        and type(forward) is type(backward)
        and forward.units == backward.units
        and not forward.go_backwards
        and backward.go_backwards
        and all(_has_default_settings(layer, training) for layer in layers)
    )


def _has_default_settings(layer: keras.layers.Layer, training: bool | None) -> bool:
    """Return whether the layer computes just what its `Cell` does, and returns the sequence alone."""
    drops_out = training and (layer.dropout or layer.recurrent_dropout)
    return (
        layer.activation is keras.activations.tanh
        and getattr(layer, "recurrent_activation", keras.activations.sigmoid) is keras.activations.sigmoid
        and getattr(layer, "reset_after", True)
        and layer.use_bias
        and layer.return_sequences
        and not (layer.return_state or layer.stateful or layer.activity_regularizer or drops_out)
    )


def _run(
    layers: Sequence[keras.layers.Layer], x: Tensor, mask: Tensor | None, starts: Tensor | None, right_padded: bool
) -> Tensor:
    """Run the forward layer, and the backward one if there is one, over `x` [batch, tokens, features].

    Returns:
        Their outputs side by side, [batch, tokens, directions * units], with 0 where masked.
    """
    if mask is None:
        return _run_right_padded(layers, x, ops.ones_like(x[:, :, 0], "bool"), starts)
    mask = ops.cast(mask, "bool")
    if right_padded or starts is not None:
        outputs = _run_right_padded(layers, x, mask, starts)
        is_masked_already = starts is None and current_mode().native_loops
        return outputs if is_masked_already else ops.where(mask[..., None], outputs, 0)
    # A masked position is skipped, so move the real ones to the front of their row, and their outputs back.
    slots = map_slots(mask)
    x = slots.to_lattice(ops.where(mask[..., None], x, 0))
    outputs = _run_right_padded(layers, _swap_batch_and_time(x), ops.transpose(slots.real), None)
    return slots.to_batch(_swap_batch_and_time(outputs))


def _run_right_padded(layers: Sequence[keras.layers.Layer], x: Tensor, mask: Tensor, starts: Tensor | None) -> Tensor:
    """Do as `_run`, with an exporter's operator, with cuDNN, or with the written backward pass.

    Only the exporter's operator gives 0 where masked.
    """
    native_loops = current_mode().native_loops
    if starts is None and native_loops:
        return native_loops.recurrence(CELLS[type(layers[0])], x, mask, _weights(layers, x.dtype))
    if starts is None and _takes_cudnn():
        return ops.concatenate(_run_keras_layers(layers, x, mask), axis=2)
    return _run_cells(layers, x, mask, starts)


def _run_keras_layers(layers: Sequence[keras.layers.Layer], x: Tensor, mask: Tensor) -> Tensors:
    """Return each direction's outputs, [batch, tokens, units], from Keras' own layer, which takes cuDNN if it can."""
    mask = ops.logical_or(mask, ops.arange(ops.shape(x)[1]) == 0)  # cuDNN refuses an empty row
    return [ops.flip(layer(x, mask=mask), 1) if layer.go_backwards else layer(x, mask=mask) for layer in layers]


def _run_cells(layers: Sequence[keras.layers.Layer], x: Tensor, mask: Tensor, starts: Tensor | None) -> Tensor:
    """Return the directions' outputs side by side, [batch, tokens, directions * units], from `run_cell`."""
    # The state passes between two neighbours only if they are in one sentence.
    joined = mask if starts is None else ops.logical_and(mask, ops.logical_not(starts))  # to the token before
    keep_forward = ops.cast(ops.transpose(joined), x.dtype)[..., None]  # [tokens, batch, 1]
    keep_backward = ops.pad(keep_forward[1:], [(0, 1), (0, 0), (0, 0)])
    cell, weights = CELLS[type(layers[0])], _weights(layers, x.dtype)
    x = _swap_batch_and_time(x)
    directions = [run_cell(cell, x, keep_forward, weights[0], reverse=False)]
    if len(layers) == 2:
        directions.append(run_cell(cell, x, keep_backward, weights[1], reverse=True))
    return _swap_batch_and_time(ops.concatenate(directions, axis=2))


def _weights(layers: Sequence[keras.layers.Layer], dtype: Any) -> list[Tensors]:
    """Return each direction's kernel, recurrent kernel and bias, cast to `dtype`."""
    return [[ops.cast(weight, dtype) for weight in layer.cell.weights] for layer in layers]


def _swap_batch_and_time(x: Tensor) -> Tensor:
    return ops.transpose(x, (1, 0, 2))


def _takes_cudnn() -> bool:
    """Return whether to hand the work to Keras' own layers: on a GPU, and on any backend but TensorFlow."""
    if not current_mode().cudnn:
        return False
    return keras.backend.backend() != "tensorflow" or bool(keras.distribution.list_devices("gpu"))
