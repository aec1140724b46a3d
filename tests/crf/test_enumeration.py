"""Every quantity and its gradient, against the enumeration of all paths."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from .oracles import Case, Paths, numpy

SHAPE = BATCH, TOKENS, LABELS = 2, 5, 3  # one shape compiles once; the masks make every shorter length
examples = settings(max_examples=40, deadline=None, derandomize=True, database=None, suppress_health_check=HealthCheck)


@pytest.fixture(params=[LABELS, 0], ids=["tables", "products"])
def each_form(request, monkeypatch):
    monkeypatch.setattr("kerascrf.crf.forward_algorithm.FEW_LABELS", request.param)


@st.composite
def cases(draw):
    """Any mask, with NaN under it, any sentence starts and forbidden scores; near together and far apart."""
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    scale, forbidden = draw(st.sampled_from([1, 5, 30, 60, 150])), draw(st.sampled_from([0, 0.15, 0.4]))
    scores = [
        random.uniform(-scale, scale, size).astype("float32") for size in (SHAPE, (LABELS, LABELS), LABELS, LABELS)
    ]
    for x in scores:
        x[random.random(x.shape) < forbidden] = -np.inf
    mask, starts = ~draw(arrays(bool, SHAPE[:2])), draw(arrays(bool, SHAPE[:2]))
    scores[0][~mask] = np.nan
    case = Case(*scores, mask, starts)
    return case, [Paths(case, row) for row in range(BATCH)], random


def some_tags(case, rows, random):
    """Mostly legal paths, with -100 under the mask."""
    legal = [len(row.tags) and random.random() < 0.8 for row in rows]
    tags = [
        random.choice(x.tags) if ok else random.integers(LABELS, size=TOKENS) for x, ok in zip(rows, legal, strict=True)
    ]
    return np.where(case.mask, tags, -100).astype("int32")


def check(case, quantity, expected, random, tolerance=2e-4):
    """`expected` holds each row's value and Jacobian."""
    values, jacobians = map(np.array, zip(*expected, strict=True))
    upstream = random.normal(size=values.shape)
    value, gradient = case.differentiate(quantity, upstream)
    np.testing.assert_allclose(value, values, rtol=1e-5, atol=tolerance)
    np.testing.assert_allclose(gradient, np.tensordot(upstream, jacobians, upstream.ndim), atol=tolerance)


@examples
@given(cases())
def test_log_partition(drawn):
    case, rows, random = drawn
    check(case, lambda chain: chain.log_partition(), [(row.log_partition, row.counts) for row in rows], random)


@examples
@given(cases())
def test_log_prob_and_score(drawn):
    case, rows, random = drawn
    tags = some_tags(*drawn)
    chosen = [row.agreeing(path) for row, path in zip(rows, tags, strict=True)]
    check(case, lambda chain: chain.log_prob(tags), list(map(Paths.log_share, rows, chosen)), random)
    scores = [(x.scores[ok].max(initial=-np.inf), x.features[ok].sum(0)) for x, ok in zip(rows, chosen, strict=True)]
    check(case, lambda chain: chain.score(tags), scores, random)


@examples
@given(cases())
def test_partial_labels_and_restrict(drawn):
    case, rows, random = drawn
    allowed = random.random(SHAPE) < 0.7
    chosen = [(row.labels <= flags).all((1, 2)) for row, flags in zip(rows, allowed, strict=True)]
    check(case, lambda chain: chain.partial_log_prob(allowed), list(map(Paths.log_share, rows, chosen)), random)
    kept = [Paths(case._replace(emissions=np.where(allowed, case.emissions, -np.inf)), row) for row in range(BATCH)]
    check(
        case, lambda chain: chain.restrict(allowed).log_partition(), [(x.log_partition, x.counts) for x in kept], random
    )


@examples
@given(cases())
def test_span_log_prob(drawn):
    case, rows, random = drawn
    tags, span = some_tags(*drawn), random.random(SHAPE[:2]) < 0.5
    expected = [row.log_share(row.agreeing(*rest)) for row, *rest in zip(rows, tags, span, strict=True)]
    check(case, lambda chain: chain.span_log_prob(np.where(span, tags, -100), span), expected, random)


