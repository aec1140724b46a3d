"""The scoring and decoding functions, with the original's argument names. Results have the dtype of the scores."""

from typing import Any

import keras
import numpy as np
from keras import ops

from kerascrf.crf import LinearChain, checks
from kerascrf.crf.indexing import pick
from kerascrf.crf.scan import Tensor


def crf_log_likelihood(
    inputs: Tensor, tag_indices: Tensor, sequence_lengths: Tensor, transition_params: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Each row's log-probability, and the transitions, which are a new variable if none are given."""
    inputs = ops.convert_to_tensor(inputs)
    if transition_params is None:
        transition_params = keras.Variable("glorot_uniform", (inputs.shape[-1],) * 2, name="transitions").value
    if not ops.is_tensor(transition_params) or transition_params.dtype != inputs.dtype:
        transition_params = _like(inputs, transition_params)
    chain = _chain(inputs, transition_params, sequence_lengths)
    return _like(inputs, chain.log_prob(_trimmed(tag_indices, chain))), transition_params


def crf_log_norm(inputs: Tensor, sequence_lengths: Tensor, transition_params: Tensor) -> Tensor:
    """Each row's log-partition."""
    return _like(inputs, _chain(inputs, transition_params, sequence_lengths).log_partition())


def crf_sequence_score(
    inputs: Tensor, tag_indices: Tensor, sequence_lengths: Tensor, transition_params: Tensor
) -> Tensor:
    """The score of each row's path, not normalised."""
    chain = _chain(inputs, transition_params, sequence_lengths)
    return _like(inputs, chain.score(_trimmed(tag_indices, chain)))


def crf_unary_score(tag_indices: Tensor, sequence_lengths: Tensor, inputs: Tensor) -> Tensor:
    """The emissions' part of that score."""
    labels = ops.shape(ops.convert_to_tensor(inputs))[-1]
    return crf_sequence_score(inputs, tag_indices, sequence_lengths, ops.zeros((labels, labels)))


def crf_binary_score(tag_indices: Tensor, sequence_lengths: Tensor, transition_params: Tensor) -> Tensor:
    """The transitions' part of that score."""
    tags, transitions = ops.convert_to_tensor(tag_indices), ops.convert_to_tensor(transition_params)
    nothing = _like(transitions, ops.zeros((*ops.shape(tags)[:2], ops.shape(transitions)[0])))
    return crf_sequence_score(nothing, tags, sequence_lengths, transitions)


def crf_filtered_inputs(inputs: Tensor, tag_bitmap: Tensor) -> Tensor:
    """The emissions, with minus infinity for the labels that `tag_bitmap` rules out."""
    return ops.where(ops.cast(tag_bitmap, "bool"), ops.convert_to_tensor(inputs), float("-inf"))


def crf_multitag_sequence_score(
    inputs: Tensor, tag_bitmap: Tensor, sequence_lengths: Tensor, transition_params: Tensor
) -> Tensor:
    """The log-partition of the paths that `tag_bitmap` allows. In a batch one token wide, lengths are ignored."""
    kept = crf_filtered_inputs(inputs, tag_bitmap)
    lengths = ops.where(ops.equal(ops.shape(kept)[1], 1), 1, ops.cast(sequence_lengths, "int32"))
    return crf_log_norm(kept, lengths, transition_params)


def crf_forward(inputs: Tensor, state: Tensor, transition_params: Tensor, sequence_lengths: Tensor) -> Tensor:
    """The forward algorithm's log-weights [batch, labels] at each row's last token. `state` is the first token."""
    emissions = ops.concatenate([ops.expand_dims(state, 1), inputs], 1)
    lengths = _at_least_one(sequence_lengths)
    chain = _chain(emissions, transition_params, lengths)
    last = pick(ops.transpose(chain.log_marginals(), (0, 2, 1)), ops.expand_dims(lengths - 1, 1))
    return _like(inputs, last + ops.expand_dims(chain.log_partition(), 1))


def crf_decode(potentials: Tensor, transition_params: Tensor, sequence_length: Tensor) -> tuple[Tensor, Tensor]:
    """The best tags, as int32, and their scores. A row of length 0 is decoded as its first token."""
    chain = _chain(potentials, transition_params, _at_least_one(sequence_length))
    tags = ops.maximum(chain.decode(), 0)  # with no legal path, these are 0 and their score is minus infinity
    return tags, _like(potentials, chain.score(tags))


def crf_constrained_decode(
    potentials: Tensor, tag_bitmap: Tensor, transition_params: Tensor, sequence_length: Tensor
) -> tuple[Tensor, Tensor]:
    """`crf_decode` over the paths that `tag_bitmap` allows."""
    return crf_decode(crf_filtered_inputs(potentials, tag_bitmap), transition_params, sequence_length)


def viterbi_decode(score: Tensor, transition_params: Tensor) -> tuple[list[int], np.floating[Any]]:
    """The best tags and their score for one sentence, [tokens, labels], as a list and a NumPy number."""
    sentence = score if isinstance(score, np.ndarray) else ops.convert_to_numpy(score)
    tags, best = map(ops.convert_to_numpy, crf_decode(sentence[None], transition_params, [len(sentence)]))
    return tags[0].tolist(), best.astype(sentence.dtype)[0]


def _chain(emissions: Tensor, transitions: Tensor, lengths: Tensor) -> LinearChain:
    emissions, lengths = ops.convert_to_tensor(emissions), ops.cast(lengths, "int32")
    lengths = checks.shape("sequence_lengths", lengths, checks.rank("inputs", emissions, *checks.AXES), "batch")
    mask = ops.arange(ops.shape(emissions)[1], dtype="int32") < ops.expand_dims(lengths, 1)
    return LinearChain(emissions, transitions, mask)


def _trimmed(tags: Tensor, chain: LinearChain) -> Tensor:
    """Drop the padding by which the tags are wider than the emissions."""
    tags = checks.rank("tags", ops.convert_to_tensor(tags), "batch", "tokens")
    return tags[:, : ops.shape(chain.emissions)[1]]


def _at_least_one(lengths: Tensor) -> Tensor:
    return ops.maximum(ops.cast(lengths, "int32"), 1)


def _like(scores: Tensor, result: Tensor) -> Tensor:
    return ops.cast(result, ops.convert_to_tensor(scores).dtype)
