"""What follows from the forward-backward algorithm: marginals, conditionals, the entropy and exact samples.

Up to a constant for each token, log P(label j at token t) = forward[t, j] + e[t, j] + backward[t, j], where `forward`
and `backward` are the messages of the two sweeps in `forward_algorithm.py`.
"""

from typing import Any, NamedTuple

import keras
from keras import ops

from kerascrf.crf import forward_algorithm, forward_algorithm_scaled
from kerascrf.crf.compiling import compiled, compiled_scan
from kerascrf.crf.gradients import differentiable
from kerascrf.crf.indexing import (
    column,
    following,
    max_last_axis,
    pick,
    previous,
    take,
    zeros_for_pairs,
    zeros_for_step,
)
from kerascrf.crf.lattice import FORBIDDEN, LOWEST_ALLOWED, Lattice, to_finite
from kerascrf.crf.scan import Tensor, Tensors
from kerascrf.crf.viterbi import backtrack

TINY = 1e-20  # keeps the logarithm of a uniform draw finite


class Posterior(NamedTuple):
    """A lattice with the log-space messages of both sweeps."""

    lattice: Lattice
    forward: Tensor  # [tokens, batch, labels]: messages from the tokens before
    backward: Tensor  # [tokens, batch, labels]: messages from the tokens after

    def log_marginals(self) -> Tensor:
        """Return log P(label) at each token, or `FORBIDDEN` in a row with no legal path: [tokens, batch, labels]."""
        return ops.where(column(self._has_path()), ops.log_softmax(self._unnormalised_marginals()), FORBIDDEN)

    def pair_marginals(self) -> Tensor:
        """Return P(transition) into each token, or 0 where a sentence starts: [tokens, batch, from, to]."""
        predecessors = ops.softmax(column(self._alphas_before()) + self.lattice.transitions, 2)  # P(from | to)
        marginals = ops.where(column(self.lattice.joined), ops.exp(self.log_marginals()), 0)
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
        of_tag_before = _predecessor_entropies((self._alphas_before(), lattice.transitions))
        of_tag_before = ops.where(column(lattice.joined), of_tag_before, 0)
        of_last_tag = ops.where(column(following(lattice.joined)), 0, -log_marginals)
        return ops.sum(ops.exp(log_marginals) * (of_tag_before + of_last_tag), (0, 2))

    def _unnormalised_marginals(self) -> Tensor:
        return self.forward + self.lattice.emissions + self.backward

    def _has_path(self) -> Tensor:
        """Flag the rows that have a legal path: [batch]."""
        return ~ops.any(max_last_axis(self._unnormalised_marginals()) < LOWEST_ALLOWED, 0)

    def _alphas_before(self) -> Tensor:
        """Return the forward sweep's alphas at the token before: [tokens, batch, labels]."""
        return previous(forward_algorithm.to_alphas(self.lattice, self.forward))


def compute_posterior(lattice: Lattice, log_space: bool) -> Posterior:
    """Run the forward-backward algorithm.

    Args:
        lattice: the chain.
        log_space: sweep every row in log space. That is slower, and exact for the logarithms of vanishing
            probabilities too. Otherwise only the rows on which the scaled form cannot be trusted are.
    """
    compute_messages = _log_space_messages if log_space else _scaled_messages
    messages = compute_messages((lattice.emissions, lattice.transitions), lattice.joined)
    return Posterior(lattice, *ops.unstack(messages, 2))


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
    prefix_scores = ops.expand_dims(forward_algorithm.sweep(lattice) + lattice.emissions, 2) + gumbel
    # Each draw becomes a row of its own.
    prefix_scores = ops.reshape(prefix_scores, (tokens, batch * count, labels))
    tags = backtrack(prefix_scores, lattice.transitions, ops.repeat(lattice.joined, count, 1))
    return ops.reshape(tags, (tokens, batch, count))


