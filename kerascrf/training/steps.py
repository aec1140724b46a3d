"""The training step and the decoding step, as graphs that run a chunk of steps at a time.

`shard_pass.py` has the work on one shard of a step. For the chunks that ask for it, XLA compiles that work. The
rest share a plain graph, which takes any shape.

A name that begins with `d_` is the gradient of the loss with respect to the rest of that name.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import keras
import numpy as np
import tensorflow as tf

from kerascrf.crf.mode import TRAINING_STEP, use_mode
from kerascrf.crf.scan import Tensor, Tensors
from kerascrf.layers.tagger_model import TaggerModel
from kerascrf.settings import Settings
from kerascrf.text.encoded_corpus import Examples
from kerascrf.training.adam import Adam, Factor, flatten
from kerascrf.training.batches import Chunk
from kerascrf.training.inherited_weights import inherited_flags
from kerascrf.training.language_model import LanguageModel
from kerascrf.training.replicas import Replicas
from kerascrf.training.shard_pass import Arrays, ShardPass
from kerascrf.training.state import trained_weights

# The distinct rows of the embedding table that were used, the gradient of each, and the dense gradients and the loss,
# end to end in one vector.
Gradients = tuple[Tensor, Tensor, Tensor]

CHAIN_WEIGHTS = ("transitions", "start", "end")
CHAIN_RATE_FACTOR = 7.0  # transitions need larger steps than the network's weights


class Steps:
    """Trains a model on chunks, and decodes chunks with it. Make it in the scope of the replicas' strategy.

    Args:
        settings: resolved.
        model: the tagger.
        examples: the training examples, which show whether some labels are unknown and whether there is a teacher.
        replicas: the devices and workers that share each step.
        earlier: the model that it starts from.

    Attributes:
        weights: all that a step updates.
    """

    def __init__(
        self,
        settings: Settings,
        model: TaggerModel,
        examples: Examples,
        replicas: Replicas,
        earlier: TaggerModel | None = None,
    ) -> None:
        self.settings, self.model, self.replicas = settings, model, replicas
        language_model = _language_model(settings, model)
        self.weights = trained_weights(model, language_model)
        self._make_pass = partial(ShardPass, settings, model, language_model, examples, replicas.on_gpu)
        self._table = model.embedding.embeddings.value
        self.adam = _optimizer(settings, self.weights, model, earlier)
        self._graphs: dict[tuple[object, ...], Callable[[Arrays], Tensors]] = {}

    def can_train(self, model: TaggerModel) -> bool:
        """Tell whether the weights of a like network with another vocabulary fit into those that the steps train."""
        pairs = zip(trained_weights(model), trained_weights(self.model), strict=True)
        return all(theirs.shape[0] <= ours.shape[0] for theirs, ours in pairs)

    def train(self, chunk: Chunk, rates: np.ndarray, steps_done: int) -> tuple[np.ndarray, np.ndarray]:
        """Take the chunk's steps.

        Args:
            chunk: from `Feed.epoch`.
            rates: the learning rate of each step, [steps].
            steps_done: how many steps the run has taken before.

        Returns:
            Each step's loss, summed over its sentences, and its gradient's norm before clipping: [steps] each.
        """
        losses, norms = self._run(_with_rates(chunk, rates, steps_done), training=True, compiled=chunk.compiled)
        return losses.numpy(), norms.numpy()

    def decode(self, chunk: Chunk) -> tuple[np.ndarray, np.ndarray]:
        """Decode a chunk from `Feed.for_decoding`.

        Returns:
            The Viterbi state of each slot, int32 [steps, shards, rows, width], and the negative log-likelihood of each
            row's tags, [steps, shards, rows].
        """
        states, losses = self._run(chunk.arrays, training=False, compiled=chunk.compiled)
        return states.numpy(), losses.numpy()

    def trace(self, chunk: Chunk, training: bool) -> None:
        """Trace the graph that will train on such a chunk, or decode it, and run nothing."""
        arrays = _with_rates(chunk, np.zeros(len(chunk.tokens)), 0) if training else chunk.arrays
        self._graph(arrays, training, chunk.compiled)

    def _run(self, arrays: dict[str, np.ndarray], training: bool, compiled: bool) -> Tensors:
        return self._graph(arrays, training, compiled)({name: tf.constant(array) for name, array in arrays.items()})

    def _graph(self, arrays: dict[str, np.ndarray], training: bool, compiled: bool) -> Callable[[Arrays], Tensors]:
        specs = {name: _tensor_spec(name, array, compiled) for name, array in arrays.items()}
        key = training, compiled, *specs.values()
        if key not in self._graphs:
            self._graphs[key] = self._trace(specs, training, compiled)
        return self._graphs[key]

    def _trace(self, specs: dict[str, tf.TensorSpec], training: bool, compiled: bool) -> Callable[[Arrays], Tensors]:
        """Trace the loop over a chunk's steps. XLA compiles only the work on one shard."""
        shard_pass = self._make_pass(compiled)
        if training:
            step, dtypes = partial(self._train_step, shard_pass.gradients), [tf.float32, tf.float32]
        else:
            step, dtypes = partial(self._decode_step, shard_pass.viterbi), [tf.int32, tf.float32]

        @tf.function(autograph=False)
        def each_step(chunk: Arrays) -> Tensors:
            return tf.map_fn(step, chunk, fn_output_signature=dtypes, parallel_iterations=1)

        policy = "mixed_bfloat16" if training and self.settings.mixed_precision else "float32"
        with use_mode(TRAINING_STEP), _dtype_policy(self.model.recurrent_layers, policy):
            return each_step.get_concrete_function(specs)

    def _train_step(self, shard_gradients: Callable[[Arrays], Tensors], arrays: Arrays) -> Tensors:
        """Update the weights once. Give the summed loss and the gradient's norm."""
        arrays, replicas = dict(arrays), self.replicas
        rate, number = arrays.pop("rate"), arrays.pop("number")
        shards_per_replica = arrays["slots"].shape[0] // replicas.per_worker

        def replica_gradients() -> Gradients:
            local_id = tf.distribute.get_replica_context().replica_id_in_sync_group % replicas.per_worker
            first = local_id * shards_per_replica
            shards = [self._shard(arrays, first + index) for index in range(shards_per_replica)]
            d_embedded, dense_by_shard = zip(*map(shard_gradients, shards), strict=True)
            rows = flatten([shard["features"] for shard in shards])
            return *_sum_by_row(rows, tf.concat(d_embedded, 0)), tf.add_n(dense_by_shard)

        rows, d_rows, dense = self._sum_over_replicas(replica_gradients)
        d_dense, loss = dense[:-1], dense[-1]
        norm = tf.linalg.global_norm([d_rows, d_dense]) / self.settings.batch_size
        scale = tf.minimum(1.0, self.settings.clip_norm / norm) / self.settings.batch_size
        self.adam.apply(rows, d_rows, d_dense, scale, rate, number)
        return [loss, norm]

    def _sum_over_replicas(self, replica_gradients: Callable[[], Gradients]) -> Gradients:
        """Run every replica, and sum their gradients in two messages: one for the table's rows, one for the rest."""
        strategy = self.replicas.strategy
        if self.replicas.count == 1:
            return strategy.run(replica_gradients)

        def as_messages() -> tuple[Tensor, Tensor]:
            rows, d_rows, dense = replica_gradients()
            return tf.concat([tf.cast(rows, tf.float32)[:, None], d_rows], 1), dense  # exact below 2**24 rows

        sparse, dense = strategy.run(as_messages)
        sparse = self.replicas.gather(sparse)
        dense = strategy.reduce("SUM", dense, None)
        return *_sum_by_row(tf.cast(sparse[:, 0], tf.int32), sparse[:, 1:]), dense

    def _decode_step(self, shard_viterbi: Callable[[Arrays], Tensors], arrays: Arrays) -> Tensors:
        shards = [self._shard(arrays, index) for index in range(arrays["slots"].shape[0])]
        states, losses = zip(*map(shard_viterbi, shards), strict=True)
        return [tf.stack(states), tf.stack(losses)]

    def _shard(self, arrays: Arrays, index: Tensor) -> Arrays:
        """Take one shard of a step, and read its rows of the large tables, which thus stay out of XLA."""
        shard = {name: tf.gather(array, index) for name, array in arrays.items()}
        shard["embedded"] = tf.gather(self._table, shard["features"])
        if word_vectors := self.model.word_vectors:
            rows = tf.unstack(shard.pop("vector_rows"), len(word_vectors.tables), axis=2)
            shard["vectors"] = word_vectors.gather(rows)
        return shard


