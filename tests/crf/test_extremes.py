"""Beyond the reach of enumeration, against the float64 twin; and the smallest shapes."""

import numpy as np
import pytest
from keras import ops

from kerascrf.crf import LinearChain, without_xla
from kerascrf.crf.forward_algorithm_products import checked_sweep
from kerascrf.crf.forward_algorithm_scaled import forward_backward
from kerascrf.crf.lattice import LOWEST_ALLOWED, build_lattice
from kerascrf.data.constraints import allowed_transitions

from .oracles import BACKEND, Case, Paths, numpy, random_case, tensorflow_only, twin

LONG = 300 if BACKEND == "torch" else 10_000  # a loop in Python


def scores_of_three_tokens(case):
    """The score of every path of the first row, [labels, labels, labels]."""
    emissions, transitions, start, end = (x.astype("float64") for x in case[:4])
    first, second, third = emissions[0]
    return (start + first)[:, None, None] + (transitions + second)[:, :, None] + (transitions + third + end)


def check_against_the_twin(case):
    real, size = case.mask[0], case.emissions.size
    sentence, rest = case.emissions[0, real].astype("float64"), case[1:4]
    log_partition, marginals, counts = twin(sentence, *rest)

    def parts(gradient):
        return gradient[:size].reshape(case.emissions.shape)[0, real], gradient[size:][: counts.size].reshape(
            counts.shape
        )

    value, gradient = case.differentiate(LinearChain.log_partition, np.ones(1))
    np.testing.assert_allclose(value, log_partition, rtol=1e-5)
    np.testing.assert_allclose(parts(gradient)[0], marginals, atol=5e-3)
    np.testing.assert_allclose(parts(gradient)[1], counts, rtol=5e-3, atol=5e-3)

    # The Hessian is symmetric, so the marginals' gradient is a finite difference along the upstream direction.
    upstream = np.random.default_rng(0).uniform(-1, 1, case.emissions.shape)
    _, *nudged = twin(sentence + 1e-5 * upstream[0, real], *rest)
    value, gradient = case.differentiate(LinearChain.marginals, upstream)
    np.testing.assert_allclose(value[0, real], marginals, atol=5e-3)
    for found, before, after in zip(parts(gradient), (marginals, counts), nudged, strict=True):
        np.testing.assert_allclose(found, (after - before) / 1e-5, rtol=5e-3, atol=5e-3)

    best = case.chain().decode()
    assert -np.inf < numpy(case.chain().log_prob(best))[0] <= 0


@pytest.mark.parametrize(
    ("tokens", "labels", "scale", "forbidden"),
    [(LONG, 9, 3, 0.0), (LONG, 9, 10_000, 0.8), (30, 500, 3, 0.9), (30, 500, 10_000, 0.95)],
)
@pytest.mark.slow
def test_long_rows_many_labels_and_huge_scores(tokens, labels, scale, forbidden):
    case = random_case((1, tokens, labels), scale, forbidden)
    case.mask[0, ::7], case.emissions[0, ::7] = False, np.nan
    check_against_the_twin(case)


@pytest.mark.slow
def test_a_path_that_both_sweeps_lose_can_still_win():
    emissions = np.zeros((1, 102, 9), "float32")
    emissions[0, :, 1] = [-200, *[5] * 100, -200]
    stay = np.where(np.eye(9), 0, -np.inf).astype("float32")
    check_against_the_twin(Case(emissions, stay, *np.zeros((2, 9), "float32"), np.ones((1, 102), bool)))


def test_disagreements_of_every_size_up_to_and_past_the_scaled_paths_reach():
    sizes = np.arange(40, 168, 2, dtype="float32")
    emissions = np.zeros((64, 3, 3), "float32")
    emissions[:, 0, 1:], emissions[:, 1, ::2] = -sizes[:, None], -sizes[:, None]  # label 0, then label 1
    for barrier in (-np.inf, -100, -61, -59):
        transitions = np.array([[0, barrier, 0], [0, 0, 0], [1, 1, 1]], "float32")
        case = Case(emissions, transitions, *np.zeros((2, 3), "float32"), np.ones((64, 3), bool))
        totals, marginals, counts = map(np.array, zip(*(twin(row, *case[1:4]) for row in emissions), strict=True))
        for weight in (1e-9, 1e6):
            value, gradient = case.differentiate(LinearChain.log_partition, np.full(64, weight))
            np.testing.assert_allclose(value, totals, rtol=1e-6)
            np.testing.assert_allclose(
                gradient[:-6] / weight, np.r_[marginals.ravel(), counts.sum(0).ravel()], 1e-5, 1e-5
            )
        np.testing.assert_allclose(numpy(case.chain().marginals()), marginals, atol=1e-5)