def _log_space_messages_forward(scores: Tensors, joined: Tensor) -> tuple[Tensor, Any]:
    """Return the messages of the forward and the backward sweep, stacked: [2, tokens, batch, labels]."""
    emissions, transitions = scores
    lattice = Lattice(emissions, transitions, joined)
    forward = forward_algorithm.sweep(lattice)
    backward = forward_algorithm.sweep(lattice.mirrored(), reverse=True)
    messages = ops.stack([forward, backward])
    return messages, (lattice, messages)


def _scaled_messages_forward(scores: Tensors, joined: Tensor) -> tuple[Tensor, Any]:
    """Return the same messages, from the scaled sweeps in each row where those are trusted."""
    emissions, transitions = scores
    lattice = Lattice(emissions, transitions, joined)
    sweeps, _ = forward_algorithm_scaled.forward_backward(lattice)
    scaled = to_finite(forward_algorithm_scaled.unscaled_log(ops.stack([sweeps.forward, sweeps.backward])))

    def some_in_log_space() -> Tensor:
        exact, _ = _log_space_messages_forward(scores, joined)
        return ops.where(column(sweeps.trusted), scaled, exact)

    messages = ops.cond(ops.all(sweeps.trusted), lambda: scaled, some_in_log_space)
    return messages, (lattice, messages)


def _messages_backward(saved: Any, d_messages: Tensor) -> Tensors:
    lattice, messages = saved
    alphas = forward_algorithm.to_alphas(lattice, messages)  # of both sweeps
    d_emissions, d_transitions = forward_algorithm.sweep_gradients(lattice, alphas[0], d_messages[0])
    d_mirrored_emissions, d_mirrored_transitions = forward_algorithm.sweep_gradients(
        lattice.mirrored(), alphas[1], d_messages[1], reverse=True
    )
    return d_emissions + d_mirrored_emissions, d_transitions + ops.transpose(d_mirrored_transitions)


def _predecessor_entropies_forward(scores: Tensors) -> tuple[Tensor, Any]:
    """Return the entropy of the tag before, given each label: [tokens, batch, labels].

    The tokens are independent here. The loop only keeps memory to one [batch, labels, labels] table at a time.
    """
    alphas_before, transitions = scores

    def step(state: Tensors, inputs: Tensors) -> tuple[Tensors, Tensors]:
        (alpha,) = inputs
        log_probs = ops.log_softmax(column(alpha) + transitions, 1)  # log P(from | to): [batch, from, to]
        return state, [-ops.sum(ops.exp(log_probs) * log_probs, 1)]

    _, (entropies,) = compiled_scan(step, [], [alphas_before], [zeros_for_step(alphas_before)])
    return entropies, (alphas_before, transitions, entropies)


def _predecessor_entropies_backward(saved: Any, d_entropies: Tensor) -> Tensors:
    alphas_before, transitions, entropies = saved

    def step(state: Tensors, inputs: Tensors) -> tuple[Tensors, Tensors]:
        (d_transitions,) = state  # [batch, from, to]
        alpha, entropy, d_entropy = inputs
        log_probs = ops.log_softmax(column(alpha) + transitions, 1)
        # The derivative of a softmax's entropy H at a logit is -p * (log p + H).
        derivative = -ops.exp(log_probs) * (log_probs + ops.expand_dims(entropy, 1))
        d_pair_scores = derivative * ops.expand_dims(d_entropy, 1)
        return [d_transitions + d_pair_scores], [ops.sum(d_pair_scores, 2)]

    state, inputs = [zeros_for_pairs(alphas_before)], [alphas_before, entropies, d_entropies]
    (d_transitions,), (d_alphas,) = compiled_scan(step, state, inputs, [zeros_for_step(alphas_before)])
    return d_alphas, ops.sum(d_transitions, 0)


_log_space_messages = differentiable(_log_space_messages_forward, _messages_backward)
_scaled_messages = differentiable(_scaled_messages_forward, _messages_backward)
_predecessor_entropies = differentiable(_predecessor_entropies_forward, _predecessor_entropies_backward)
