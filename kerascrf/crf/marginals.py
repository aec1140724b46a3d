"""What follows from both sweeps: the probabilities of labels, of pairs, and of one label after another."""

from typing import Any, NamedTuple

from keras import ops

from kerascrf.crf import forward_log, forward_scaled
from kerascrf.crf.forward_log import alphas, normalised
from kerascrf.crf.gradients import differentiable
from kerascrf.crf.indexing import column, peak, pick, previous, take
from kerascrf.crf.lattice import FORBIDDEN, POSSIBLE, Lattice, finite
from kerascrf.crf.scan import Tensor, Tensors


class Posterior(NamedTuple):
    lattice: Lattice
    forward: Tensor  # [tokens, batch, labels]: messages from the tokens before
    backward: Tensor  # [tokens, batch, labels]: messages from the tokens after

    def possible(self) -> Tensor:
        """[batch]: the row has a legal path."""
        return ~ops.any(peak(self._joint()) < POSSIBLE, 0)

    def log_marginals(self) -> Tensor:
        """[tokens, batch, labels]"""
        return ops.where(column(self.possible()), normalised(self._joint()), FORBIDDEN)

    def before(self) -> Tensor:
        """[tokens, batch, labels]: the forward sweep's alphas at the token before."""
        return previous(alphas(self.lattice, self.forward))

    def pair_marginals(self) -> Tensor:
        """[tokens, batch, from, to] of the transition into each token; 0 where a sentence starts."""
        origins = ops.softmax(column(self.before()) + self.lattice.transitions, 2)
        arrivals = ops.where(column(self.lattice.joined), ops.exp(self.log_marginals()), 0)
        return origins * ops.expand_dims(arrivals, 2)

    def conditionals(self, tags: Tensor) -> Tensor:
        """[tokens, batch]: log P(tag | the tag before), and log P(tag) where a sentence starts."""
        arrivals = ops.where(column(self.lattice.joined), take(self.lattice.transitions, previous(tags)), self.forward)
        scores = arrivals + self.lattice.emissions + self.backward
        legal = self.possible() & ~(pick(scores, tags) < POSSIBLE)
        return ops.where(legal, pick(normalised(scores), tags), FORBIDDEN)

    def _joint(self) -> Tensor:
        return self.forward + self.lattice.emissions + self.backward


def posterior(lattice: Lattice, tails: bool) -> Posterior:
    """Both sweeps. With `tails`, even the logarithms of vanishing probabilities are exact, at the log-space price."""
    messages = (_exact if tails else _fast)((lattice.emissions, lattice.transitions), lattice.joined)
    return Posterior(lattice, *ops.unstack(messages, 2))


def _in_log_space(scores: Tensors, joined: Tensor) -> tuple[Tensor, Any]:
    lattice = Lattice(scores[0], scores[1], joined)
    messages = ops.stack([forward_log.sweep(lattice), forward_log.sweep(lattice.mirrored(), reverse=True)])
    return messages, (lattice, messages)


def _scaled_if_trusted(scores: Tensors, joined: Tensor) -> tuple[Tensor, Any]:
    lattice = Lattice(scores[0], scores[1], joined)
    found, _ = forward_scaled.sweeps(lattice)
    scaled = finite(forward_scaled.logarithm(ops.stack([found.forward, found.backward])))
    messages = ops.cond(
        ops.all(found.trusted),
        lambda: scaled,
        lambda: ops.where(column(found.trusted), scaled, _in_log_space(scores, joined)[0]),
    )
    return messages, (lattice, messages)


def _gradients(saved: Any, upstream: Tensor) -> Tensors:
    lattice, messages = saved
    both = alphas(lattice, messages)
    emissions, transitions = forward_log.sweep_gradients(lattice, both[0], upstream[0])
    more, mirrored = forward_log.sweep_gradients(lattice.mirrored(), both[1], upstream[1], reverse=True)
    return emissions + more, transitions + ops.transpose(mirrored)


_exact = differentiable(_in_log_space, _gradients)
_fast = differentiable(_scaled_if_trusted, _gradients)