def _with_rates(chunk: Chunk, rates: np.ndarray, steps_done: int) -> dict[str, np.ndarray]:
    """Give a chunk's arrays, with each step's learning rate and its number in the run."""
    numbers = steps_done + 1 + np.arange(len(rates))
    return chunk.arrays | {"rate": rates.astype(np.float32), "number": numbers.astype(np.float32)}


def _language_model(settings: Settings, model: TaggerModel) -> LanguageModel | None:
    """Make the auxiliary language model, if the settings give it a weight."""
    if not settings.language_model:
        return None
    assert settings.units and model.word_vectors
    return LanguageModel(2 if settings.bidirectional else 1, settings.units, model.word_vectors.dim)


def _optimizer(
    settings: Settings, weights: Sequence[keras.Variable], model: TaggerModel, earlier: TaggerModel | None
) -> Adam:
    """Make Adam, with each weight's own share of the learning rate and of the weight decay."""
    table, *dense = weights
    row_factors: np.ndarray | None = None
    shares: Sequence[Factor] = [1.0] * len(dense)
    if earlier and settings.inherited_rate not in (None, 1):
        flags = inherited_flags(weights, model, earlier)
        row_factors, *shares = (np.where(each, settings.inherited_rate, 1.0).astype(np.float32) for each in flags)

    rate_factors, decays = [], []
    for weight, share in zip(dense, shares, strict=True):
        is_of_chain = weight.name in CHAIN_WEIGHTS
        rate_factors.append(share * (CHAIN_RATE_FACTOR if is_of_chain else 1.0))
        decays.append(share * (0.0 if is_of_chain else settings.weight_decay))
    return Adam(table.value, [weight.value for weight in dense], rate_factors, decays, row_factors)


