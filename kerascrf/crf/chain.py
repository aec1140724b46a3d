"""The distribution over paths that a linear-chain CRF defines."""

import keras
from keras import ops

from kerascrf.crf import likelihood, viterbi
from kerascrf.crf.compiling import exporting
from kerascrf.crf.lattice import FORBIDDEN, POSSIBLE, Layout, Scores, arrange, infinite
from kerascrf.crf.marginals import Posterior, posterior
from kerascrf.scan import Tensor


class LinearChain:
    def __init__(
        self,
        emissions: Tensor,
        transitions: Tensor,
        mask: Tensor | None = None,
        start: Tensor | None = None,
        end: Tensor | None = None,
        *,
        starts: Tensor | None = None,
    ) -> None:
        self.emissions, self.transitions, self.start, self.end = emissions, transitions, start, end
        self.mask, self.starts = mask, starts
        self._shared: tuple[Posterior, Layout] | None = None

    def log_prob(self, tags: Tensor) -> Tensor:
        return likelihood.log_prob(*self._tensors(), ops.cast(tags, "int32"))

    def log_partition(self) -> Tensor:
        return likelihood.log_partition(*self._tensors())

    def decode(self) -> Tensor:
        scores, mask, starts = self._tensors()
        return viterbi.decode(Scores(*map(ops.stop_gradient, scores)), mask, starts)

    def marginals(self) -> Tensor:
        found, layout = self._posterior()
        return layout.outward(ops.exp(found.log_marginals()))

    def conditionals(self, tags: Tensor) -> Tensor:
        found, layout = self._posterior()
        tags, steps = found.lattice.follow(layout, ops.cast(tags, "int32"))
        return layout.outward(infinite(ops.where(steps < POSSIBLE, FORBIDDEN, found.conditionals(tags, layout.joined))))

    def restrict(self, allowed: Tensor) -> "LinearChain":
        emissions = ops.where(allowed, self.emissions, float("-inf"))
        return LinearChain(emissions, self.transitions, self.mask, self.start, self.end, starts=self.starts)

    def _posterior(self) -> tuple[Posterior, Layout]:
        if self._shared is None or not exporting():
            lattice, layout = arrange(*self._tensors())
            self._shared = posterior(lattice, tails=False), layout
        return self._shared

    def _tensors(self) -> tuple[Scores, Tensor, Tensor | None]:
        emissions = ops.convert_to_tensor(self.emissions)
        dtype = "float64" if keras.backend.standardize_dtype(emissions.dtype) == "float64" else "float32"
        batch, tokens, labels = ops.shape(emissions)
        start, end = (ops.zeros((labels,), dtype) if x is None else x for x in (self.start, self.end))
        scores = Scores(*(ops.convert_to_tensor(ops.cast(x, dtype)) for x in (emissions, self.transitions, start, end)))
        mask = ops.ones((batch, tokens), "bool") if self.mask is None else ops.cast(self.mask, "bool")
        return scores, mask, None if self.starts is None else ops.cast(self.starts, "bool")
