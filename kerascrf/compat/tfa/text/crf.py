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
    """Compute the log-probability of each row's tags.

    Args:
        inputs: [batch, tokens, labels], the emissions.
        tag_indices: [batch, tokens], ids of labels.
        sequence_lengths: [batch].
        transition_params: [labels, labels]. If None, a new variable is made.

    Returns:
        The log-probabilities, [batch], and the transitions.
    """
    inputs = ops.convert_to_tensor(inputs)
    if transition_params is None:
        transition_params = keras.Variable("glorot_uniform", (inputs.shape[-1],) * 2, name="transitions").value
    if not ops.is_tensor(transition_params) or transition_params.dtype != inputs.dtype:
        transition_params = _cast_like(inputs, transition_params)
    chain = _chain(inputs, transition_params, sequence_lengths)
    return _cast_like(inputs, chain.log_prob(_trim_tags(tag_indices, chain))), transition_params


def crf_log_norm(inputs: Tensor, sequence_lengths: Tensor, transition_params: Tensor) -> Tensor:
    """Compute each row's log-partition.

    Args:
        inputs: [batch, tokens, labels], the emissions.
        sequence_lengths: [batch].
        transition_params: [labels, labels].

    Returns:
        The log-partitions, [batch].
    """
    return _cast_like(inputs, _chain(inputs, transition_params, sequence_lengths).log_partition())


def crf_sequence_score(
    inputs: Tensor, tag_indices: Tensor, sequence_lengths: Tensor, transition_params: Tensor
) -> Tensor:
    """Sum the emissions and transitions along each row's tags, without normalising.

    Args:
        inputs: [batch, tokens, labels], the emissions.
        tag_indices: [batch, tokens], ids of labels.
        sequence_lengths: [batch].
        transition_params: [labels, labels].

    Returns:
        The scores, [batch].
    """
    chain = _chain(inputs, transition_params, sequence_lengths)
    return _cast_like(inputs, chain.score(_trim_tags(tag_indices, chain)))


def crf_unary_score(tag_indices: Tensor, sequence_lengths: Tensor, inputs: Tensor) -> Tensor:
    """Sum the emissions along each row's tags.

    Args:
        tag_indices: [batch, tokens], ids of labels.
        sequence_lengths: [batch].
        inputs: [batch, tokens, labels], the emissions.

    Returns:
        The scores, [batch].
    """
    labels = ops.shape(ops.convert_to_tensor(inputs))[-1]
    return crf_sequence_score(inputs, tag_indices, sequence_lengths, ops.zeros((labels, labels)))


def crf_binary_score(tag_indices: Tensor, sequence_lengths: Tensor, transition_params: Tensor) -> Tensor:
    """Sum the transitions along each row's tags.

    Args:
        tag_indices: [batch, tokens], ids of labels.
        sequence_lengths: [batch].
        transition_params: [labels, labels].

    Returns:
        The scores, [batch].
    """
    tags, transitions = ops.convert_to_tensor(tag_indices), ops.convert_to_tensor(transition_params)
    no_emissions = _cast_like(transitions, ops.zeros((*ops.shape(tags)[:2], ops.shape(transitions)[0])))
    return crf_sequence_score(no_emissions, tags, sequence_lengths, transitions)


def crf_filtered_inputs(inputs: Tensor, tag_bitmap: Tensor) -> Tensor:
    """Set the emissions of the labels that are not allowed to minus infinity.

    Args:
        inputs: [batch, tokens, labels], the emissions.
        tag_bitmap: bool [batch, tokens, labels], true where a label is allowed.

    Returns:
        The emissions, [batch, tokens, labels].
    """
    return ops.where(ops.cast(tag_bitmap, "bool"), ops.convert_to_tensor(inputs), float("-inf"))


def crf_multitag_sequence_score(
    inputs: Tensor, tag_bitmap: Tensor, sequence_lengths: Tensor, transition_params: Tensor
) -> Tensor:
    """Compute the log-partition of the allowed paths.

    Args:
        inputs: [batch, tokens, labels], the emissions.
        tag_bitmap: bool [batch, tokens, labels], true where a label is allowed.
        sequence_lengths: [batch]. They are ignored in a batch one token wide, as in the original.
        transition_params: [labels, labels].

    Returns:
        The log-partitions, [batch].
    """
    kept = crf_filtered_inputs(inputs, tag_bitmap)
    lengths = ops.where(ops.equal(ops.shape(kept)[1], 1), 1, ops.cast(sequence_lengths, "int32"))
    return crf_log_norm(kept, lengths, transition_params)


