import numpy as np
import pytest
from keras import ops

from kerascrf.crf import LinearChain, viterbi_step
from kerascrf.crf.mode import TRAINING_STEP, use_mode

from .oracles import numpy, tensorflow_only


@pytest.mark.parametrize("form", ["dense_step", "grouped_step", pytest.param("pruned_step", marks=tensorflow_only)])
def test_each_form_finds_the_maximum_over_predecessors(form):
    rng = np.random.default_rng(0)
    best, transitions = rng.normal(0, 3, (20, 50)).astype("float32"), rng.normal(size=(50, 50)).astype("float32")
    step = getattr(viterbi_step, form)(ops.convert_to_tensor(transitions))
    found = step(ops.convert_to_tensor(best), ops.ones((20, 1)))
    np.testing.assert_array_equal(numpy(found), (best[:, :, None] + transitions).max(1))


def test_among_many_labels_a_tie_goes_to_the_first():
    emissions = np.zeros((2, 5, 60), "float32")
    emissions[0, :, [7, 59]] = emissions[1, :, 59] = 1
    assert numpy(LinearChain(emissions, np.zeros((60, 60))).decode()).tolist() == [[7] * 5, [59] * 5]


@tensorflow_only
@pytest.mark.parametrize("jit_compile", [False, True])
def test_a_training_step_prunes_only_where_xla_does_not_compile_it(jit_compile):
    import tensorflow as tf

    @tf.function(jit_compile=jit_compile, autograph=False)
    def step(best, transitions):
        return viterbi_step.make_step(transitions)(best, best[:, :1])

    with use_mode(TRAINING_STEP):
        graph = step.get_concrete_function(tf.TensorSpec([2, 60]), tf.TensorSpec([60, 60])).graph
    assert ("Where" in {operation.type for operation in graph.get_operations()}) != jit_compile
