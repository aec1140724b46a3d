"""From users' files to labelled sentences and back, without TensorFlow."""

from kerascrf.data.corpus import Corpus, Problem, Sentence
from kerascrf.data.options import ReadOptions
from kerascrf.data.reading import read

__all__ = ["Corpus", "Problem", "ReadOptions", "Sentence", "read"]