@contextmanager
def _dtype_policy(recurrent_layers: Sequence[keras.Layer], policy: str) -> Iterator[None]:
    """Give the recurrent layers a dtype policy for the time of the block, so that it never reaches a saved model."""
    layers = list(recurrent_layers)
    for wrapper in recurrent_layers:
        for name in ("forward_layer", "backward_layer", "layer"):
            if wrapped := getattr(wrapper, name, None):
                layers += [wrapped, wrapped.cell]
    try:
        for layer in layers:
            layer.dtype_policy = policy
        yield
    finally:
        for layer in layers:
            layer.dtype_policy = "float32"


def _sum_by_row(rows: Tensor, gradients: Tensor) -> tuple[Tensor, Tensor]:
    """Sum the gradients of equal rows. Give the distinct rows and their sums.

    Empty slots use row 0, so it is always listed: an update must not depend on how the slots were dealt.
    """
    distinct, indices = tf.unique(tf.pad(rows, [(1, 0)]))
    return distinct, tf.math.unsorted_segment_sum(gradients, indices[1:], tf.size(distinct))


def _tensor_spec(name: str, array: np.ndarray, compiled: bool) -> tf.TensorSpec:
    """Describe a chunk's array. The number of steps is free, and unless compiled so are rows, width and characters."""
    shape = [None, *array.shape[1:]]
    if not compiled:
        shape[2:4] = [None] * len(shape[2:4])
    return tf.TensorSpec(shape, array.dtype, name)
