"""The entropy of the paths: that of a sentence's last tag, plus that of each tag given the one after it.

No term is negative, so nothing cancels, as it would in the log-partition less the expected score.
"""

from typing import Any

from keras import ops

from kerascrf.crf.compiling import loop
from kerascrf.crf.gradients import differentiable
from kerascrf.crf.indexing import blank_like, blank_table, column, following
from kerascrf.crf.marginals import Posterior
from kerascrf.crf.scan import Tensor, Tensors


def entropy(posterior: Posterior) -> Tensor:
    """[batch]"""
    lattice, log_marginals = posterior.lattice, posterior.log_marginals()
    doubts = ops.where(column(lattice.joined), _doubts((posterior.before(), lattice.transitions)), 0)
    surprises = ops.where(column(following(lattice.joined)), 0, -log_marginals)
    return ops.sum(ops.exp(log_marginals) * (doubts + surprises), (0, 2))


def _origin_entropies(scores: Tensors) -> tuple[Tensor, Any]:
    """[tokens, batch, labels]: the entropy of the tag before, given this one. The loop only bounds the memory."""
    alphas, transitions = scores

    def step(state: Tensors, inputs: Tensors) -> tuple[Tensors, Tensors]:
        origins = ops.log_softmax(column(inputs[0]) + transitions, 1)  # [batch, from, to]
        return state, [-ops.sum(ops.exp(origins) * origins, 1)]

    doubts = loop(step, [], [alphas], [blank_like(alphas)])[1][0]
    return doubts, (alphas, transitions, doubts)


def _origin_entropies_gradients(saved: Any, upstream: Tensor) -> Tensors:
    alphas, transitions, doubts = saved

    def step(state: Tensors, inputs: Tensors) -> tuple[Tensors, Tensors]:
        alpha, doubt, upstream = inputs
        origins = ops.log_softmax(column(alpha) + transitions, 1)
        flow = -ops.exp(origins) * (origins + ops.expand_dims(doubt, 1)) * ops.expand_dims(upstream, 1)
        return [state[0] + flow], [ops.sum(flow, 2)]

    (total,), (gradient,) = loop(step, [blank_table(alphas)], [alphas, doubts, upstream], [blank_like(alphas)])
    return gradient, ops.sum(total, 0)


_doubts = differentiable(_origin_entropies, _origin_entropies_gradients)
