"""The tables of inputs of other shapes, from whatever figures there are."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from kept import Figures
from shapes import CHAINS, SHAPES
from tables import fill_in, rate

Every = Mapping[str, Figures]  # by "name.stage"
Rows = Iterable[Sequence[str]]


def write_page(figures: Every, path: Path) -> None:
    parts = (_training, _tagging, _artifacts, _commands, _clients, _model, _chain)
    fill_in(path, {part.__name__.removeprefix("_"): part(figures) for part in parts})


def _measured(figures: Every, stage: str) -> Iterable[tuple[str, Figures, Figures]]:
    """Each shape's title, its figures, and the peer's if there are any."""
    for name, shape in SHAPES.items():
        if own := figures.get(f"{name}.{stage}"):
            yield shape.title, own, figures.get(f"{name}.peer", {})


def _beside(ours: float, peer: Figures, key: str) -> tuple[str, str, str]:
    return (rate(ours), rate(peer[key]), f"{ours / peer[key]:.1f}") if peer else (rate(ours), "", "")


def _training(figures: Every) -> Rows:
    yield "", "Command, s", "Rate, as a share of the first row", "Times PyTorch's rate"
    measured = list(_measured(figures, "train"))
    for title, own, peer in measured:
        whole = f"{own['command_seconds']:.0f}" if own["command_seconds"] else "resumed"
        share = own["train_tokens_per_s"] / measured[0][1]["train_tokens_per_s"]
        yield title, whole, f"{share:.2f}", _beside(own["train_tokens_per_s"], peer, "train_tokens_per_s")[2]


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
