"""Measure this checkout beside a git commit, by the wall clock and in turns, and print a Markdown table.

    python benchmarks/beside_commit.py [COMMIT] CORPORA [--vectors FILE] [--rows ROW...]

CORPORA holds the folders conll2003, resume and pku-words. A figure is the median of its rounds, and a peer's the best
of three. Each version tags with a model of its own, trained briefly on the start of the corpus. Those models, and
the figures of the whole runs, are kept in --runs for as long as the version's source is the same.
"""

import argparse
import compileall
import io
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple, Self

from experiments import CORPORA, Files
from kept import Figures, Kept
from measuring import Worker, train
from rivals import as_peers_read_them, run_peer
from shapes import CHAINS, SHAPES, Shape, files_of, whole_files
from tables import rate, table
from tagging import prose

from kerascrf.data import Sentence, read

ROOT = Path(__file__).resolve().parents[1]
WORKER = Path(__file__).with_name("beside_worker.py")
RELEASE = "f2d7e04"
ENGLISH, TAGGED_CORPORA = "conll2003", ("conll2003", "resume", "pku-words")
PART_SENTENCES = 3500  # enough of each corpus to get the network of a large one
PARTS = {name: Shape(CORPORA[name].title, PART_SENTENCES, corpus=name, documents=True) for name in TAGGED_CORPORA}
SHAPES_AND_PARTS = SHAPES | PARTS
MANY_LABELS_EPOCHS = 3  # decoding is faster once the scores tell the labels apart
CHAIN_METHODS = ("top_k", "entropy", "sample", "log_marginals")
LABEL_COUNTS = (3, 50, 300)
MAX_KERAS_ROUNDS, MAX_COMMAND_ROUNDS = 5, 2  # these take seconds
RATE = "tokens/s"


class Row(NamedTuple):
    """One measure of the commit and of this checkout, with that of a peer or a baseline if it has one."""

    title: str
    unit: str
    before: float
    now: float
    rival: str = ""
    rival_figure: float = 0.0

    def cells(self) -> list[str]:
        shown = rate if self.unit == RATE else lambda figure: f"{figure:,.3g}" if figure < 100 else f"{figure:,.0f}"
        speed_up = self.now / self.before if self.unit == RATE else self.before / self.now
        own = [f"{self.title}, {self.unit}", shown(self.before), shown(self.now), f"{speed_up:.2f}"]
        if not self.rival:
            return [*own, "", ""]
        ratios = f"{self.before / self.rival_figure:.2f}; {self.now / self.rival_figure:.2f}"
        return [*own, f"{self.rival} {shown(self.rival_figure)}", ratios]


@dataclass(frozen=True)
class Version:
    """One version of the package: the folder that holds it, and the folder of its runs."""

    checkout: Path
    runs: Path

    @classmethod
    def of(cls, checkout: Path, all_runs: Path) -> Self:
        """Compile the package as installing it would, and name the folder of its runs by a checksum of its source."""
        compileall.compile_dir(checkout / "kerascrf", quiet=1)
        source = b"".join(path.read_bytes() for path in sorted(checkout.glob("kerascrf/**/*.py")))
        return cls(checkout, all_runs / f"{zlib.crc32(source):08x}")

    def train(self, name: str, files: Files, *flags: str) -> Figures:
        """Train from the start, in place of any run of this name, and give the metrics."""
        shutil.rmtree(self.runs / name, ignore_errors=True)
        return train(self.runs / name, lambda: files, flags, self.checkout)

    def train_once(self, name: str, files: Files, *flags: str) -> Figures:
        """Give the metrics of the run of this name, which is trained only if it has not been finished before."""
        kept = Kept(self.runs / "figures", ["train"], [name])
        kept.once("train", name, partial(self.train, name, files, *flags))
        return kept.all()[f"{name}.train"]


