"""What a step minimises, summed over its sentences."""

import numpy as np
import tensorflow as tf

from kerascrf.crf import LinearChain
from kerascrf.crf.scan import Tensor
from kerascrf.data.tagset import Tagset
from kerascrf.text.encoded_corpus import Examples, TeacherTargets


class Loss:
    """The labels' negative log-likelihood, with unknown ones marginalised, plus the divergence from any teacher."""

    def __init__(self, examples: Examples, tagset: Tagset, head: str) -> None:
        self.choices, self.lesson, self.softmax = tagset.choices, examples.lesson, head == "softmax"
        self.partial = examples.tags.max() >= len(tagset.states)

    def __call__(self, chain: LinearChain, shard: dict[str, Tensor]) -> Tensor:
        allowed = tf.gather(self.choices, shard["tags"])
        if self.softmax:
            scores = tf.where(allowed, tf.nn.log_softmax(chain.emissions), -1e30)
            log_probs = tf.where(chain.mask, tf.reduce_logsumexp(scores, 2), 0.0)
        else:
            log_probs = chain.partial_log_prob(allowed) if self.partial else chain.log_prob(shard["tags"])
        loss = -tf.reduce_sum(log_probs)
        return loss + divergence(self.lesson, shard["lesson"], chain) if self.lesson else loss


def divergence(lesson: TeacherTargets, emissions: Tensor, student: LinearChain) -> Tensor:
    """The Kullback-Leibler divergence of the student's distribution over paths from the teacher's.

    A path's score is linear in how often it uses each weight, and the teacher's marginals are those counts' means.
    """
    taught = [tf.cast(emissions, tf.float32), *map(tf.constant, (lesson.transitions, lesson.start, lesson.end))]
    with tf.GradientTape() as tape:
        tape.watch(taught)
        total = LinearChain(
            taught[0], taught[1], student.mask, taught[2], taught[3], starts=student.starts
        ).log_partition()
    marginals = map(tf.stop_gradient, tape.gradient(total, taught))
    own = (student.emissions, student.transitions, student.start, student.end)
    expected = [
        tf.reduce_sum(count * tf.where(theirs > -np.inf, ours - theirs, 0.0))
        for count, ours, theirs in zip(marginals, own, taught, strict=True)
    ]
    return tf.reduce_sum(student.log_partition() - tf.stop_gradient(total)) - tf.add_n(expected)
