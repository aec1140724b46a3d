"""The distribution over paths that a linear-chain CRF defines."""

from typing import Any

import keras
import numpy as np
from keras import ops

from kerascrf.crf import checks, likelihood, viterbi
from kerascrf.crf.arrivals import find_routes
from kerascrf.crf.compiling import without_autograph
from kerascrf.crf.entropy import entropy
from kerascrf.crf.indexing import TENSORFLOW, column
from kerascrf.crf.k_best import best_paths
from kerascrf.crf.lattice import FORBIDDEN, POSSIBLE, Lattice, Layout, Scores, arrange, infinite
from kerascrf.crf.marginals import Posterior, posterior
from kerascrf.crf.mode import current_mode
from kerascrf.crf.sampling import draw_paths
from kerascrf.crf.scan import Tensor


@without_autograph
class LinearChain:
    """The probability of a path is proportional to the exponential of its score.

    Args:
        emissions: [batch, tokens, labels], the score of each label at each token.
        transitions: [labels, labels], the score of label i followed by label j.
        mask: bool [batch, tokens]. A masked position is skipped wherever it stands, and may hold anything.
        start: [labels], the score of a sentence's first label.
        end: [labels], the score of its last.
        starts: bool [batch, tokens], where a sentence starts, for rows that hold several. A row's path is then
            those of its sentences end to end.
        legal: a NumPy bool [labels, labels], false only where `transitions` forbids. `decode` then skips those pairs.

    A score of minus infinity forbids. Results are float32, or on TensorFlow float64 if the emissions are.

    >>> chain = LinearChain([[[2.0, 0.0], [0.0, 1.0]]], [[0.0, float("-inf")], [0.0, 0.0]])
    >>> ops.convert_to_numpy(chain.decode()).tolist()
    [[0, 0]]
    >>> round(float(ops.exp(chain.log_prob([[0, 0]]))[0]), 3)
    0.665
    """

    def __init__(
        self,
        emissions: Tensor,
        transitions: Tensor,
        mask: Tensor | None = None,
        start: Tensor | None = None,
        end: Tensor | None = None,
        *,
        starts: Tensor | None = None,
        legal: np.ndarray | None = None,
    ) -> None:
        self.emissions = checks.rank("emissions", _shaped(emissions), *checks.AXES)
        self.transitions = self._checked("transitions", transitions, "labels", "labels")
        self.start, self.end = self._checked("start", start, "labels"), self._checked("end", end, "labels")
        self.mask = self._checked("mask", mask, "batch", "tokens")
        self.starts = self._checked("starts", starts, "batch", "tokens")
        self.legal = legal
        self._shared: tuple[Posterior, Layout] | None = None

    def log_prob(self, tags: Tensor) -> Tensor:
        """[batch]: the log-probability of `tags` [batch, tokens]. A forbidden path gets -inf, and no gradient."""
        scores, mask, starts = self._tensors()
        return likelihood.log_prob(scores, mask, starts, checks.tags(tags, scores.emissions, mask))

    def log_partition(self) -> Tensor:
        """[batch]: the log of the paths' total weight; 0 for an empty row, and -inf for one with no legal path."""
        return likelihood.log_partition(*self._tensors())

    def score(self, tags: Tensor) -> Tensor:
        """[batch]: the sum of the scores along a path, not normalised."""
        lattice, layout = arrange(*self._tensors())
        return infinite(ops.sum(lattice.follow(layout, checks.tags(tags, self.emissions, layout.mask))[1], 0))

    def partial_log_prob(self, allowed: Tensor) -> Tensor:
        """[batch]: the log-probability that every tag is one that bool [batch, tokens, labels] allows."""
        return likelihood.partial_log_prob(*self._tensors(), self._flags("allowed", allowed, *checks.AXES))

    def span_log_prob(self, tags: Tensor, span: Tensor) -> Tensor:
        """[batch]: the log-probability that the tokens which bool [batch, tokens] marks bear these tags."""
        scores, mask, _ = self._tensors()
        span = self._flags("span", span, "batch", "tokens")
        tags = checks.tags(tags, scores.emissions, mask & span)
        labels = ops.arange(ops.shape(scores.emissions)[2], dtype="int32")
        return self.partial_log_prob(~column(span) | ops.equal(column(tags), labels))

    def restrict(self, allowed: Tensor) -> "LinearChain":
        """The chain over the paths that bool [batch, tokens, labels] allows."""
        allowed = self._flags("allowed", allowed, *checks.AXES)
        emissions = ops.where(allowed, ops.convert_to_tensor(self.emissions), float("-inf"))
        ends = self.start, self.end
        return LinearChain(emissions, self.transitions, self.mask, *ends, starts=self.starts, legal=self.legal)

    def decode(self) -> Tensor:
        """int32 [batch, tokens]: the best path, 0 where masked. A row with no legal path gets -1."""
        scores, mask, starts = self._tensors()
        if bonus := current_mode().tie_breaker:
            emissions = scores.emissions
            scores = scores._replace(emissions=emissions + ops.cast(bonus(tuple(emissions.shape)), emissions.dtype))
        return viterbi.decode(Scores(*map(ops.stop_gradient, scores)), mask, starts, find_routes(self.legal))

    def top_k(self, k: int) -> tuple[Tensor, Tensor]:
        """The best paths [batch, k, tokens], and their log-probabilities [batch, k]; -1 and -inf if they run out."""
        lattice, layout = arrange(*self._tensors())
        paths, exist = best_paths(checks.count("k", k))(_detached(lattice))
        steps = ops.stack([lattice.along(path) for path in ops.unstack(paths, k, 2)], 2)
        best = column(likelihood.log_prob(*self._tensors(), layout.outward(paths[:, :, 0])))
        exist = exist & ~(best < POSSIBLE)
        log_probs = ops.where(exist, best + ops.sum(steps - steps[:, :, :1], 0), float("-inf"))
        return ops.transpose(layout.outward(ops.where(exist, paths, -1)), (0, 2, 1)), log_probs

    def sample(self, count: int = 1, seed: Any = None) -> Tensor:
        """int32 [batch, count, tokens]: independent draws. `seed` is an integer or a `keras.random.SeedGenerator`."""
        lattice, layout = arrange(*self._tensors())
        paths = draw_paths(_detached(lattice), checks.count("count", count), seed)
        return ops.transpose(layout.outward(paths), (0, 2, 1))

    def marginals(self) -> Tensor:
        """[batch, tokens, labels]: the probability of each label; 0 where masked, and in a row with no legal path."""
        found, layout = self._posterior()
        return layout.outward(ops.exp(found.log_marginals()))

    def log_marginals(self) -> Tensor:
        """[batch, tokens, labels]: their logarithms, exact however small; 0 where masked."""
        found, layout = self._posterior(tails=True)
        return layout.outward(infinite(found.log_marginals()))

    def pair_marginals(self) -> Tensor:
        """[batch, tokens, labels, labels]: the probability of label j here and i at the token before, else 0."""
        found, layout = self._posterior()
        return layout.outward(found.pair_marginals())

    def conditionals(self, tags: Tensor) -> Tensor:
        """[batch, tokens]: log P(tag | the tag before), the log marginal at a sentence's start, and 0 where masked.

        They price every span of a likely path at once, from the sweeps that `marginals` makes. Where a tag is all
        but impossible (below 1e-8 at worst), they may only bound it; `span_log_prob` is exact there too.
        """
        found, layout = self._posterior()
        tags, steps = found.lattice.follow(layout, checks.tags(tags, self.emissions, layout.mask))
        return layout.outward(infinite(ops.where(steps < POSSIBLE, FORBIDDEN, found.conditionals(tags))))

    def entropy(self) -> Tensor:
        """[batch]: in nats; 0 for a row with no legal path."""
        return entropy(self._posterior()[0])

    def _posterior(self, tails: bool = False) -> tuple[Posterior, Layout]:
        """An exported graph shares one. Elsewhere it might belong to another tape, or to weights since changed."""
        if self._shared is not None and current_mode().exporting and not tails:
            return self._shared
        lattice, layout = arrange(*self._tensors())
        found = posterior(lattice, tails), layout
        self._shared = found if current_mode().exporting else None
        return found

    def _tensors(self) -> tuple[Scores, Tensor, Tensor | None]:
        """Variables are read here and not before, so that a tape which opens later sees them."""
        emissions = ops.convert_to_tensor(self.emissions)
        dtype = "float64" if TENSORFLOW and emissions.dtype == "float64" else "float32"
        batch, tokens, labels = ops.shape(emissions)
        start, end = (ops.zeros((labels,), dtype) if x is None else x for x in (self.start, self.end))
        scores = Scores(*(ops.convert_to_tensor(ops.cast(x, dtype)) for x in (emissions, self.transitions, start, end)))
        mask = ops.ones((batch, tokens), "bool") if self.mask is None else _bool(self.mask)
        return scores, mask, None if self.starts is None else _bool(self.starts)

    def _checked(self, name: str, value: Tensor | None, *axes: str) -> Tensor:
        if value is None and name in ("mask", "start", "end", "starts"):
            return None
        if value is None:
            raise ValueError(f"{name}: expected shape [{', '.join(axes)}], but got None")
        return checks.shape(name, _shaped(value), self.emissions, *axes)

    def _flags(self, name: str, value: Tensor, *axes: str) -> Tensor:
        return _bool(self._checked(name, value, *axes))


def _shaped(value: Tensor) -> Tensor:
    if isinstance(value, keras.KerasTensor):
        raise TypeError("expected tensors, but got a symbolic KerasTensor; use the chain inside a layer's `call`")
    return value if hasattr(value, "shape") else ops.convert_to_tensor(value)


def _bool(value: Tensor) -> Tensor:
    return ops.convert_to_tensor(ops.cast(value, "bool"))


def _detached(lattice: Lattice) -> Lattice:
    return Lattice(ops.stop_gradient(lattice.emissions), ops.stop_gradient(lattice.transitions), lattice.joined)