@dataclass(frozen=True)
class Bench:
    """The two versions, the commit's first, and what they are measured on."""

    versions: tuple[Version, Version]
    corpora: Path
    data: Path  # where the files that are cut from the corpora are kept
    vectors: Path | None
    rounds: int

    def files(self, shape: str) -> Files:
        return files_of(SHAPES_AND_PARTS[shape], self.corpora, self.data / shape)

    def whole_files(self, corpus: str) -> Files:
        return whole_files(corpus, self.corpora, self.data / corpus)

    def test_sentences(self, corpus: str) -> list[Sentence]:
        return read(self.whole_files(corpus)["test"]).sentences

    def models(self, shape: str) -> list[Path]:
        """Give each version's short run on a shape, which serves only to time tagging."""
        epochs = 1 if shape in PARTS else MANY_LABELS_EPOCHS
        files = {split: path for split, path in self.files(shape).items() if split != "test"}
        for version in self.versions:
            version.train_once(shape, files, f"--epochs={epochs}")
        return [version.runs / shape for version in self.versions]

    def peer(self, name: str, corpus: str) -> Figures:
        """Train a peer on the same part of a corpus as `models`, and time it on the whole test file."""
        files = self.files(corpus) | {"test": self.whole_files(corpus)["test"]}
        with tempfile.TemporaryDirectory() as folder:
            return run_peer(name, as_peers_read_them(files, Path(folder)), epochs=1)

    @contextmanager
    def workers(self) -> Iterator[list[Worker]]:
        """Provide a process of each version, which times the jobs of beside_worker.py."""
        with ExitStack() as stack:
            started = (Worker([sys.executable, WORKER], version.checkout) for version in self.versions)
            yield [stack.enter_context(closing(worker)) for worker in started]

    def time_tagging(self, shape: str, request: dict[str, Any]) -> list[float]:
        """Ask each version for a job with its own model of a shape, and give the two figures."""
        runs = self.models(shape)
        with self.workers() as workers:
            jobs = [partial(worker.ask, run=run, **request) for worker, run in zip(workers, runs, strict=True)]
            return in_turns(jobs, self.rounds)


def in_turns(jobs: Sequence[Callable[[], float]], rounds: int) -> list[float]:
    """Run each job once a round, so that a slow spell of the machine hits them alike, and give each one's median."""
    by_round = [[job() for job in jobs] for _ in range(rounds)]
    return [median(figures) for figures in zip(*by_round, strict=True)]


def rate_request(method: str, sentences: list[Sentence], texts: list[str] | None = None) -> dict[str, Any]:
    """Ask for the rate of a tagger's method on the tokens of these sentences, or on their raw `texts`."""
    tokens = [sentence.tokens for sentence in sentences]
    return {"job": "tagging_rate", "method": method, "inputs": texts or tokens, "tokens": sum(map(len, tokens))}


def small_run(bench: Bench) -> Iterator[Row]:
    def command_seconds(version: Version) -> float:
        return version.train("few", bench.files("few"), "--epochs=3")["command_seconds"]

    jobs = [partial(command_seconds, version) for version in bench.versions]
    figures = in_turns(jobs, min(bench.rounds, MAX_COMMAND_ROUNDS))
    yield Row("The whole command on 200 sentences, 3 epochs", "s", *figures)


def whole_run(bench: Bench, with_vectors: bool) -> Iterator[Row]:
    name, title, flags = "whole", "The default run on CoNLL-2003", []
    if with_vectors:
        assert bench.vectors
        name, title, flags = f"whole-{bench.vectors.stem}", f"{title} with vectors", [f"--vectors={bench.vectors}"]
    runs = [version.train_once(name, bench.whole_files(ENGLISH), *flags) for version in bench.versions]
    scores = "; ".join(f"{100 * run['test']['f1']:.1f}" for run in runs)
    yield Row(f"{title} (test F1 {scores})", "s", *(run["command_seconds"] for run in runs))


def entities(bench: Bench) -> Iterator[Row]:
    sentences = bench.test_sentences(ENGLISH)
    documents = (list(members) for _, members in groupby(sentences, lambda sentence: sentence.document))
    texts = ["\n\n".join(paragraph for paragraph, _ in prose(document)) for document in documents]
    figures = bench.time_tagging(ENGLISH, rate_request("entities", sentences, texts))
    yield Row("`entities` on the raw documents of CoNLL-2003", RATE, *figures)


def tag(bench: Bench) -> Iterator[Row]:
    for corpus in TAGGED_CORPORA:
        figures = bench.time_tagging(corpus, rate_request("tag", bench.test_sentences(corpus)))
        peer = bench.peer("crfsuite", corpus)["tag_tokens_per_s"]
        yield Row(f"`tag` on {CORPORA[corpus].title}", RATE, *figures, "CRFsuite", peer)


