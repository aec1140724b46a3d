"""Knowledge distillation: a transformer that is fine-tuned on the training text, to teach the tagger.

This package imports no deep-learning library. `worker/` does, in a child process: Keras can have one backend a
process, the encoder needs torch where the student needs TensorFlow, and the memory is free again afterwards.
"""

from kerascrf.teacher.augmentation import augment
from kerascrf.teacher.calls import check, fine_tune, write_vectors
from kerascrf.teacher.scoring import TeacherScores, scores

__all__ = ["TeacherScores", "augment", "check", "fine_tune", "scores", "write_vectors"]