def test_the_loss_of_a_long_row_keeps_its_digits():
    emissions = np.full((1, LONG, 9), 9_000, "float32")
    emissions[0, :, 0], emissions[0, 5, 1] = 10_000, 10_000
    log_prob = LinearChain(emissions, np.zeros((9, 9))).log_prob(np.zeros((1, LONG), int))
    np.testing.assert_allclose(numpy(log_prob), np.log(0.5), atol=1e-3)


def test_a_trained_taggers_scores_stay_on_the_fast_path():
    pairs, first, last = allowed_transitions(["O", *(f"{prefix}-{kind}" for kind in "XY" for prefix in "BIES")])
    random = np.random.default_rng(0)
    tags = np.tile([0, 1, 2, 3, 0, 8, 0, 0, 5, 7], (64, 6))
    favoured = np.where(random.random(tags.shape) < 0.05, random.integers(9, size=tags.shape), tags)
    emissions = (random.normal(0, 6, (64, 60, 9)) + 30 * np.eye(9)[favoured]).astype("float32")
    transitions, start, end = (np.where(x, 0, -np.inf) for x in (pairs, first, last))
    lattice, _ = build_lattice(*LinearChain(emissions, transitions, None, start, end)._tensors())
    assert numpy(forward_backward(lattice)[0].trusted).all()
    assert numpy(checked_sweep(lattice, reverse=False)[1]).all()
    assert numpy(checked_sweep(lattice.mirrored(), reverse=True)[1]).all()


def test_labels_that_no_path_reaches_stay_on_the_fast_path():
    case = random_case((2, 5, 3))
    case.transitions[:, 2] = case.transitions[0, 1] = case.emissions[:, 1, 1:] = -np.inf
    lattice, _ = build_lattice(*case.chain()._tensors())
    assert numpy(checked_sweep(lattice, reverse=False)[1]).all()
    assert (numpy(checked_sweep(lattice, reverse=False)[0])[2, 0] < LOWEST_ALLOWED).tolist() == [False, True, True]


@pytest.mark.parametrize("barrier", [-np.inf, -100, -59])
def test_tails_of_every_depth_up_to_and_past_the_products_reach(barrier, monkeypatch):
    monkeypatch.setattr("kerascrf.crf.forward_algorithm.FEW_LABELS", 0)
    emissions = np.zeros((64, 3, 3), "float32")
    emissions[:, 0, 1:] = -np.arange(40, 232, 3)[:, None]
    transitions = np.array([[0, barrier, 0], [0, 0, 0], [1, 1, 1]], "float32")
    case = Case(emissions, transitions, *np.zeros((2, 3), "float32"), np.ones((64, 3), bool))
    rows = [Paths(case, row) for row in range(64)]
    expected = [[row.log_share(row.tags[:, 1] == label)[0] for label in range(3)] for row in rows]
    np.testing.assert_allclose(numpy(case.chain().log_marginals())[:, 1], expected, rtol=1e-6, atol=1e-5)


@pytest.mark.parametrize("lead", [0, 20, 35])
def test_a_tiny_entropy_of_many_labels_keeps_its_digits(lead):
    case = random_case((2, 3, 14), 3, 0.2)
    case.emissions[:, [0, 1, 2], [0, 1, 2]] += lead
    scores = scores_of_three_tokens(case)
    gaps = np.sort(scores[np.isfinite(scores)] - scores.max())
    log_probs = gaps - np.log1p(np.exp(gaps[:-1]).sum())
    # In float32 the likeliest path's own term is lost once its probability rounds to 1.
    np.testing.assert_allclose(numpy(case.chain().entropy())[0], -np.exp(log_probs) @ log_probs, 0.1 if lead else 1e-5)


def test_samples_of_many_labels_follow_the_marginals_and_are_legal():
    case = random_case((2, 3, 14), 3, 0.5)
    first, second, third = numpy(case.chain().sample(4000, seed=0))[0].T
    assert np.isfinite(scores_of_three_tokens(case)[first, second, third]).all()
    _, marginals, _ = twin(case.emissions[0], *case[1:4])
    np.testing.assert_allclose(np.eye(14)[[first, second, third]].mean(1), marginals, atol=0.03)


def test_the_k_best_of_many_labels_are_the_best_of_all_paths():
    case = random_case((2, 3, 60), 3, 0.5)
    scores = scores_of_three_tokens(case)
    best = np.argsort(-scores, axis=None)[:70]
    paths, log_probs = map(numpy, case.chain().top_k(70))
    np.testing.assert_array_equal(paths[0].T, np.unravel_index(best, scores.shape))
    np.testing.assert_allclose(log_probs[0], scores.ravel()[best] - np.logaddexp.reduce(scores, None), atol=1e-4)