def one_sentence(bench: Bench) -> Iterator[Row]:
    sentences = [sentence.tokens for sentence in bench.test_sentences(ENGLISH)]
    figures = bench.time_tagging(ENGLISH, {"job": "one_sentence_ms", "sentences": sentences})
    yield Row("One sentence", "ms", *figures, "PyTorch", bench.peer("torch", ENGLISH)["one_sentence_ms"])


def confidences(bench: Bench) -> Iterator[Row]:
    sentences = read(bench.files("300-labels")["test"]).sentences
    figures = bench.time_tagging("300-labels", rate_request("predict", sentences))
    yield Row("`predict`, with confidences and 300 labels", RATE, *figures)


def chain(bench: Bench) -> Iterator[Row]:
    shape, rounds = CHAINS[-1], min(bench.rounds, MAX_KERAS_ROUNDS)
    with bench.workers() as workers:
        for method in CHAIN_METHODS:
            jobs = [partial(worker.ask, job="chain_ms", method=method, shape=shape) for worker in workers]
            yield Row(f"`{method}` at {shape}", "ms", *in_turns(jobs, rounds))


def keras_model(bench: Bench) -> Iterator[Row]:
    rounds = min(bench.rounds, MAX_KERAS_ROUNDS)
    with bench.workers() as workers:
        for method in ("fit", "predict"):
            for labels in LABEL_COUNTS:
                jobs = [partial(worker.ask, job="model_rate", method=method, labels=labels) for worker in workers]
                before, now, softmax = in_turns([*jobs, partial(jobs[-1], softmax=True)], rounds)
                yield Row(f"`CRFModel.{method}` with {labels} labels", RATE, before, now, "softmax", softmax)


ROWS: dict[str, Callable[[Bench], Iterator[Row]]] = {
    "small": small_run,
    "entities": entities,
    "tag": tag,
    "sentence": one_sentence,
    "confidences": confidences,
    "chain": chain,
    "model": keras_model,
    "conll": partial(whole_run, with_vectors=False),
    "vectors": partial(whole_run, with_vectors=True),
}


def extract(commit: str, folder: Path) -> Path:
    """Write the package as a commit has it into a folder, and give that folder."""
    archive = subprocess.run(["git", "archive", commit, "kerascrf"], cwd=ROOT, stdout=subprocess.PIPE)
    if archive.returncode:
        sys.exit(f"git cannot give the package of {commit}. Name a commit of this repository.")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return folder


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("commit", metavar="COMMIT", nargs="?", default=RELEASE, help=f"by default {RELEASE}")
    parser.add_argument("corpora", metavar="CORPORA", type=Path)
    parser.add_argument("--vectors", metavar="FILE", type=Path, help="English vectors, for the row `vectors`")
    parser.add_argument("--rows", nargs="+", choices=ROWS, help="which to measure, in this order (default: all)")
    parser.add_argument("--rounds", type=int, default=7, help="of each tagging job; slower ones get fewer")
    parser.add_argument("--runs", type=Path, default=Path("runs/beside"), help="where the work is kept")
    given = parser.parse_args()
    given.rows = given.rows or [name for name in ROWS if name != "vectors" or given.vectors]
    if "vectors" in given.rows and not (given.vectors and given.vectors.is_file()):
        parser.error("the row `vectors` needs --vectors with the path of a file")
    if missing := [name for name in TAGGED_CORPORA if not (given.corpora / name).is_dir()]:
        parser.error(f"{given.corpora} has no folder {' and no '.join(missing)}")
    return given


def main() -> None:
    given = parse_arguments()
    lines = [["", given.commit, "This checkout", "Speed-up", "Beside", "Each over that"]]
    with tempfile.TemporaryDirectory() as folder:
        versions = Version.of(extract(given.commit, Path(folder)), given.runs), Version.of(ROOT, given.runs)
        bench = Bench(versions, given.corpora, given.runs / "data", given.vectors, given.rounds)
        try:
            for name in given.rows:
                for row in ROWS[name](bench):
                    lines.append(row.cells())
                    print("Measured:", *lines[-1], sep="  ", file=sys.stderr)
        finally:  # a failure or an interruption loses no finished row
            print(table(lines))


if __name__ == "__main__":
    main()
