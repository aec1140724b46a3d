"""What follows from the forward-backward algorithm: marginals, conditionals, the entropy and exact samples.

Up to a constant for each token, log P(label j at token t) = forward[t, j] + e[t, j] + backward[t, j], where `forward`
and `backward` are the messages of the two sweeps in `forward_algorithm.py`.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import keras
from keras import ops

from kerascrf.crf import forward_algorithm, forward_algorithm_products, forward_algorithm_scaled
from kerascrf.crf.compiling import compiled
from kerascrf.crf.entropy import predecessor_entropies
from kerascrf.crf.forward_algorithm import has_few_labels
from kerascrf.crf.forward_algorithm_scaled import ScaledSweeps, SweepPairs, unless_trusted
from kerascrf.crf.gradients import differentiable
from kerascrf.crf.indexing import column, flat_positions, following, max_last_axis, pick, previous, take
from kerascrf.crf.lattice import FORBIDDEN, LOWEST_ALLOWED, ChainScores, Lattice, SlotMap, build_lattice, to_finite
from kerascrf.crf.scan import Tensor, Tensors
from kerascrf.crf.viterbi import backtrack

TINY = 1e-20  # keeps the logarithm of a uniform draw finite
SMALLEST_DIVISOR = 1e-37  # about the smallest normal float32


class Posterior(NamedTuple):
    """A lattice with the log-space messages of both sweeps."""

    lattice: Lattice
    forward: Tensor  # [tokens, batch, labels]: messages from the tokens before
    backward: Tensor  # [tokens, batch, labels]: messages from the tokens after

    def log_marginals(self) -> Tensor:
        """Return log P(label) at each token, or `FORBIDDEN` in a row with no legal path: [tokens, batch, labels]."""
        return ops.where(column(self._has_path()), ops.log_softmax(self._unnormalised_marginals()), FORBIDDEN)

    def pair_marginals(self, slots: SlotMap) -> Tensor:
        """Return P(transition) into each token, or 0 where masked or a sentence starts: [batch, tokens, from, to].

        The result is large, so its factors move to the batch's layout and it need not.
        """
        marginals = ops.where(column(self.lattice.joined), ops.exp(self.log_marginals()), 0)
        alphas_before, marginals = slots.to_batch(self._alphas_before()), slots.to_batch(marginals)
        predecessors = ops.softmax(column(alphas_before) + self.lattice.transitions, 2)  # P(from | to)
        return predecessors * ops.expand_dims(marginals, 2)

    def conditionals(self, tags: Tensor) -> Tensor:
        """Return log P(tag | the tag before) along a path, or log P(tag) where a sentence starts: [tokens, batch]."""
        from_tag_before = take(self.lattice.transitions, previous(tags))  # [tokens, batch, labels]
        incoming = ops.where(column(self.lattice.joined), from_tag_before, self.forward)
        scores = incoming + self.lattice.emissions + self.backward
        legal = self._has_path() & ~(pick(scores, tags) < LOWEST_ALLOWED)
        return ops.where(legal, pick(ops.log_softmax(scores), tags), FORBIDDEN)

    def entropy(self) -> Tensor:
        """Return the entropy of the distribution over paths, in nats: [batch].

        By the chain rule it is that of a sentence's last tag, plus that of each other tag given the one after it. No
        term is negative, so nothing cancels, as it would in the log-partition less the expected score.
        """
        lattice, log_marginals = self.lattice, self.log_marginals()
        marginals = ops.exp(log_marginals)
        weights = ops.where(column(lattice.joined), marginals, 0)
        of_tag_before = predecessor_entropies(self._alphas_before(), lattice.transitions, weights)
        of_last_tag = ops.where(column(following(lattice.joined)), 0, -log_marginals)
        return ops.sum(weights * of_tag_before + marginals * of_last_tag, (0, 2))

    def _unnormalised_marginals(self) -> Tensor:
        return self.forward + self.lattice.emissions + self.backward

    def _has_path(self) -> Tensor:
        """Flag the rows that have a legal path: [batch]."""
        return ~ops.any(max_last_axis(self._unnormalised_marginals()) < LOWEST_ALLOWED, 0)

    def _alphas_before(self) -> Tensor:
        """Return the forward sweep's alphas at the token before: [tokens, batch, labels]."""
        return previous(forward_algorithm.to_alphas(self.lattice, self.forward))


def compute_posterior(lattice: Lattice, exact_tails: bool) -> Posterior:
    """Run the forward-backward algorithm, in log space for the rows on which the scaled form cannot be trusted.

    Args:
        lattice: the chain.
        exact_tails: make the logarithms of vanishing probabilities exact too, which is slower.
    """
    exact_messages = _table_messages if has_few_labels(lattice.transitions) else _product_messages
    compute_messages = exact_messages if exact_tails else _scaled_messages
    messages = compute_messages((lattice.emissions, lattice.transitions), lattice.joined)
    return Posterior(lattice, *ops.unstack(messages, 2))


