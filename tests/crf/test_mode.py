from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from kerascrf.crf import without_xla
from kerascrf.crf.gradients import inference_only
from kerascrf.crf.mode import DEFAULT, EXPORT, TRAINING_STEP, assume_right_padded, current_mode, use_mode

from .oracles import random_case, tensorflow_only


def test_a_mode_holds_in_its_own_block_and_thread_alone():
    with pytest.raises(KeyboardInterrupt), use_mode(EXPORT), ThreadPoolExecutor() as pool:
        assert current_mode() == EXPORT
        assert pool.submit(current_mode).result() == DEFAULT
        raise KeyboardInterrupt
    assert current_mode() == DEFAULT


@tensorflow_only
@pytest.mark.parametrize(("mode", "expected"), [(DEFAULT, False), (TRAINING_STEP, False), (EXPORT, True)])
def test_only_an_export_leaves_out_the_backward_pass(mode, expected):
    with use_mode(mode):
        assert inference_only() == expected


def test_without_xla_inside_an_export_keeps_cudnn_out():
    with use_mode(EXPORT), without_xla():
        assert current_mode() == EXPORT


def test_a_promise_of_right_padding_never_reaches_the_shared_compiled_functions():
    with assume_right_padded():
        assert not current_mode().right_padded
    with use_mode(EXPORT), assume_right_padded():
        assert current_mode().right_padded


@tensorflow_only
def test_without_xla_a_tape_gets_gradients_of_marginals_that_were_computed_before_it_opened():
    import tensorflow as tf

    case = random_case((2, 3, 3))
    transitions = tf.Variable(case.transitions)
    chain = case._replace(transitions=transitions).chain()

    def gradient():
        with tf.GradientTape() as tape:
            first_label = chain.marginals()[..., 0]
        return tape.gradient(first_label, transitions)

    with without_xla():
        chain.marginals()
        found = gradient()
    np.testing.assert_allclose(found, gradient(), atol=1e-5)
