"""However TensorFlow runs the chain, it gives what it gives eagerly, which the other tests check."""

import re
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from kerascrf.crf import without_xla
from kerascrf.crf.mode import EXPORT, use_mode
from kerascrf.crf.scan import scan_tensorflow

from .oracles import BACKEND, Case, random_case

if BACKEND != "tensorflow":
    pytest.skip("needs the TensorFlow backend", allow_module_level=True)
import tensorflow as tf

SCORES = [tf.TensorSpec(shape) for shape in ([None, None, 3], [3, 3], [3], [3])]
UNKNOWN = [*SCORES, tf.TensorSpec([None, None], "bool")]


def train_and_decode(*arguments):
    chain = Case(*arguments).chain()
    with tf.GradientTape() as tape:
        tape.watch(arguments[:4])
        tags = chain.decode()
        log_prob = chain.log_prob(tags)
    return tags, log_prob, *tape.gradient(log_prob, arguments[:4])


def the_rest(*arguments):
    chain = Case(*arguments).chain()
    with tf.GradientTape() as tape:
        tape.watch(arguments[:4])
        values = [chain.marginals() ** 2, chain.entropy()]
    return *values, *tape.gradient(values, arguments[:4]), chain.top_k(4)[0], chain.sample(2000, seed=0) >= 0


def predict(*arguments):
    chain = Case(*arguments).chain()
    tags = chain.decode()
    return tags, chain.marginals(), chain.conditionals(tags)


def check(graph, function, shape, scales=(2, 50, 300)):
    for scale in scales:  # the scaled path, its limit, and the log-space path
        arguments = [tf.constant(x) for x in random_case(shape, scale, 0.3)[:5]]
        for found, expected in zip(graph(*arguments), function(*arguments), strict=True):
            np.testing.assert_allclose(tf.convert_to_tensor(found), tf.convert_to_tensor(expected), atol=2e-4)


@pytest.mark.parametrize("options", [{}, {"jit_compile": True, "input_signature": UNKNOWN}])
@pytest.mark.slow
def test_static_shapes_and_the_callers_own_xla(options):
    check(tf.function(train_and_decode, **options), train_and_decode, (2, 5, 3))


def test_unknown_shapes():
    graph = tf.function(train_and_decode, UNKNOWN)
    check(graph, train_and_decode, (2, 64, 3))
    for shape in [(3, 65, 3), (2, 0, 3), (0, 5, 3)]:
        check(graph, train_and_decode, shape, [2])


@pytest.mark.slow
def test_the_other_quantities_in_a_graph():
    check(tf.function(the_rest, UNKNOWN), the_rest, (2, 5, 3), [2])


def test_without_xla_nothing_asks_for_it():
    with without_xla():
        graph = tf.function(predict).get_concrete_function(*UNKNOWN)
    assert "Xla" not in str(graph.graph.as_graph_def())
    check(graph, predict, (2, 5, 3))
    check(graph, predict, (2, 0, 3))


def test_an_exporter_sees_every_loop_and_one_forward_backward():
    loops = []

    def record(*arguments):
        loops.append(tf.compat.v1.get_default_graph())
        return scan_tensorflow(*arguments)

    with use_mode(replace(EXPORT, native_loops=SimpleNamespace(scan=record))):
        graph = tf.function(predict).get_concrete_function(*UNKNOWN).graph
    assert loops.count(graph) == 4  # there and back, for Viterbi and for the marginals
    assert not any(word in str(graph.as_graph_def()) for word in ("Xla", "DT_DOUBLE", "Assert"))


def test_training_holds_no_table_of_label_pairs_for_each_token():
    batch, tokens, labels = 4, 50, 60
    arguments = [tf.constant(x) for x in random_case((batch, tokens, labels))[:5]]
    program = tf.function(train_and_decode, jit_compile=True).experimental_get_compiler_ir(*arguments)("hlo")
    sizes = [np.prod(list(map(int, shape.split(",")))) for shape in re.findall(r"f32\[([\d,]+)\]", program)]
    assert max(sizes) <= 2 * batch * labels * max(tokens, labels)
