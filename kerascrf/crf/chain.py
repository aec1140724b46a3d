"""The distribution over paths that a linear-chain CRF defines."""

from typing import Any

import keras
import numpy as np
from keras import ops

from kerascrf.crf import checks, likelihood, viterbi
from kerascrf.crf.compiling import without_autograph
from kerascrf.crf.forward_algorithm_scaled import pairs_for_sweeps
from kerascrf.crf.gradients import inference_only
from kerascrf.crf.indexing import TENSORFLOW, column
from kerascrf.crf.lattice import FORBIDDEN, LOWEST_ALLOWED, ChainScores, Lattice, SlotMap, build_lattice, to_infinite
from kerascrf.crf.mode import current_mode
from kerascrf.crf.posterior import Posterior, compute_posterior, confidences, sample_paths
from kerascrf.crf.scan import Tensor
from kerascrf.crf.viterbi_step import pairs_for_viterbi

OPTIONAL_ARGUMENTS = ("mask", "start", "end", "starts")


@without_autograph
class LinearChain:
    """A distribution over paths of labels, in which a path's probability is proportional to exp(its score).

    A score of minus infinity forbids. Results are float32, or on TensorFlow float64 if the emissions are.

    Args:
        emissions: [batch, tokens, labels], the score of each label at each token.
        transitions: [labels, labels], the score of label i followed by label j.
        mask: bool [batch, tokens]. A masked position is skipped wherever it stands, and may hold anything.
        start: [labels], the score of a sentence's first label.
        end: [labels], the score of its last.
        starts: bool [batch, tokens], where a sentence starts, for rows that hold several. A row's path is then
            those of its sentences end to end.
        legal: a NumPy bool [labels, labels], false only where `transitions` forbids. With many labels, the
            log-probabilities, `decode`, `top_k` and `confidences` then skip those pairs.

    Examples:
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
        self.emissions = checks.check_rank("emissions", _with_shape(emissions), *checks.AXES)
        self.transitions = self._check("transitions", transitions, "labels", "labels")
        self.start = self._check("start", start, "labels")
        self.end = self._check("end", end, "labels")
        self.mask = self._check("mask", mask, "batch", "tokens")
        self.starts = self._check("starts", starts, "batch", "tokens")
        self.legal = legal
        self._cached_posterior: tuple[Posterior, SlotMap] | None = None

    def log_prob(self, tags: Tensor) -> Tensor:
        """Compute the log-probability of a path.

        Args:
            tags: [batch, tokens], ids of labels. Under the mask they may be anything.

        Returns:
            The log-probabilities, [batch]. A forbidden path gets minus infinity, and sends no gradient.
        """
        scores, mask, starts = self._tensors()
        tags = checks.check_tags(tags, scores.emissions, mask)
        return likelihood.log_prob(scores, mask, starts, pairs_for_sweeps(self.legal), tags)

    def log_partition(self) -> Tensor:
        """Compute log Z, the logarithm of the sum of exp(score) over all paths.

        Returns:
            The log-partitions, [batch]: 0 for an empty row, and minus infinity for one with no legal path.
        """
        return likelihood.log_partition(*self._tensors(), pairs_for_sweeps(self.legal))

    def score(self, tags: Tensor) -> Tensor:
        """Sum the scores along a path, without normalising.

        Args:
            tags: [batch, tokens], ids of labels.

        Returns:
            The scores, [batch].
        """
        lattice, slots = build_lattice(*self._tensors())
        _, token_scores = lattice.read_path(slots, checks.check_tags(tags, self.emissions, slots.mask))
        return to_infinite(ops.sum(token_scores, 0))

    def partial_log_prob(self, allowed: Tensor) -> Tensor:
        """Compute the log-probability that every tag is an allowed one, which is the objective for partial labels.

        Args:
            allowed: bool [batch, tokens, labels].

        Returns:
            The log-probabilities, [batch].
        """
        allowed = self._check_bool("allowed", allowed, *checks.AXES)
        return likelihood.partial_log_prob(*self._tensors(), pairs_for_sweeps(self.legal), allowed)

    def span_log_prob(self, tags: Tensor, span: Tensor) -> Tensor:
        """Compute the log-probability that the tokens of a span have the given tags, whatever the others have.

        Args:
            tags: [batch, tokens], ids of labels. Outside the span they may be anything.
            span: bool [batch, tokens], true at the span's tokens.

        Returns:
            The log-probabilities, [batch].
        """
        scores, mask, _ = self._tensors()
        span = self._check_bool("span", span, "batch", "tokens")
        tags = checks.check_tags(tags, scores.emissions, mask & span)
        label_ids = ops.arange(ops.shape(scores.emissions)[2], dtype="int32")
        return self.partial_log_prob(~column(span) | ops.equal(column(tags), label_ids))

    def restrict(self, allowed: Tensor) -> "LinearChain":
        """Condition the distribution on every tag being an allowed one, as for constrained decoding.

        Args:
            allowed: bool [batch, tokens, labels].

        Returns:
            A chain over the allowed paths alone.
        """
        allowed = self._check_bool("allowed", allowed, *checks.AXES)
        emissions = ops.where(allowed, ops.convert_to_tensor(self.emissions), float("-inf"))
        return LinearChain(
            emissions, self.transitions, self.mask, self.start, self.end, starts=self.starts, legal=self.legal
        )

    def decode(self) -> Tensor:
        """Find the most probable path with the Viterbi algorithm.

        Returns:
            The tags, int32 [batch, tokens]: 0 where masked, and -1 in a row with no legal path.
        """
        scores, mask, starts = self._tensors()
        if tie_breaker := current_mode().tie_breaker:
            bonus = ops.cast(tie_breaker(tuple(scores.emissions.shape)), scores.emissions.dtype)
            scores = scores._replace(emissions=scores.emissions + bonus)
        scores = ChainScores(*map(ops.stop_gradient, scores))
        return viterbi.decode(scores, mask, starts, pairs_for_viterbi(self.legal))

    def top_k(self, k: int) -> tuple[Tensor, Tensor]:
        """Find the k most probable paths, best first.

        Args:
            k: how many paths to find for each row.

        Returns:
            The tags, int32 [batch, k, tokens], and their log-probabilities, [batch, k]. Where a row has fewer than k
            legal paths, the rest are -1 and minus infinity.
        """
        lattice, slots = build_lattice(*self._tensors())
        decode_k_best = viterbi.k_best_decoder(checks.check_count("k", k))
        paths, exists = decode_k_best(_stop_gradient(lattice), pairs_for_viterbi(self.legal))

        # Only the best path needs the partition. The others follow from their scores' differences from its own.
        best_tags = slots.to_batch(paths[:, :, 0])
        best_log_prob = column(likelihood.log_prob(*self._tensors(), pairs_for_sweeps(self.legal), best_tags))
        token_scores = ops.stack([lattice.token_scores(path) for path in ops.unstack(paths, k, 2)], 2)
        differences = ops.sum(token_scores - token_scores[:, :, :1], 0)
        exists = exists & ~(best_log_prob < LOWEST_ALLOWED)
        log_probs = ops.where(exists, best_log_prob + differences, float("-inf"))
        tags = slots.to_batch(ops.where(exists, paths, -1))
        return ops.transpose(tags, (0, 2, 1)), log_probs

    def sample(self, count: int = 1, seed: Any = None) -> Tensor:
        """Draw exact, independent samples of paths.

        Args:
            count: how many paths to draw for each row.
            seed: an integer or a `keras.random.SeedGenerator`.

        Returns:
            The tags, int32 [batch, count, tokens].
        """
        lattice, slots = build_lattice(*self._tensors())
        paths = sample_paths(_stop_gradient(lattice), checks.check_count("count", count), seed)
        return ops.transpose(slots.to_batch(paths), (0, 2, 1))

    def marginals(self) -> Tensor:
        """Compute the probability of each label at each token.

        Returns:
            The marginals, [batch, tokens, labels]: 0 where masked, and in a row with no legal path.
        """
        posterior, slots = self._posterior()
        return slots.to_batch(ops.exp(posterior.log_marginals()))

    def log_marginals(self) -> Tensor:
        """Compute the log-probability of each label at each token, exactly however small it is.

        Returns:
            The log-marginals, [batch, tokens, labels]: 0 where masked.
        """
        posterior, slots = self._posterior(exact_tails=True)
        return slots.to_batch(to_infinite(posterior.log_marginals()))

    def pair_marginals(self) -> Tensor:
        """Compute the probability of label i at the token before and label j at this one.

        Returns:
            The marginals, [batch, tokens, i, j]: 0 where masked, and at a sentence's first token.
        """
        posterior, slots = self._posterior()
        return posterior.pair_marginals(slots)

    def conditionals(self, tags: Tensor) -> Tensor:
        """Compute log P(tag | the tag before) at each token of a path.

        A span's log-probability is the log-marginal of its first tag plus the conditionals of the rest, so one call
        serves every span of a path. For a tag whose probability is below 1e-8, the result may be only a bound;
        `span_log_prob` is exact there too.

        Args:
            tags: [batch, tokens], ids of labels.

        Returns:
            The log-probabilities, [batch, tokens]: the log-marginal at a sentence's first token, and 0 where masked.
        """
        posterior, slots = self._posterior()
        tags = checks.check_tags(tags, self.emissions, slots.mask)
        tags, token_scores = posterior.lattice.read_path(slots, tags)
        conditionals = ops.where(token_scores < LOWEST_ALLOWED, FORBIDDEN, posterior.conditionals(tags))
        return slots.to_batch(to_infinite(conditionals))

    def confidences(self, tags: Tensor) -> tuple[Tensor, Tensor]:
        """Compute all that the confidence in a decoded path needs, from one pass and without a gradient.

        It is faster than `marginals` and `conditionals`, and skips the pairs that `legal` rules out.

        Args:
            tags: [batch, tokens], ids of labels, as from `decode`.

        Returns:
            The marginals, [batch, tokens, labels], and P(tag | the tag before), [batch, tokens], which is the marginal
            at a sentence's first token. Both are 0 where masked. After a tag whose probability is below 1e-8, the
            second may be inexact.
        """
        scores, mask, starts = self._tensors()
        scores = ChainScores(*map(ops.stop_gradient, scores))
        tags = checks.check_tags(tags, scores.emissions, mask)
        return confidences(scores, mask, starts, tags, pairs_for_sweeps(self.legal))

    def entropy(self) -> Tensor:
        """Compute the entropy of the distribution over paths.

        Returns:
            The entropies in nats, [batch]: 0 for a row with no legal path.
        """
        posterior, _ = self._posterior()
        return posterior.entropy()

    def _posterior(self, exact_tails: bool = False) -> tuple[Posterior, SlotMap]:
        """Run the forward-backward algorithm, or in an exported graph reuse its result.

        Anywhere else, an earlier result might belong to another tape, or to weights that have since changed.
        """
        if self._cached_posterior is not None and inference_only() and not exact_tails:
            return self._cached_posterior
        lattice, slots = build_lattice(*self._tensors())
        result = compute_posterior(lattice, exact_tails), slots
        self._cached_posterior = result if inference_only() else None
        return result

    def _tensors(self) -> tuple[ChainScores, Tensor, Tensor | None]:
        """Convert the scores, the mask and the starts to tensors, with defaults for those not given.

        Variables are read here and not in `__init__`, so that a tape which opens later sees them.
        """
        emissions = ops.convert_to_tensor(self.emissions)
        dtype = "float64" if TENSORFLOW and emissions.dtype == "float64" else "float32"
        batch, tokens, labels = ops.shape(emissions)
        start = ops.zeros((labels,), dtype) if self.start is None else self.start
        end = ops.zeros((labels,), dtype) if self.end is None else self.end
        scores = ChainScores(*(_to_tensor(x, dtype) for x in (emissions, self.transitions, start, end)))
        mask = ops.ones((batch, tokens), "bool") if self.mask is None else _to_tensor(self.mask, "bool")
        starts = None if self.starts is None else _to_tensor(self.starts, "bool")
        return scores, mask, starts

    def _check(self, name: str, value: Tensor | None, *axes: str) -> Tensor:
        """Return an argument, provided that it has these axes of the emissions."""
        if value is None and name in OPTIONAL_ARGUMENTS:
            return None
        if value is None:
            raise ValueError(f"{name}: expected shape [{', '.join(axes)}], but got None")
        return checks.check_shape(name, _with_shape(value), self.emissions, *axes)

    def _check_bool(self, name: str, value: Tensor, *axes: str) -> Tensor:
        return _to_tensor(self._check(name, value, *axes), "bool")


def _with_shape(value: Tensor) -> Tensor:
    """Convert a nested list to a tensor, and leave an array, a tensor or a variable as it is."""
    if isinstance(value, keras.KerasTensor):
        raise TypeError("expected tensors, but got a symbolic KerasTensor; use the chain inside a layer's `call`")
    return value if hasattr(value, "shape") else ops.convert_to_tensor(value)


def _to_tensor(value: Tensor, dtype: str) -> Tensor:
    return ops.convert_to_tensor(ops.cast(value, dtype))


def _stop_gradient(lattice: Lattice) -> Lattice:
    return Lattice(ops.stop_gradient(lattice.emissions), ops.stop_gradient(lattice.transitions), lattice.joined)