@compiled
def confidences(
    scores: ChainScores, mask: Tensor, starts: Tensor | None, tags: Tensor, pairs: SweepPairs
) -> tuple[Tensor, Tensor]:
    """Compute the marginals and the conditionals of `LinearChain.confidences`, which documents the arguments.

    No gradient is needed, so the trusted rows can stay in probabilities. Their logarithms would cost more than their
    sweeps do.
    """
    lattice, slots = build_lattice(scores, mask, starts)
    tags = ops.clip(slots.to_lattice(tags), 0, ops.shape(lattice.transitions)[0] - 1)
    sweeps, _ = forward_algorithm_scaled.forward_backward(lattice, pairs)
    mirrored = lattice.mirrored()

    def all_trusted() -> tuple[Tensor, Tensor]:
        marginals = sweeps.marginals()
        return marginals, _scaled_conditionals(lattice, sweeps, marginals, tags)

    def some_in_log_space() -> tuple[Tensor, Tensor]:
        marginals, conditionals = all_trusted()
        exact = Posterior(lattice, *_log_space_sweeps(lattice, mirrored))
        marginals = ops.where(column(sweeps.trusted), marginals, ops.exp(exact.log_marginals()))
        return marginals, ops.where(sweeps.trusted, conditionals, ops.exp(exact.conditionals(tags)))

    marginals, conditionals = ops.cond(ops.all(sweeps.trusted), all_trusted, some_in_log_space)
    return slots.to_batch(marginals), slots.to_batch(conditionals)


def _scaled_conditionals(lattice: Lattice, sweeps: ScaledSweeps, marginals: Tensor, tags: Tensor) -> Tensor:
    """Compute P(tag | the tag before) by Bayes' rule, or P(tag) where a sentence starts: [tokens, batch]."""
    positions = flat_positions(marginals, tags)
    of_tag, alpha, message = (
        take(ops.reshape(x, (-1,)), positions) for x in (marginals, sweeps.alphas, sweeps.forward)
    )
    transition = take(ops.reshape(sweeps.transitions, (-1,)), lattice.transition_ids(tags))
    before_given_tag = previous(alpha) * transition / ops.maximum(message, SMALLEST_DIVISOR)
    tag_given_before = before_given_tag * of_tag / ops.maximum(previous(of_tag), SMALLEST_DIVISOR)
    return ops.where(lattice.joined, tag_given_before, of_tag)


def sample_paths(lattice: Lattice, count: int, seed: Any) -> Tensor:
    """Draw `count` independent paths for each row by forward filtering, backward sampling: [tokens, batch, count]."""
    tokens, batch, labels = ops.shape(lattice.emissions)
    uniform = keras.random.uniform((tokens, batch, count, labels), dtype="float32", seed=seed)
    return _sample_paths(lattice, uniform)


@compiled
def _sample_paths(lattice: Lattice, uniform: Tensor) -> Tensor:
    tokens, batch, count, labels = ops.shape(uniform)
    # The argmax of scores plus Gumbel noise is a draw from their softmax, so Viterbi's backtracking does the sampling.
    gumbel = ops.cast(-ops.log(-ops.log(uniform + TINY)), lattice.emissions.dtype)
    sweep = forward_algorithm.sweep if has_few_labels(lattice.transitions) else forward_algorithm_products.sweep
    prefix_scores = ops.expand_dims(sweep(lattice) + lattice.emissions, 2) + gumbel
    # Each draw becomes a row of its own.
    prefix_scores = ops.reshape(prefix_scores, (tokens, batch * count, labels))
    tags = backtrack(prefix_scores, lattice.transitions, ops.repeat(lattice.joined, count, 1))
    return ops.reshape(tags, (tokens, batch, count))


def _log_space_sweeps(lattice: Lattice, mirrored: Lattice) -> list[Tensor]:
    """Return the messages of the forward and of the backward sweep, computed in log space.

    The lattice is mirrored outside any condition. Inside one, a large table of transitions is not transposed into a
    constant, and OpenVINO's loops can read nothing else.
    """
    return [forward_algorithm.sweep(lattice), forward_algorithm.sweep(mirrored, reverse=True)]


def _exact_messages_forward(sweep: Callable[..., Tensor], scores: Tensors, joined: Tensor) -> tuple[Tensor, Any]:
    """Return the messages of the forward and the backward `sweep`, stacked: [2, tokens, batch, labels]."""
    emissions, transitions = scores
    lattice = Lattice(emissions, transitions, joined)
    messages = ops.stack([sweep(lattice), sweep(lattice.mirrored(), reverse=True)])
    return messages, (lattice, messages)


def _scaled_messages_forward(scores: Tensors, joined: Tensor) -> tuple[Tensor, Any]:
    """Return the same messages, from the scaled sweeps in each row where those are trusted."""
    emissions, transitions = scores
    lattice = Lattice(emissions, transitions, joined)
    sweeps, _ = forward_algorithm_scaled.forward_backward(lattice)
    scaled = to_finite(forward_algorithm_scaled.unscaled_log(ops.stack([sweeps.forward, sweeps.backward])))

    mirrored = lattice.mirrored()
    messages = unless_trusted(sweeps.trusted, scaled, lambda: ops.stack(_log_space_sweeps(lattice, mirrored)))
    return messages, (lattice, messages)


def _messages_backward(saved: Any, d_messages: Tensor) -> Tensors:
    lattice, messages = saved
    alphas = forward_algorithm.to_alphas(lattice, messages)  # of both sweeps
    d_emissions, d_transitions = forward_algorithm.sweep_gradients(lattice, alphas[0], d_messages[0])
    d_mirrored_emissions, d_mirrored_transitions = forward_algorithm.sweep_gradients(
        lattice.mirrored(), alphas[1], d_messages[1], reverse=True
    )
    return d_emissions + d_mirrored_emissions, d_transitions + ops.transpose(d_mirrored_transitions)


_table_messages = differentiable(partial(_exact_messages_forward, forward_algorithm.sweep), _messages_backward)
_product_messages = differentiable(
    partial(_exact_messages_forward, forward_algorithm_products.sweep), _messages_backward
)
_scaled_messages = differentiable(_scaled_messages_forward, _messages_backward)
