"""The timings page, from whatever figures there are."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from kept import Figures
from shapes import CHAINS, DOCUMENT, QUERY, SHAPES
from tables import NOT_RUN, rate, table

Every = Mapping[str, Figures]  # by "name.stage"
Rows = Iterable[Sequence[str]]
PAGE = """\
# Timings

`python benchmarks/timings.py CORPORA` writes this page, and can be stopped and started again. The hardware and the
peer are those of the [benchmarks](benchmarks.md), which also say [where the gaps are](benchmarks.md#known-gaps).

The English rows train on 3,000 sentences of CoNLL-2003 unless their name says otherwise, and the Chinese one on 2,000
of Universal NER. For 3 and 300 labels, each entity's text decides its type. A query has {query} tokens, and a
document {document:,}. Rates are in tokens a second.

## Training

Three epochs, or one of the largest corpus. The command's time includes loading TensorFlow, compiling and exporting. The
peer, PyTorch with pytorch-crf, trains for two epochs. It has only the reference model, so the last rows have the first
for their baseline.

{training}

## Tagging in Python

Here a document is one sentence.

{tagging}

## The artifacts

Each is called directly, for all three outputs, with its runtime's default threads and batches of 2,048 tokens.

{artifacts}

## The other commands

Seconds, on the training file of each size. The baseline is what the command cannot do without, measured in the same
run: starting, `read` and `tagger.predict` where it needs them, and for the last two loading TensorFlow.

{commands}

## The clients

Milliseconds from a line of raw text to its answer, once the client has started. TensorFlow Serving was not run.

{clients}

## In your own Keras model

A `CRFModel` with an embedding of 64 and a BiLSTM of 112, on 32 rows of 30 tokens. The baseline has Keras' own
`Bidirectional`, and a softmax for the CRF. [The CRF's page](crf.md#speed) has the peers for the loss and for Viterbi.

{model}

Milliseconds for each method of `LinearChain` in a `tf.function`, by batch, tokens and labels. The baseline is the first
row, one pass of the forward algorithm. The last four are of `kerascrf.compat`, whose other functions call the same
methods.

{chain}
"""


def write_page(figures: Every, path: Path) -> None:
    parts = (_training, _tagging, _artifacts, _commands, _clients, _model, _chain)
    tables = {part.__name__[1:]: table(rows) if (rows := list(part(figures)))[1:] else NOT_RUN for part in parts}
    path.write_text(PAGE.format(**tables, query=QUERY, document=DOCUMENT), "utf-8")


def _measured(figures: Every, stage: str) -> Iterable[tuple[str, Figures, Figures]]:
    """Each shape's title, its figures, and the peer's if there are any."""
    for name, shape in SHAPES.items():
        if own := figures.get(f"{name}.{stage}"):
            yield shape.title, own, figures.get(f"{name}.peer", {})


def _beside(ours: float, peer: Figures, key: str) -> tuple[str, str, str]:
    return (rate(ours), rate(peer[key]), f"{ours / peer[key]:.1f}") if peer else (rate(ours), "", "")


def _training(figures: Every) -> Rows:
    yield "", "Command, s", "Fastest epoch", "PyTorch", "Ratio"
    for title, own, peer in _measured(figures, "train"):
        whole = f"{own['command_seconds']:.0f}" if own["command_seconds"] else "resumed"
        yield title, whole, *_beside(own["train_tokens_per_s"], peer, "train_tokens_per_s")


def _tagging(figures: Every) -> Rows:
    yield "", "`tag`", "PyTorch", "Ratio", "`predict`", "`entities`", "Query, ms", "Document, ms"
    for title, own, peer in _measured(figures, "tag"):
        rest = rate(own["predict"]), rate(own["entities"]), f"{own['query_ms']:.2f}", f"{own['document_ms']:.0f}"
        yield title, *_beside(own["tag"], peer, "tag_tokens_per_s"), *rest


def _artifacts(figures: Every) -> Rows:
    yield "", "ONNX", "SavedModel", "Query in ONNX, ms", "In the SavedModel, ms"
    for title, own, _ in _measured(figures, "saved"):
        rates, queries = zip(own["onnx"], own["saved_model"], strict=True)
        yield title, *map(rate, rates), *(f"{ms:.2f}" for ms in queries)


def _commands(figures: Every) -> Rows:
    sizes = list(_measured(figures, "commands"))
    yield "", *(cell for title, *_ in sizes for cell in (title, "Baseline"))
    for name in sizes[0][1] if sizes else ():
        yield f"`{name}`", *(f"{seconds:.1f}" for _, own, _ in sizes for seconds in own[name])


def _clients(figures: Every) -> Rows:
    yield "", "Query", "Document"
    for name, (query, document) in figures.get("english.clients", {}).items():
        yield name, f"{query:.1f}", f"{document:.0f}"


def _model(figures: Every) -> Rows:
    yield "Labels", "`train_on_batch`", "Baseline", "`predict_on_batch`", "Baseline"
    for labels, own in figures.get("english.keras", {}).get("model", {}).items():
        yield labels, *(rate(own[name][job]) for job in range(2) for name in ("ours", "keras"))


def _chain(figures: Every) -> Rows:
    yield "", *(", ".join(map(str, shape)) for shape in CHAINS)
    for name, times in figures.get("english.keras", {}).get("chain", {}).items():
        yield f"`{name}`", *(f"{ms:.1f}" for ms in times)
