"""R-Drop: each step's sentences go through the network twice, under different noise, and the two learn to agree."""

from collections.abc import Callable

import tensorflow as tf

from kerascrf.crf.scan import Tensor

NOISY = ("embedded", "seeds")  # these come with an axis for the two, after that of the tokens


def twice(shard: dict[str, Tensor]) -> dict[str, Tensor]:
    """A shard with the second version's rows below those of the first."""
    return {name: tf.concat(tf.unstack(x, 2, 2) if name in NOISY else [x, x], 0) for name, x in shard.items()}


@tf.custom_gradient
def agreeing(emissions: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
    """The emissions, with the gradient of the divergence from the other version's chain added on the way back.

    That gradient is the difference of their marginals. The loss's gradient is the marginals less the labels, so its
    own difference serves, at no cost.
    """
    return tf.identity(emissions), lambda own: 2 * own - tf.concat(tf.split(own, 2)[::-1], 0)
