import re

import numpy as np
import pytest

from kerascrf.crf import LinearChain

from .oracles import BACKEND, backpropagate, numpy, tensorflow_only

EMISSIONS, TRANSITIONS = np.zeros((2, 5, 3), "float32"), np.zeros((3, 3), "float32")
TAGS, CHAIN = np.zeros((2, 5), "int32"), LinearChain(EMISSIONS, TRANSITIONS)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (
            lambda: LinearChain(EMISSIONS[0], TRANSITIONS),
            "emissions: expected shape [batch, tokens, labels], but got [5, 3]",
        ),
        (
            lambda: LinearChain(EMISSIONS, np.eye(4)),
            "transitions: expected shape [labels, labels] = [3, 3], but got [4, 4]",
        ),
        (lambda: LinearChain(EMISSIONS, None), "transitions: expected shape [labels, labels], but got None"),
        (lambda: LinearChain(EMISSIONS, TRANSITIONS, [5, 2]), "mask: expected shape [batch, tokens], but got [2]"),
        (
            lambda: LinearChain(EMISSIONS, TRANSITIONS, TAGS.T),
            "mask: expected shape [batch, tokens] = [2, 5], but got [5, 2]",
        ),
        (lambda: LinearChain(EMISSIONS, TRANSITIONS, end=[0.0]), "end: expected shape [labels] = [3], but got [1]"),
        (lambda: CHAIN.log_prob(EMISSIONS), "tags: expected shape [batch, tokens], but got [2, 5, 3]; for one-hot"),
        (lambda: CHAIN.log_prob(TAGS + 3), "tags: expected ids from 0 to 2, but got 3 at [0, 0]"),
        (lambda: CHAIN.score(TAGS - 100), "but got -100"),
        (lambda: CHAIN.log_prob(TAGS + 0.5), "but got 0.5"),
        (lambda: CHAIN.restrict(TAGS), "allowed: expected shape [batch, tokens, labels], but got [2, 5]"),
        (lambda: CHAIN.top_k(0), "k: expected a positive integer, but got 0"),
    ],
)
def test_a_mistake_names_the_argument_what_was_expected_and_what_came(mistake, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        mistake()


@pytest.mark.skipif(BACKEND == "torch", reason="raises at once")
def test_under_xla_a_tag_out_of_range_has_probability_zero():
    if BACKEND == "jax":
        from jax import jit
    else:
        import tensorflow as tf

        jit = tf.function(jit_compile=True)
    scores = numpy(jit(lambda tags: CHAIN.log_prob(tags))(np.array([[0, 1, 3, 0, 0], [0] * 5], "int32")))
    assert np.isneginf(scores).tolist() == [True, False]


@tensorflow_only
def test_a_graph_raises_at_run_time():
    import tensorflow as tf

    signature = [tf.TensorSpec([None, None], "int32")]
    graph = tf.function(lambda tags: CHAIN.score(tags), signature)
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"tags: expected ids from 0 to\W+2\W+but got.*7"):
        graph(TAGS + 7)
    for _ in range(300):  # the check must not race the operators that read the tags
        with pytest.raises(tf.errors.InvalidArgumentError, match=r"tags: expected shape.*2 5\W+but got\W+5 2"):
            graph(TAGS.T)
    with pytest.raises(tf.errors.InvalidArgumentError, match="tags_must_be_batch_by_tokens"):
        tf.function(lambda tags: CHAIN.score(tags), signature, jit_compile=True)(TAGS.T)


def test_a_second_derivative_raises_rather_than_being_wrong():
    def gradient(emissions):
        return backpropagate(lambda x: LinearChain(x, TRANSITIONS).log_partition(), [emissions], np.ones(2))[1][0]

    with pytest.raises((NotImplementedError, LookupError), match="first derivatives only"):
        backpropagate(gradient, [EMISSIONS], EMISSIONS + 1)
