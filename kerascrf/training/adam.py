"""AdamW on the dense weights, and Adam on only those rows of the embedding table that a step used."""

from collections.abc import Sequence

import tensorflow as tf

from kerascrf.crf.scan import Tensor, Tensors

BETAS, EPSILON = (0.9, 0.999), 1e-7


class Adam:
    """Keras' optimizers update a whole table at every step, and one variable at a time. Make it in a strategy's scope.

    Each dense weight has a multiplier for the learning rate, and its own weight decay.
    """

    def __init__(
        self, table: tf.Variable, dense: Sequence[tf.Variable], boosts: Sequence[float], decays: Sequence[float]
    ) -> None:
        self.boosts, self.decays, self.strategy = boosts, decays, tf.distribute.get_strategy()
        self.table, *self.dense = (
            [weight, *(tf.Variable(tf.zeros(weight.shape), trainable=False) for _ in BETAS)]
            for weight in (table, *dense)
        )
        self.moments = [moment for variables in (self.table, *self.dense) for moment in variables[1:]]
        self._update_dense = tf.function(self._dense, jit_compile=True, autograph=False)

    def apply(self, rows: Tensor, d_rows: Tensor, d_dense: Tensors, scale: Tensor, rate: Tensor, step: Tensor) -> None:
        """Update every local replica's copy by `scale` times these gradients. `rows` are distinct; `step` is from 1."""
        copies = self.strategy.experimental_local_results
        pace = rate * tf.sqrt(1 - BETAS[1] ** step) / (1 - BETAS[0] ** step)
        # With all shapes known, every step's graph shares one compiled update.
        d_dense = [tf.ensure_shape(x, weight.shape) for x, (weight, *_) in zip(d_dense, self.dense, strict=True)]
        for replica, copy in enumerate(copies(self.table[0])):
            table, *dense = (
                [copies(variable)[replica] for variable in variables] for variables in (self.table, *self.dense)
            )
            with tf.device(copy.device):
                self._update_dense(dense, d_dense, scale, rate, pace)
                weight, means, squares = table
                mean, square, direction = _moments(tf.gather(means, rows), tf.gather(squares, rows), d_rows * scale)
                means.scatter_update(tf.IndexedSlices(mean, rows))
                squares.scatter_update(tf.IndexedSlices(square, rows))
                weight.scatter_sub(tf.IndexedSlices(pace * direction, rows))

    def _dense(
        self, variables: Sequence[Tensors], gradients: Tensors, scale: Tensor, rate: Tensor, pace: Tensor
    ) -> None:
        for (weight, mean, square), gradient, boost, decay in zip(
            variables, gradients, self.boosts, self.decays, strict=True
        ):
            new_mean, new_square, direction = _moments(mean, square, gradient * scale)
            mean.assign(new_mean)
            square.assign(new_square)
            weight.assign(weight * (1 - decay * rate) - boost * pace * direction)


def _moments(mean: Tensor, square: Tensor, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    mean = BETAS[0] * mean + (1 - BETAS[0]) * gradient
    square = BETAS[1] * square + (1 - BETAS[1]) * gradient * gradient
    return mean, square, mean / (tf.sqrt(square) + EPSILON)
