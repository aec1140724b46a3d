"""Times Viterbi decoding with each form of its step, under XLA and in ONNX Runtime. Prints a Markdown table.

python benchmarks/viterbi_step.py
"""

import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any
from unittest import mock

import numpy as np
import onnxruntime
import tensorflow as tf
from crf_worker import problem

from kerascrf.crf import LinearChain, viterbi, viterbi_step
from kerascrf.export.onnx_file import to_onnx

BATCH, TOKENS = 64, 32
CHAINS = [(73, "BIOES"), (265, "BIOES"), (300, "none")]
ROUNDS = 9
BLOCK_STEPS = {"grouped": viterbi_step.grouped_step, "pruned": viterbi_step.pruned_step}

Job = Callable[[], Any]


def forms_to_time(runtime: str, constraints: str) -> list[str]:
    """List the textbook's form, and the others that can serve these constraints in this runtime."""
    forms = ["dense"]
    if constraints == "BIOES":
        forms.append("sparse")
    block_form = "pruned" if runtime == "ONNX" else "grouped"
    forms.append(f"sparse, {block_form}" if constraints == "BIOES" else block_form)
    return forms


def make_job(runtime: str, form: str, emissions: np.ndarray, transitions: np.ndarray) -> Job:
    """Build a decoder that takes this form of the step, and return a call of it on the emissions."""
    legal = np.isfinite(transitions) if form.startswith("sparse") else None
    block_step = BLOCK_STEPS.get(form.removeprefix("sparse, "), viterbi_step.dense_step)

    def make_step(transitions: Any, pairs: Any = None) -> viterbi_step.ViterbiStep:
        return block_step(transitions) if pairs is None else viterbi_step.sparse_step(transitions, pairs)

    def decode(emissions: Any) -> dict[str, Any]:
        return {"tags": LinearChain(emissions, transitions, legal=legal).decode()}

    with mock.patch.object(viterbi, "make_step", make_step), mock.patch.object(viterbi_step, "make_step", make_step):
        if runtime == "XLA":
            tensor = tf.constant(emissions)
            function = tf.function(decode, jit_compile=True, autograph=False).get_concrete_function(tensor)
            return lambda: [function(tensor)["tags"].numpy()]
        model = to_onnx(decode, [tf.TensorSpec([None, None, len(transitions)], name="emissions")], {})
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # idle threads would spin, and count as CPU time
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return partial(session.run, None, {"emissions": emissions})


def milliseconds(jobs: dict[str, Job]) -> dict[str, float]:
    """Return each job's median CPU time over interleaved rounds, provided that all find the same tags."""
    for job in jobs.values():
        np.testing.assert_array_equal(job(), jobs["dense"]())
    times: dict[str, list[float]] = {form: [] for form in jobs}
    for _ in range(ROUNDS):
        for form, job in jobs.items():
            begun = time.process_time()
            job()
            times[form].append(time.process_time() - begun)
    return {form: 1000 * statistics.median(seconds) for form, seconds in times.items()}


def main() -> None:
    columns = ["dense", "sparse", "grouped", "sparse, grouped", "pruned", "sparse, pruned"]
    print(f"| CPU ms | labels | constraints | {' | '.join(columns)} |")
    print("| --- " * (len(columns) + 3) + "|")
    for runtime in ("XLA", "ONNX"):
        for labels, constraints in CHAINS:
            forms = forms_to_time(runtime, constraints)
            emissions, transitions, _, _ = problem(BATCH, TOKENS, labels, constraints == "BIOES", -np.inf)
            times = milliseconds({form: make_job(runtime, form, emissions, transitions) for form in forms})
            cells = [f"{times[form]:.2f}" if form in times else "" for form in columns]
            print(f"| {runtime} | {labels} | {constraints} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