@examples
@given(cases())
def test_marginals_of_labels_and_pairs(drawn):
    case, rows, random = drawn
    check(case, lambda chain: chain.marginals(), [row.expect(row.labels) for row in rows], random)
    check(case, lambda chain: chain.pair_marginals(), [row.expect(row.pairs) for row in rows], random)


@pytest.mark.usefixtures("each_form")
@examples
@given(cases())
def test_log_marginals_are_exact_in_the_tails(drawn):
    case, rows, random = drawn
    expected = []
    for row in rows:
        values, jacobian = np.zeros(SHAPE[1:]), np.zeros((*SHAPE[1:], len(row.counts)))
        for t in row.real:
            for label in range(LABELS):
                values[t, label], jacobian[t, label] = row.log_share(row.tags[:, t] == label)
        expected.append((values, jacobian))
    check(case, lambda chain: chain.log_marginals(), expected, random)


@examples
@given(cases())
def test_conditionals_and_confidences_of_a_likely_path(drawn):
    case, rows, random = drawn
    tags = np.array([random.choice(row.tags, p=row.probs) if len(row.tags) else [0] * TOKENS for row in rows])
    expected = []
    for row, path in zip(rows, tags, strict=True):
        values, jacobian = np.zeros(TOKENS), np.zeros((TOKENS, len(row.counts)))
        for n, t in enumerate(row.real):
            before = [row.real[n - 1]] if row.pairs[:, t].any() else []
            both, given_tag = row.log_share(row.agreeing(path, [*before, t])), row.log_share(row.agreeing(path, before))
            values[t], jacobian[t] = (both[0] - given_tag[0], both[1] - given_tag[1]) if len(row.tags) else both
        expected.append((values, jacobian))
    check(case, lambda chain: chain.conditionals(tags), expected, random)

    marginals, conditionals = map(numpy, case.chain().confidences(tags))
    np.testing.assert_allclose(marginals, [row.expect(row.labels)[0] for row in rows], atol=5e-5)
    np.testing.assert_allclose(conditionals, np.exp([values for values, _ in expected]) * case.mask, atol=5e-5)


@pytest.mark.usefixtures("each_form")
@examples
@given(cases())
def test_entropy(drawn):
    case, rows, random = drawn
    check(case, lambda chain: chain.entropy(), [row.expect(-row.log_probs) for row in rows], random)


@examples
@given(cases())
def test_decode_and_the_k_best(drawn):
    case, rows, random = drawn
    k, expected = 4, []
    best, paths = numpy(case.chain().decode()), numpy(case.chain().top_k(k)[0])
    for row, mask, first, found in zip(rows, case.mask, best, paths, strict=True):
        order = np.argsort(-row.scores)[:k]
        shares = [row.log_share(np.arange(len(row.tags)) == n) for n in [*order, *[-1] * k][:k]]
        expected.append(tuple(zip(*shares, strict=True)))
        assert len({tuple(path) for path in found[: len(order)]}) == len(order)
        assert (found[len(order) :] == -mask.astype(int)).all()
        for path, n in zip([first, *found], [*order[:1], *order], strict=False):
            assert row.scores[(row.tags == path).all(1)] == pytest.approx([row.scores[n]], abs=1e-3)
        assert len(order) or (first == -mask.astype(int)).all()
    if all((np.diff(np.sort(row.scores)[-k - 1 :]) > 1e-3).all() for row in rows):  # a tie has no one gradient
        check(case, lambda chain: chain.top_k(k)[1], expected, random)


@settings(examples, max_examples=15)
@given(cases())
def test_samples_follow_the_distribution(drawn):
    case, rows, _ = drawn
    for row, mask, samples in zip(rows, case.mask, numpy(case.chain().sample(2000, seed=1)), strict=True):
        shares = (samples[:, None] == row.tags).all(2).mean(0)
        assert shares.sum() == pytest.approx(1) if len(row.tags) else (samples == -mask.astype(int)).all()
        assert (abs(shares - row.probs) < 5 * np.sqrt(row.probs / 2000) + 1e-3).all()