def test_a_row_depends_on_neither_its_batch_mates_nor_the_padding():
    calm, wild = random_case((2, 5, 3), 3, 0.3), random_case((2, 5, 3), 500).emissions[0]
    mixed = calm._replace(emissions=np.stack([wild, calm.emissions[1]]))
    alone = calm._replace(emissions=calm.emissions[1:, :2], mask=calm.mask[1:, :2])
    for quantity in (LinearChain.log_partition, LinearChain.marginals, LinearChain.decode):
        row, beside_wild, unpadded = (numpy(quantity(case.chain()))[-1] for case in (calm, mixed, alone))
        np.testing.assert_array_equal(beside_wild, row)
        np.testing.assert_allclose(unpadded, row[:2] if row.ndim else row, atol=1e-6)


@pytest.mark.parametrize("shape", [(2, 0, 3), (0, 5, 3), (2, 1, 3), (2, 5, 1)])
def test_the_smallest_shapes(shape):
    batch, tokens, labels = shape
    case = Case(*(np.zeros(x, "float32") for x in (shape, (labels, labels), labels, labels)), np.ones(shape[:2], bool))
    chain, tags = case.chain(), np.zeros(shape[:2], "int32")
    value, gradient = case.differentiate(lambda chain: chain.log_prob(tags), np.ones(batch))
    np.testing.assert_allclose(value, np.full(batch, -tokens * np.log(labels)), atol=1e-6)
    assert np.isfinite(gradient).all()
    np.testing.assert_array_equal(numpy(chain.decode()), tags)
    np.testing.assert_allclose(numpy(chain.marginals()), np.full(shape, 1 / labels), atol=1e-6)


def test_nan_at_a_real_token_does_not_look_valid():
    case = random_case((2, 5, 3))
    case.emissions[0, 2, 1] = np.nan
    chain = case.chain()
    assert np.isnan(numpy(chain.log_prob(np.zeros((2, 5), int)))).tolist() == [True, False]
    assert (numpy(chain.decode())[:, 0] < 0).tolist() == [True, False]


@pytest.mark.parametrize("labels", [3, 60])
def test_nan_transitions_do_not_decode_to_tags(labels):
    case = random_case((2, 5, labels))
    case.transitions[1, 1] = np.nan
    chain = case.chain()
    for tags in (chain.decode(), chain.sample(seed=0)[:, 0], chain.top_k(1)[0][:, 0]):
        assert (numpy(tags)[case.mask] == -1).all()


@tensorflow_only
def test_where_tensor_float_32_applies_no_product_is_of_float32(monkeypatch):
    import tensorflow as tf

    monkeypatch.setattr("kerascrf.crf.forward_algorithm_scaled._has_tensor_float_32", lambda: True)
    case = random_case((2, 5, 3))

    def traced(*scores):
        with without_xla(), tf.GradientTape() as tape:
            tape.watch(scores)
            total = case.chain(*scores).log_partition()
        with without_xla():
            return total, tape.gradient(total, scores)

    function = tf.function(traced, autograph=False).get_concrete_function(*map(tf.constant, case[:4]))
    graph = function.graph.as_graph_def()
    nodes = [*graph.node, *(node for body in graph.library.function for node in body.node_def)]
    assert [node.attr["T"].type for node in nodes if "MatMul" in node.op] == [tf.float64] * 3
    total, gradients = function(*map(tf.constant, case[:4]))
    monkeypatch.undo()
    np.testing.assert_allclose(total, case.chain().log_partition(), rtol=1e-6)
    np.testing.assert_allclose(gradients[0], case.chain().marginals(), atol=1e-6)


@pytest.mark.parametrize(("given", "returned"), [("float16", "float32"), ("bfloat16", "float32"), ("float64",) * 2])
def test_precision_is_float32_at_least(given, returned):
    if given == "float64" and BACKEND != "tensorflow":
        pytest.skip("Keras keeps float64 on TensorFlow alone")
    case = random_case((2, 5, 3))
    scores = [ops.cast(x, given) for x in case[:4]]
    found = numpy(case.chain(*scores).log_partition())
    emissions, *rest = (numpy(ops.cast(x, "float32")) for x in scores)
    assert found.dtype == returned
    np.testing.assert_allclose(found[0], twin(emissions[0], *rest)[0], rtol=10 * np.finfo(returned).eps)
