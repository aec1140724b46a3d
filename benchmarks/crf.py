"""Times the CRF beside tensorflow-addons (graph and XLA) and pytorch-crf. Prints Markdown tables.

python benchmarks/crf.py [loss] [viterbi] [epoch] [--shapes 32,50,9 ...]
"""

import argparse
import math
import random
import statistics
import sys
from pathlib import Path

from measuring import Worker

SHAPES = ["1,25,9", "32,50,9", "64,128,28", "32,64,128", "8,1000,17"]
PEERS = {"addons, graph": ("tfa", "graph"), "addons, XLA": ("tfa", "xla"), "pytorch-crf": ("torch", "graph")}
OURS = {"kerascrf": ("kerascrf", "graph"), "kerascrf, unknown shapes": ("kerascrf", "dynamic")}
ROUNDS = 2
WORKER = Path(__file__).with_name("crf_worker.py")


def seconds(answers: dict[str, dict[str, float]]) -> dict[str, float]:
    """Return each library's time, provided that every library found the same loss."""
    losses = [answer["loss"] for answer in answers.values()]
    if not all(math.isclose(loss, losses[0], rel_tol=2e-3, abs_tol=0.05) for loss in losses):
        sys.exit(f"the libraries disagree: {answers}")
    return {name: answer["seconds"] for name, answer in answers.items()}


def compare(workers: dict[str, Worker], task: str, shapes: list[list[int]]) -> None:
    """Print a table of every library's time for one task at each shape, with and without BIOES constraints."""
    entries = PEERS | OURS
    print(f"\n| {task}, ms | constraints | {' | '.join(entries)} | speed-up | without addons' XLA |")
    print("| --- " * (len(entries) + 4) + "|")
    ratios, ratios_without_xla = [], []
    for shape in shapes:
        for constrained in (False, True):
            request = {"task": task, "shape": shape, "constrained": constrained}
            rounds = [
                seconds({name: workers[library].ask(mode=mode, **request) for name, (library, mode) in entries.items()})
                for _ in range(ROUNDS)
            ]
            best = {name: min(times[name] for times in rounds) for name in entries}
            ratios.append(min(best[name] for name in PEERS) / best["kerascrf"])
            ratios_without_xla.append(min(best[name] for name in PEERS if PEERS[name][1] != "xla") / best["kerascrf"])
            cells = [
                *(f"{1000 * time:.2f}" for time in best.values()),
                f"{ratios[-1]:.1f}",
                f"{ratios_without_xla[-1]:.1f}",
            ]
            print(f"| {shape} | {'BIOES' if constrained else 'none'} | {' | '.join(cells)} |", flush=True)
    idle = workers["kerascrf"].ask(task="nothing", mode="graph", shape=shapes[0], constrained=False)["seconds"]
    means = [f"{statistics.geometric_mean(column):.1f}" for column in (ratios, ratios_without_xla)]
    print(f"| geometric mean {'| ' * (len(entries) + 1)}| {' | '.join(means)} |")
    print(f"\nA tf.function that does nothing takes {1000 * idle:.2f} ms.")


def epoch(workers: dict[str, Worker]) -> None:
    """Print the time for 200 batches of 200 lengths, compiling included. The XLA peer would compile each anew."""
    lengths = random.Random(0).sample(range(5, 205), 200)
    print(f"\n| epoch, s | {' | '.join(workers)} |\n{'| --- ' * (len(workers) + 1)}|")
    for labels in (9, 28):
        request = {"mode": "dynamic", "batch": 32, "lengths": lengths, "labels": labels}
        times = seconds({library: worker.ask(**request) for library, worker in workers.items()})
        print(f"| {labels} labels | {' | '.join(f'{time:.2f}' for time in times.values())} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=["epoch", "loss", "viterbi"])
    parser.add_argument("--shapes", nargs="+", default=SHAPES, metavar="BATCH,TOKENS,LABELS")
    parser.add_argument(
        "--clock", choices=["wall", "cpu"], default="wall", help="CPU time suffers less on a busy machine"
    )
    for peer in ("tfa", "torch"):
        parser.add_argument(f"--{peer}", type=Path, metavar="PYTHON", help="an environment that has this peer already")
    arguments = parser.parse_args()
    pythons = {peer: getattr(arguments, peer) or _python_for(peer) for peer in ("tfa", "torch")}
    pythons["kerascrf"] = Path(sys.executable)
    workers = {name: Worker([python, WORKER, name, arguments.clock]) for name, python in pythons.items()}
    for worker in workers.values():
        worker.answer()
    for task in arguments.tasks:
        if task == "epoch":
            epoch(workers)
        else:
            compare(workers, task, [[int(size) for size in shape.split(",")] for shape in arguments.shapes])


def _python_for(peer: str) -> Path:
    from environments import python_for

    return python_for(peer)


if __name__ == "__main__":
    main()
