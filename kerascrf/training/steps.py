"""The training step and the decoding step, as graphs that run a chunk at a time.

Chunks of the usual shape are compiled by XLA; the rest share a plain graph.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import tensorflow as tf

from kerascrf.crf import LinearChain
from kerascrf.crf.mode import TRAINING_STEP, use_mode
from kerascrf.crf.scan import Tensor, Tensors
from kerascrf.model.network import Network
from kerascrf.settings import Settings
from kerascrf.training.adam import Adam
from kerascrf.training.batches import Chunk
from kerascrf.training.consistency import agreeing, twice
from kerascrf.training.losses import Loss
from kerascrf.training.noise import dropout
from kerascrf.training.replicas import Replicas

Arrays = dict[str, Tensor]
CHAIN = ("transitions", "start", "end")
CHAIN_BOOST = 7.0  # transitions need larger steps than the network's weights


class Steps:
    """Make it in the scope of the replicas' strategy."""

    def __init__(self, settings: Settings, network: Network, loss: Loss, replicas: Replicas) -> None:
        self.settings, self.network, self.loss, self.replicas = settings, network, loss, replicas
        self.table = network.embedding.embeddings.value
        dense = [weight for weight in network.weights if weight is not network.embedding.embeddings]
        self.dense = [weight.value for weight in dense]
        decays = [0.0 if weight.name in CHAIN else settings.weight_decay for weight in dense]
        boosts = [CHAIN_BOOST if weight.name in CHAIN else 1.0 for weight in dense]
        self.adam = Adam(self.table, self.dense, boosts, decays)
        self._graphs: dict[tuple[str, bool], Callable[[Arrays], Tensors]] = {}

    def train(self, chunk: Chunk, rates: np.ndarray, done: int) -> tuple[np.ndarray, np.ndarray]:
        """Take the chunk's steps after `done` earlier ones. Gives each one's summed loss and its gradient's norm."""
        counts = np.arange(done + 1, done + 1 + len(rates))
        arrays = chunk.arrays | {"rate": rates.astype(np.float32), "count": counts.astype(np.float32)}
        policy = "mixed_bfloat16" if self.settings.mixed_precision else "float32"
        losses, norms = self._run(self._train_step, self._gradients, arrays, chunk.usual, policy)
        return losses.numpy(), norms.numpy()

    def decode(self, chunk: Chunk) -> np.ndarray:
        """The best state for each of the chunk's slots."""
        [states] = self._run(self._decode_step, self._viterbi, chunk.arrays, chunk.usual, "float32")
        return states.numpy().astype(np.int32)

    def _run(self, step: Callable, work: Callable, arrays: dict[str, np.ndarray], usual: bool, policy: str) -> Tensors:
        key = (step.__name__, usual)
        if key not in self._graphs:
            specs = {name: _spec(name, array, usual) for name, array in arrays.items()}
            shard_work = tf.function(work, jit_compile=usual, autograph=False)
            loop = tf.function(partial(_each_step, partial(step, shard_work)), autograph=False)
            # No XLA of the chain's own: compiling for a few odd steps would not pay.
            with use_mode(TRAINING_STEP), self.network.computing_in(policy):
                self._graphs[key] = loop.get_concrete_function(specs)
        return self._graphs[key]({name: tf.constant(array) for name, array in arrays.items()})

    def _train_step(self, gradients: Callable, arrays: Arrays) -> Tensors:
        rate, count, replicas = arrays.pop("rate"), arrays.pop("count"), self.replicas

        def replica() -> tuple[Tensor, Tensor, Tensors]:
            first = tf.distribute.get_replica_context().replica_id_in_sync_group % replicas.local * replicas.each
            shards = [self._shard(arrays, first + index) for index in range(replicas.each)]
            d_embedded, summands = zip(*map(gradients, shards), strict=True)
            rows = tf.concat([tf.reshape(shard["features"], [-1]) for shard in shards], 0)
            return *_by_row(rows, tf.concat(d_embedded, 0)), [tf.add_n(parts) for parts in zip(*summands, strict=True)]

        rows, d_rows, (loss, *d_dense) = self._summed(replica)
        norm = tf.linalg.global_norm([d_rows, *d_dense]) / self.settings.batch_size
        scale = tf.minimum(1.0, self.settings.clip_norm / norm) / self.settings.batch_size
        self.adam.apply(rows, d_rows, d_dense, scale, rate, count)
        return [loss, norm]

    def _summed(self, replica: Callable[[], tuple[Tensor, Tensor, Tensors]]) -> tuple[Tensor, Tensor, Tensors]:
        """Over all replicas, in two messages: the rows in use with their gradients, and all the dense ones."""
        strategy = self.replicas.strategy
        if self.replicas.count == 1:
            return strategy.run(replica)

        def messages() -> tuple[Tensor, Tensor]:
            rows, d_rows, dense = replica()
            sparse = tf.concat([tf.cast(rows, tf.float32)[:, None], d_rows], 1)  # exact below 2**24 rows
            return sparse, tf.concat([tf.reshape(x, [-1]) for x in dense], 0)

        sparse, flat = strategy.run(messages)
        sparse, shapes = self.replicas.gather(sparse), [tf.TensorShape([]), *(weight.shape for weight in self.dense)]
        parts = tf.split(strategy.reduce("SUM", flat, None), [shape.num_elements() for shape in shapes])
        return *_by_row(tf.cast(sparse[:, 0], tf.int32), sparse[:, 1:]), list(map(tf.reshape, parts, shapes))

    def _decode_step(self, viterbi: Callable, arrays: Arrays) -> Tensors:
        shards = [self._shard(arrays, index) for index in range(len(self.replicas.own))]
        return [tf.cast(tf.stack(list(map(viterbi, shards))), tf.float32)]

    def _shard(self, arrays: Arrays, index: Tensor) -> Arrays:
        shard = {name: tf.gather(array, index) for name, array in arrays.items()}
        shard |= self.network.vectors.gather(shard["vectors"]) if self.network.vectors else {}
        return shard | {"embedded": tf.gather(self.table, shard["features"])}

    def _gradients(self, shard: Arrays) -> tuple[Tensor, Tensors]:
        """The gradient at each feature's embedding; then the summed loss and its gradient at each dense weight."""
        with tf.GradientTape() as tape:
            tape.watch(shard["embedded"])
            spelt = self._spelt(shard)
            if self.settings.consistency:
                both = twice(spelt)
                loss = self.loss(self._chain(both, self.settings.dropout, agreeing), both) / 2
            else:
                loss = self.loss(self._chain(spelt, self.settings.dropout), spelt)
        d_embedded, *d_dense = tape.gradient(loss, [shard["embedded"], *self.dense])
        return tf.reshape(d_embedded, [-1, self.table.shape[1]]), [loss, *map(tf.convert_to_tensor, d_dense)]

    def _viterbi(self, shard: Arrays) -> Tensor:
        return self._chain(self._spelt(shard), 0.0).decode()

    def _spelt(self, shard: Arrays) -> Arrays:
        """The shard with each token's spelling in place of the stream of characters."""
        shard = dict(shard)
        stream, spelling = (shard.pop("characters"), shard.pop("owners")), self.network.spelling
        return shard | ({"spelt": spelling(*stream, shard["slots"] > 0)} if spelling else {})

    def _chain(self, shard: Arrays, rate: float, last: Callable[[Tensor], Tensor] = tf.identity) -> LinearChain:
        network, mask, starts = self.network, shard["slots"] > 0, shard["starts"] if self.replicas.packed else None

        def drop(x: Tensor, place: int) -> Tensor:
            return dropout(x, rate, shard.get("seeds"), place)

        pretrained = network.vectors(shard, lambda x, size: drop(x, 1000 + size)) if network.vectors else None
        hidden = network.encode(shard["embedded"], shard.get("spelt"), pretrained, mask, starts, drop)
        return network.decoder.chain(last(network.decoder.emissions(hidden, mask)), mask, starts)


def _by_row(rows: Tensor, gradients: Tensor) -> tuple[Tensor, Tensor]:
    """The distinct rows, and the sum for each. Empty slots use row 0, so it always counts, however they are dealt."""
    distinct, index = tf.unique(tf.pad(rows, [(1, 0)]))
    return distinct, tf.math.unsorted_segment_sum(gradients, index[1:], tf.size(distinct))


def _each_step(step: Callable[[Arrays], Tensors], chunk: Arrays) -> Tensors:
    outputs = [tf.float32] * (2 if "rate" in chunk else 1)
    return tf.map_fn(lambda arrays: step(dict(arrays)), chunk, fn_output_signature=outputs, parallel_iterations=1)


def _spec(name: str, array: np.ndarray, usual: bool) -> tf.TensorSpec:
    """The number of steps is always free. Rows, width and the stream's length are fixed only in the usual shape."""
    shape = [None, *array.shape[1:]]
    if not usual:
        shape[2:4] = [None] * len(shape[2:4])
    return tf.TensorSpec(shape, array.dtype, name)
