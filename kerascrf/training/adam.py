"""The optimizer: AdamW on the dense weights, and lazy Adam on the embedding table."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from kerascrf.crf.scan import Tensor, Tensors

BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-7
Factor = float | np.ndarray  # one for a whole weight, or float32 ones that broadcast to its shape


class Adam:
    """Updates the dense weights as one vector, and only those rows of the table that a step used.

    Keras' optimizers would update the whole table at every step, and one variable at a time, for each of which XLA
    would compile its own kernels. Make it in the scope of the strategy that holds the weights.

    Args:
        table: the embedding table, which has no weight decay.
        dense: all other weights.
        rate_factors: a multiplier of the learning rate for each dense weight.
        decays: the weight decay of each dense weight.
        row_factors: a multiplier of the learning rate for each row of the table, [rows, 1], if they differ.
    """

    def __init__(
        self,
        table: tf.Variable,
        dense: Sequence[tf.Variable],
        rate_factors: Sequence[Factor],
        decays: Sequence[Factor],
        row_factors: np.ndarray | None = None,
    ) -> None:
        self._table, self._dense = table, dense
        self._sizes = [weight.shape.num_elements() for weight in dense]
        self._factors = [self._for_each_value(rate_factors), self._for_each_value(decays)]
        self._row_factors = None if row_factors is None else tf.constant(row_factors, tf.float32)
        self._strategy = tf.distribute.get_strategy()
        # The running means of the gradient, and of its square.
        self._table_moments = [_zeros(table.shape), _zeros(table.shape)]
        self._dense_moments = [_zeros([sum(self._sizes)]), _zeros([sum(self._sizes)])]

    def read_moments(self) -> list[np.ndarray]:
        """Copy the two moments of each weight, in its shape, as a checkpoint stores them."""
        moments = [moment.numpy() for moment in self._table_moments]
        means, squares = (np.split(moment.numpy(), np.cumsum(self._sizes)[:-1]) for moment in self._dense_moments)
        for weight, mean, square in zip(self._dense, means, squares, strict=True):
            moments += [mean.reshape(weight.shape), square.reshape(weight.shape)]
        return moments

    def assign_moments(self, moments: Sequence[np.ndarray]) -> None:
        """Go back to a result of `read_moments`."""
        for kind, (table_values, *dense_values) in enumerate((moments[0::2], moments[1::2])):
            self._table_moments[kind].assign(table_values)
            self._dense_moments[kind].assign(np.concatenate(dense_values, axis=None))

    def reset(self) -> None:
        """Forget all gradients so far."""
        for moment in (*self._table_moments, *self._dense_moments):
            moment.assign(np.zeros(moment.shape, np.float32))

    def apply(self, rows: Tensor, d_rows: Tensor, d_dense: Tensor, scale: Tensor, rate: Tensor, step: Tensor) -> None:
        """Take one step, on every local replica's copy of the weights.

        Args:
            rows: int [used], distinct rows of the table.
            d_rows: [used, dim], their gradients.
            d_dense: the gradients of the dense weights, as `flatten` joins them.
            scale: a factor for all the gradients.
            rate: the learning rate.
            step: the number of this step, from 1, as a float.
        """
        corrected_rate = corrected(rate, step)
        d_dense = tf.ensure_shape(d_dense, [sum(self._sizes)])  # so that all graphs share one compiled step
        for replica, table in enumerate(self._strategy.experimental_local_results(self._table)):
            table_moments, dense, dense_moments, factors = (
                [self._strategy.experimental_local_results(variable)[replica] for variable in variables]
                for variables in (self._table_moments, self._dense, self._dense_moments, self._factors)
            )
            with tf.device(table.device):
                self._update_rows(table, table_moments, rows, d_rows * scale, corrected_rate)
                values = _dense_step(flatten(dense), dense_moments, factors, d_dense, scale, rate, corrected_rate)
                for weight, part in zip(dense, tf.split(values, self._sizes), strict=True):
                    weight.assign(tf.reshape(part, weight.shape), read_value=False)

    def _update_rows(
        self, table: tf.Variable, moments: Sequence[tf.Variable], rows: Tensor, gradient: Tensor, corrected_rate: Tensor
    ) -> None:
        old_mean, old_square = (tf.gather(moment, rows) for moment in moments)
        *updated_moments, direction = adam_step(old_mean, old_square, gradient)
        if self._row_factors is not None:
            direction *= tf.gather(self._row_factors, rows)
        for moment, updated in zip(moments, updated_moments, strict=True):
            moment.scatter_update(tf.IndexedSlices(updated, rows))
        table.scatter_sub(tf.IndexedSlices(corrected_rate * direction, rows))

    def _for_each_value(self, factors: Sequence[Factor]) -> tf.Variable:
        """Spread each dense weight's factor over its values. A constant would be copied into every graph."""
        spread = [np.broadcast_to(factor, weight.shape) for factor, weight in zip(factors, self._dense, strict=True)]
        return tf.Variable(np.concatenate(spread, axis=None, dtype=np.float32), trainable=False)


@tf.function(jit_compile=True, autograph=False)
def _dense_step(
    values: Tensor,
    moments: Sequence[tf.Variable],
    factors: Sequence[tf.Variable],
    gradient: Tensor,
    scale: Tensor,
    rate: Tensor,
    corrected_rate: Tensor,
) -> Tensor:
    """Update the moments of the dense weights, and give their next `values`. All are vectors of one size."""
    (old_mean, old_square), (rate_factors, decays) = moments, factors
    *updated_moments, direction = adam_step(old_mean, old_square, gradient * scale)
    for moment, updated in zip(moments, updated_moments, strict=True):
        moment.assign(updated)
    return values * (1 - rate * decays) - corrected_rate * rate_factors * direction


def _zeros(shape: Sequence[int]) -> tf.Variable:
    return tf.Variable(np.zeros(shape, np.float32), trainable=False)


def flatten(tensors: Tensors) -> Tensor:
    """Join tensors of any shapes end to end, into one vector."""
    return tf.concat([tf.reshape(tensor, [-1]) for tensor in tensors], 0)


def corrected(rate: Tensor, step: Tensor) -> Tensor:
    """Correct the learning rate of a step, counted from 1, for the moments' start at 0."""
    return rate * tf.sqrt(1 - BETA_2**step) / (1 - BETA_1**step)


def adam_step(mean: Tensor, square: Tensor, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Give the two updated moments, and the direction of the step."""
    mean = BETA_1 * mean + (1 - BETA_1) * gradient
    square = BETA_2 * square + (1 - BETA_2) * gradient * gradient
    return mean, square, mean / (tf.sqrt(square) + EPSILON)
