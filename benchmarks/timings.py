"""Time every command, function, artifact and client, on small and large inputs.

CORPORA holds the folders conll2003 and uner-zh. Stop it at any time: started again, it goes on where it was.
"""

import argparse
import json
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from kept import Figures, Kept
from measuring import KERASCRF, seconds, train
from rivals import run_peer
from shapes import DOCUMENT, QUERY, SHAPES, files_of, pieces

import kerascrf
from kerascrf.data import read

ROOT = Path(__file__).parents[1]
STAGES = ("train", "peer", "tag", "saved", "commands", "clients", "keras", "page")
EPOCHS = 3
Files = Callable[[], dict[str, Path]]


def command(*arguments: Any) -> float:
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return seconds(partial(subprocess.run, list(map(str, arguments)), check=True, **quiet))


def sentences_of(path: Path) -> list[list[str]]:
    return [sentence.tokens for sentence in read(path).sentences]


def tag(run: Path, files: Files) -> Figures:
    tagger, sentences = kerascrf.load(run), sentences_of(files()["test"])
    tokens, texts, long = sum(map(len, sentences)), list(map(" ".join, sentences)), pieces(sentences, DOCUMENT)
    return {
        "tag": tokens / seconds(partial(tagger.tag, sentences), 3),
        "predict": tokens / seconds(partial(tagger.predict, sentences), 3),
        "entities": tokens / seconds(partial(tagger.entities, texts), 3),
        "query_ms": 1e3 * median(seconds(partial(tagger.tag, [query])) for query in pieces(sentences, QUERY)[:300]),
        "document_ms": 1e3 * median(seconds(partial(tagger.tag, [document])) for document in long),
    }


def saved(run: Path, files: Files) -> Figures:
    from timings_keras import artifacts

    return artifacts(run, sentences_of(files()["test"]), seconds)


def commands(run: Path, file: Path) -> Figures:
    """Each command's seconds, and those of the work that it cannot do without, as its baseline."""
    start, tensorflow = command(*KERASCRF, "--help"), command(sys.executable, "-c", "import keras")
    reading, sentences, tagger = seconds(partial(read, file)), sentences_of(file), kerascrf.load(run)
    tagging, scratch = seconds(partial(tagger.predict, sentences)), file.with_name("scratch")
    scratch.with_suffix(".txt").write_text("".join(" ".join(tokens) + "\n" for tokens in sentences), "utf-8")
    onnx, page = run / "model.onnx", scratch.with_suffix(".html")
    return {
        "inspect": (command(*KERASCRF, "inspect", file), start + reading),
        "convert": (command(*KERASCRF, "convert", file, scratch.with_suffix(".jsonl"), "--force"), start + reading),
        "tag": (command(*KERASCRF, "tag", run, scratch.with_suffix(".txt")), start + tagging),
        "evaluate --html": (command(*KERASCRF, "evaluate", onnx, file, "--html", page), start + reading + tagging),
        "audit": (command(*KERASCRF, "audit", run, file), start + reading + tagging + tensorflow),
        "export --quantize": (command(*KERASCRF, "export", run, "--quantize"), start + tensorflow),
    }


def clients(run: Path, files: Files) -> Figures:
    """Milliseconds from sending a line to its answer, for a query and for a document, once the client is warm."""
    sentences, onnx, scripts = sentences_of(files()["test"]), (run / "model.onnx").resolve(), ROOT / "export"
    queries = list(map(" ".join, pieces(sentences, QUERY)[:300]))
    documents = list(map(" ".join, pieces([[*tokens, "."] for tokens in sentences], DOCUMENT)[:3]))
    web = (scripts / "javascript" / "tag.js").read_text("utf-8").replace("onnxruntime-node", "onnxruntime-web")

    def timed(ask: Callable[[str], object]) -> list[float]:
        return [1e3 * median(seconds(partial(ask, text)) for text in texts) for texts in (queries, documents)]

    def started(folder: str, *arguments: Any) -> list[float]:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(arguments, cwd=scripts / folder, encoding="utf-8", **pipes) as client:

            def ask(text: str) -> None:
                print(text, file=client.stdin, flush=True)
                json.loads(client.stdout.readline())

            return timed(ask)

    tagger = kerascrf.load(run)
    return {
        "`tagger.entities`, the baseline": timed(lambda text: tagger.entities([text])),
        "`kerascrf tag`": started("", *KERASCRF, "tag", onnx),
        "`tag_onnx.py`": started("python", sys.executable, "tag_onnx.py", onnx),
        "`tag_saved_model.py`": started("python", sys.executable, "tag_saved_model.py", onnx.parent / "saved_model/1"),
        "`tag.js`": started("javascript", "node", "tag.js", onnx),
        "The web page's runtime, in Node.js": started(
            "javascript", "node", "--input-type=module", "-e", web, "_", onnx
        ),
    }


def keras_calls() -> Figures:
    from timings_keras import calls

    return calls(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path, metavar="CORPORA")
    parser.add_argument("--runs", type=Path, default=Path("runs/timings"), help="where the work is kept")
    parser.add_argument("--stages", nargs="+", choices=STAGES, default=STAGES)
    parser.add_argument("--only", nargs="+", default=["*"], metavar="NAME", help=f"of {', '.join(SHAPES)}")
    given = parser.parse_args()
    kept, runs = Kept(given.runs / "figures", given.stages, given.only), given.runs
    files = {name: partial(files_of, shape, given.corpora, runs / "data" / name) for name, shape in SHAPES.items()}
    for name, shape in SHAPES.items():
        flags = [*shape.flags.split(), f"--epochs={EPOCHS if shape.copies == 1 else 1}"]
        kept.once("train", name, partial(train, runs / name, files[name], flags))
        if not shape.flags and shape.copies == 1:
            kept.once("peer", name, lambda name=name: run_peer("torch", list(files[name]().values()), 2))
        kept.once("tag", name, partial(tag, runs / name, files[name]))
    for name in ("few", "many"):
        kept.once("commands", name, lambda name=name: commands(runs / name, files[name]()["train"]))
    kept.once("clients", "english", partial(clients, runs / "english", files["english"]))
    for name in SHAPES:  # last, since they load TensorFlow into this process
        kept.once("saved", name, partial(saved, runs / name, files[name]))
    kept.once("keras", "english", keras_calls)
    if "page" in given.stages:
        from timings_page import write_page

        write_page(kept.all(), ROOT / "docs" / "speed.md")


if __name__ == "__main__":
    main()
