"""The terms that a training step may add to the CRF's loss: distillation from a teacher, and R-Drop."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from kerascrf.crf import LinearChain
from kerascrf.crf.scan import Tensor
from kerascrf.text.encoded_corpus import TeacherTargets

RDROP_PASSES = 2
_DRAWN_FOR_EACH_PASS = ("embedded", "seeds")  # these have an axis for the passes, after that of the tokens


def teacher_divergence(teacher: TeacherTargets, teacher_emissions: Tensor, student: LinearChain) -> Tensor:
    """Compute KL(teacher || student) between the distributions over whole paths, summed over the batch.

    A path's score is linear in how often it uses each weight, and the teacher's marginals are those counts' means.

    Args:
        teacher: holds the teacher's transition, start and end scores.
        teacher_emissions: [batch, tokens, states], for the student's batch.
        student: the student's chain.
    """
    emissions = tf.cast(teacher_emissions, tf.float32)
    transitions, start, end = map(tf.constant, (teacher.transitions, teacher.start, teacher.end))
    teacher_scores = [emissions, transitions, start, end]
    with tf.GradientTape() as tape:
        tape.watch(teacher_scores)
        teacher_chain = LinearChain(emissions, transitions, student.mask, start, end, starts=student.starts)
        teacher_log_partition = teacher_chain.log_partition()
    expected_counts = map(tf.stop_gradient, tape.gradient(teacher_log_partition, teacher_scores))
    student_scores = (student.emissions, student.transitions, student.start, student.end)
    expected_score_gaps = [
        tf.reduce_sum(counts * tf.where(theirs > -np.inf, ours - theirs, 0.0))
        for counts, ours, theirs in zip(expected_counts, student_scores, teacher_scores, strict=True)
    ]
    log_partition_gap = student.log_partition() - tf.stop_gradient(teacher_log_partition)
    return tf.reduce_sum(log_partition_gap) - tf.add_n(expected_score_gaps)


def rdrop_batch(batch: dict[str, Tensor]) -> dict[str, Tensor]:
    """Double a batch for R-Drop: the rows of the second pass, with their own noise, stand below those of the first."""
    doubled = {}
    for name, values in batch.items():
        if name in _DRAWN_FOR_EACH_PASS:
            doubled[name] = tf.concat(tf.unstack(values, RDROP_PASSES, axis=2), 0)
        else:
            doubled[name] = tf.nest.map_structure(lambda tensor: tf.concat([tensor] * RDROP_PASSES, 0), values)
    return doubled


@tf.custom_gradient
def rdrop_gradient(emissions: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
    """Pass on the emissions of an `rdrop_batch` unchanged, and add R-Drop's gradient to theirs on the way back.

    R-Drop adds KL(other || own) to each pass's loss, with the other pass held fixed. The gradient of that is the
    pass's own marginals less the other's. The loss's gradient is the marginals less the labels, which both passes
    share, so the difference of the two gradients serves, at no cost. If labels are partly unknown, or there is a
    teacher, it is still that difference which is added.

    Args:
        emissions: [2 * batch, tokens, states].
    """

    def gradient(own: Tensor) -> Tensor:
        first, second = tf.split(own, RDROP_PASSES)
        other = tf.concat([second, first], 0)
        return 2 * own - other  # own + (own - other)

    return tf.identity(emissions), gradient