def crf_forward(inputs: Tensor, state: Tensor, transition_params: Tensor, sequence_lengths: Tensor) -> Tensor:
    """Run the forward algorithm in log space.

    Args:
        inputs: [batch, tokens - 1, labels], the emissions from the second token on.
        state: [batch, labels], the emissions of the first token.
        transition_params: [labels, labels].
        sequence_lengths: [batch], counting the first token.

    Returns:
        The alphas at each row's last token, [batch, labels].
    """
    emissions = ops.concatenate([ops.expand_dims(state, 1), inputs], 1)
    lengths = _at_least_one(sequence_lengths)
    chain = _chain(emissions, transition_params, lengths)
    # At the last token, alpha is the marginal times the partition.
    log_marginals = ops.transpose(chain.log_marginals(), (0, 2, 1))  # [batch, labels, tokens]
    last = pick(log_marginals, ops.expand_dims(lengths - 1, 1))
    return _cast_like(inputs, last + ops.expand_dims(chain.log_partition(), 1))


def crf_decode(potentials: Tensor, transition_params: Tensor, sequence_length: Tensor) -> tuple[Tensor, Tensor]:
    """Find each row's best path with the Viterbi algorithm.

    Args:
        potentials: [batch, tokens, labels], the emissions.
        transition_params: [labels, labels].
        sequence_length: [batch]. A row of length 0 is decoded as its first token.

    Returns:
        The tags, int32 [batch, tokens], and their scores, [batch].
    """
    chain = _chain(potentials, transition_params, _at_least_one(sequence_length))
    tags = ops.maximum(chain.decode(), 0)  # with no legal path, these are 0 and their score is minus infinity
    return tags, _cast_like(potentials, chain.score(tags))


def crf_constrained_decode(
    potentials: Tensor, tag_bitmap: Tensor, transition_params: Tensor, sequence_length: Tensor
) -> tuple[Tensor, Tensor]:
    """Find the best of each row's allowed paths.

    Args:
        potentials: [batch, tokens, labels], the emissions.
        tag_bitmap: bool [batch, tokens, labels], true where a label is allowed.
        transition_params: [labels, labels].
        sequence_length: [batch].

    Returns:
        The tags, int32 [batch, tokens], and their scores, [batch].
    """
    return crf_decode(crf_filtered_inputs(potentials, tag_bitmap), transition_params, sequence_length)


def viterbi_decode(score: Tensor, transition_params: Tensor) -> tuple[list[int], np.floating[Any]]:
    """Find the best path of one sentence, outside any graph.

    Args:
        score: [tokens, labels], the emissions.
        transition_params: [labels, labels].

    Returns:
        The tags as a list, and their score as a NumPy number.
    """
    sentence = score if isinstance(score, np.ndarray) else ops.convert_to_numpy(score)
    tags, best = map(ops.convert_to_numpy, crf_decode(sentence[None], transition_params, [len(sentence)]))
    return tags[0].tolist(), best.astype(sentence.dtype)[0]


def _chain(emissions: Tensor, transitions: Tensor, lengths: Tensor) -> LinearChain:
    emissions, lengths = ops.convert_to_tensor(emissions), ops.cast(lengths, "int32")
    ranked = checks.check_rank("inputs", emissions, *checks.AXES)
    lengths = checks.check_shape("sequence_lengths", lengths, ranked, "batch")
    mask = ops.arange(ops.shape(emissions)[1], dtype="int32") < ops.expand_dims(lengths, 1)
    return LinearChain(emissions, transitions, mask)


def _trim_tags(tags: Tensor, chain: LinearChain) -> Tensor:
    """Drop the padding by which the tags are wider than the emissions."""
    tags = checks.check_rank("tags", ops.convert_to_tensor(tags), "batch", "tokens")
    return tags[:, : ops.shape(chain.emissions)[1]]


def _at_least_one(lengths: Tensor) -> Tensor:
    return ops.maximum(ops.cast(lengths, "int32"), 1)


def _cast_like(scores: Tensor, result: Tensor) -> Tensor:
    """Cast the result to the dtype of the scores."""
    return ops.cast(result, ops.convert_to_tensor(scores).dtype)
