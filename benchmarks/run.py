"""Train and time kerascrf beside its peers on one corpus: `python benchmarks/run.py CORPUS`.

CORPUS is a folder with train.*, dev.* and test.* in any format that kerascrf reads. Every run is a process of its
own, one at a time. The figures go to standard output as JSON Lines, and the ratios follow as a table.
"""

import argparse
import json
import statistics
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kept import Figures
from measuring import train
from rivals import EPOCHS, NEURAL, as_peers_read_them, run_peer

from kerascrf._system.terminal import table
from kerascrf.settings import SPLITS

# The sizes at which the neural peers train.
REFERENCE = "--features word --feature-dim 100 --char-dim 30 --char-filters 50 --max-chars 20 --units 128 "
REFERENCE += "--dropout 0.5 --batch-size 32 --epochs 3"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--peers", nargs="*", choices=EPOCHS, default=["tfa", "torch", "crfsuite"])
    parser.add_argument("--seeds", type=int, default=3, help="how many runs with the default settings")
    parser.add_argument("--keep", type=Path, help="a new folder to leave the runs in")
    arguments = parser.parse_args()
    files = {split: next(arguments.corpus.glob(f"{split}*"), None) for split in SPLITS}
    if missing := [split for split, path in files.items() if not path]:
        parser.error(f"{arguments.corpus} has no {' and no '.join(missing)} file")

    if arguments.keep and arguments.keep.exists():
        parser.error(f"{arguments.keep} exists already")

    with tempfile.TemporaryDirectory() as scratch:
        runs = arguments.keep or Path(scratch)
        columns = as_peers_read_them(files, Path(scratch))
        peers = {peer: _shown(run_peer(peer, columns)) for peer in arguments.peers}
        reference = _ours(runs / "reference", files, *REFERENCE.split())
        defaults = [_ours(runs / f"seed-{seed}", files, f"--seed={seed}") for seed in range(arguments.seeds)]
        race = _race(runs, files, peers["torch"]["dev_f1"]) if "torch" in peers else None
        tagging = _tagging(runs / "seed-0", arguments.corpus) if defaults else None
    print(table(_summary(peers, reference, defaults, race, tagging)))


def _ours(out: Path, files: Mapping[str, Path], *flags: str) -> Figures:
    metrics = train(out, lambda: files, flags)
    return _shown(
        {"run": out.name, "command_seconds": round(metrics["command_seconds"], 1)}
        | {name: round(metrics[name]) for name in ("epochs", "train_seconds", "train_tokens_per_s")}
        | {f"{split}_f1": round(100 * metrics[split]["f1"], 2) for split in ("dev", "test")}
    )


def _race(runs: Path, files: Mapping[str, Path], dev_f1: float) -> Figures | None:
    """The default run of the fewest epochs that reaches this dev F1."""
    attempts = (_ours(runs / f"epochs-{n}", files, f"--epochs={n}") for n in (3, 4, 6, 8, 12, 16))
    return next((figures for figures in attempts if figures["dev_f1"] >= dev_f1), None)


def _tagging(run: Path, corpus: Path) -> Figures:
    from tagging import measure

    return _shown(measure(run, corpus))


def _shown(figures: Figures) -> Figures:
    print(json.dumps(figures), flush=True)
    return figures


def _summary(
    peers: Mapping[str, Figures],
    reference: Figures,
    defaults: list[Figures],
    race: Figures | None,
    tagging: Figures | None,
) -> list[list[str]]:
    rows = [["", "kerascrf", "peer", "ratio"]]

    def compare(what: str, ours: float, key: str, among: tuple[str, ...], best: Any = max) -> None:
        if rivals := [(peers[name][key], name) for name in among if name in peers]:
            theirs, name = best(rivals)
            rows.append([what, f"{ours:,g}", f"{name} {theirs:,g}", f"{ours / theirs:.2f}"])

    compare("training tokens/s, reference sizes", reference["train_tokens_per_s"], "train_tokens_per_s", NEURAL)
    if race:
        compare("seconds to the peer's dev F1, whole command", race["command_seconds"], "train_seconds", ("torch",))
    if defaults and tagging:
        mean = {name: statistics.mean(run[name] for run in defaults) for name in ("train_tokens_per_s", "test_f1")}
        compare("training tokens/s, defaults", round(mean["train_tokens_per_s"]), "train_tokens_per_s", NEURAL)
        compare(f"test F1, mean of {len(defaults)}", round(mean["test_f1"], 2), "test_f1", tuple(peers))
        compare("tagging tokens/s", tagging["tag_tokens_per_s"], "tag_tokens_per_s", NEURAL)
        compare("tagging tokens/s", tagging["tag_tokens_per_s"], "tag_tokens_per_s", ("crfsuite",))
        compare("one sentence, ms", tagging["one_sentence_ms"], "one_sentence_ms", NEURAL, min)
    return rows


if __name__ == "__main__":
    main()
