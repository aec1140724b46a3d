"""The CRF functions and the model wrapper of `tfa.text`."""

from kerascrf.compat.tfa.text.crf import (
    crf_binary_score,
    crf_constrained_decode,
    crf_decode,
    crf_filtered_inputs,
    crf_forward,
    crf_log_likelihood,
    crf_log_norm,
    crf_multitag_sequence_score,
    crf_sequence_score,
    crf_unary_score,
    viterbi_decode,
)
from kerascrf.compat.tfa.text.crf_wrapper import CRFModelWrapper

__all__ = [
    "CRFModelWrapper",
    "crf_binary_score",
    "crf_constrained_decode",
    "crf_decode",
    "crf_filtered_inputs",
    "crf_forward",
    "crf_log_likelihood",
    "crf_log_norm",
    "crf_multitag_sequence_score",
    "crf_sequence_score",
    "crf_unary_score",
    "viterbi_decode",
]
