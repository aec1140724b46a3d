"""The training step and the decoding step, as graphs that run a chunk at a time.

A step is cut into shards. Each replica takes as many as it can work on at once: two on a CPU, where one XLA call
keeps little more than one core busy. Chunks of the usual shape are compiled by XLA; the rest share a plain graph.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import tensorflow as tf

from kerascrf.crf import without_xla
from kerascrf.model.network import Network
from kerascrf.scan import Tensor, Tensors
from kerascrf.settings import Settings
from kerascrf.training.adam import Adam
from kerascrf.training.batches import Chunk
from kerascrf.training.noise import dropout

Arrays = dict[str, Tensor]
CRF_BOOST = 5.0  # transitions need larger steps than the network's weights


class Steps:
    """Make it in the scope of the strategy that made `network`."""

    def __init__(self, settings: Settings, network: Network, shards: int, packed: bool) -> None:
        self.settings, self.network, self.shards, self.packed = settings, network, shards, packed
        self.strategy = tf.distribute.get_strategy()
        self.table = network.embedding.embeddings.value
        dense = [weight for weight in network.model.trainable_weights if weight is not network.embedding.embeddings]
        chain = [weight.name in ("transitions", "start", "end") for weight in dense]
        self.dense = [weight.value for weight in dense]
        boosts = [CRF_BOOST if flag else 1.0 for flag in chain]
        self.adam = Adam(self.table, self.dense, boosts, [0.0 if flag else settings.weight_decay for flag in chain])
        self._graphs: dict[tuple[str, bool], Callable[[Arrays], Tensors]] = {}

    def train(self, chunk: Chunk, rates: np.ndarray, done: int) -> tuple[np.ndarray, np.ndarray]:
        """Take the chunk's steps after `done` earlier ones. Gives each one's summed loss and its gradient's norm."""
        counts = np.arange(done + 1, done + 1 + len(rates))
        arrays = chunk.arrays | {"rate": rates.astype(np.float32), "count": counts.astype(np.float32)}
        losses, norms = self._run(self._train_step, self._gradients, arrays, chunk.usual)
        return losses.numpy(), norms.numpy()

    def decode(self, chunk: Chunk) -> np.ndarray:
        """The best state for each of the chunk's slots."""
        return self._run(self._decode_step, self._viterbi, chunk.arrays, chunk.usual)[0].numpy().astype(np.int32)

    def _run(self, step: Callable, work: Callable, arrays: dict[str, np.ndarray], usual: bool) -> Tensors:
        key = (step.__name__, usual)
        if key not in self._graphs:
            specs = {name: _spec(name, array, usual) for name, array in arrays.items()}
            shard_work = tf.function(work, jit_compile=usual, autograph=False)
            loop = tf.function(partial(_each_step, partial(step, shard_work)), autograph=False)
            with without_xla():  # none of the chain's own: compiling for a few odd steps would not pay
                self._graphs[key] = loop.get_concrete_function(specs)
        return self._graphs[key]({name: tf.constant(array) for name, array in arrays.items()})

    def _train_step(self, gradients: Callable, arrays: Arrays) -> Tensors:
        rate, count = arrays.pop("rate"), arrays.pop("count")

        def replica() -> tuple[Tensor, Tensor, Tensors]:
            own = self.shards // self.strategy.num_replicas_in_sync
            first = own * tf.distribute.get_replica_context().replica_id_in_sync_group
            shards = [self._shard(arrays, first + index) for index in range(own)]
            d_embedded, summands = zip(*map(gradients, shards), strict=True)
            rows = tf.concat([tf.reshape(shard["features"], [-1]) for shard in shards], 0)
            return rows, tf.concat(d_embedded, 0), [tf.add_n(parts) for parts in zip(*summands, strict=True)]

        rows, d_embedded, summands = self.strategy.run(replica)
        loss, *d_dense = (self.strategy.reduce("SUM", summand, None) for summand in summands)
        rows, index = tf.unique(self.strategy.gather(rows, 0))
        d_rows = tf.math.unsorted_segment_sum(self.strategy.gather(d_embedded, 0), index, tf.size(rows))
        norm = tf.linalg.global_norm([d_rows, *d_dense]) / self.settings.batch_size
        scale = tf.minimum(1.0, self.settings.clip_norm / norm) / self.settings.batch_size
        self.adam.apply(rows, d_rows, d_dense, scale, rate, count)
        return [loss, norm]

    def _decode_step(self, viterbi: Callable, arrays: Arrays) -> Tensors:
        return [tf.cast(tf.stack([viterbi(self._shard(arrays, index)) for index in range(self.shards)]), tf.float32)]

    def _shard(self, arrays: Arrays, index: Tensor) -> Arrays:
        shard = {name: tf.gather(array, index) for name, array in arrays.items()}
        return shard | {"embedded": tf.gather(self.table, shard["features"])}

    def _gradients(self, shard: Arrays) -> tuple[Tensor, Tensors]:
        """The gradient at each feature's embedding; then the summed loss and its gradient at each dense weight."""
        with tf.GradientTape() as tape:
            tape.watch(shard["embedded"])
            emissions, mask, starts = self._emissions(shard, self.settings.dropout)
            if self.settings.head == "crf":
                losses = -self.network.decoder.chain(emissions, mask, starts).log_prob(shard["tags"])
            else:
                losses = tf.where(mask, tf.nn.sparse_softmax_cross_entropy_with_logits(shard["tags"], emissions), 0.0)
            loss = tf.reduce_sum(losses)
        d_embedded, *d_dense = tape.gradient(loss, [shard["embedded"], *self.dense])
        return tf.reshape(d_embedded, [-1, self.table.shape[1]]), [loss, *map(tf.convert_to_tensor, d_dense)]

    def _viterbi(self, shard: Arrays) -> Tensor:
        return self.network.decoder.chain(*self._emissions(shard, 0.0)).decode()

    def _emissions(self, shard: Arrays, rate: float) -> tuple[Tensor, Tensor, Tensor | None]:
        network, mask, spelt = self.network, shard["slots"] > 0, None
        starts = shard["starts"] if self.packed else None
        if network.spelling:
            spelt = network.spelling.stream(shard["characters"], shard["owners"], tf.size(mask))
            spelt = tf.reshape(spelt, [*tf.unstack(tf.shape(mask)), self.settings.char_filters])
        drop = lambda x, depth: dropout(x, rate, shard.get("seeds"), depth)  # noqa: E731
        return (
            network.decoder.emissions(network.encode(shard["embedded"], spelt, mask, starts, drop), mask),
            mask,
            starts,
        )


def _each_step(step: Callable[[Arrays], Tensors], chunk: Arrays) -> Tensors:
    outputs = [tf.float32] * (2 if "rate" in chunk else 1)
    return tf.map_fn(lambda arrays: step(dict(arrays)), chunk, fn_output_signature=outputs, parallel_iterations=1)


def _spec(name: str, array: np.ndarray, usual: bool) -> tf.TensorSpec:
    """The number of steps is always free. Rows, width and the stream's length are fixed only in the usual shape."""
    shape = [None, *array.shape[1:]]
    if not usual:
        shape[2:4] = [None] * len(shape[2:4])
    return tf.TensorSpec(shape, array.dtype, name)
