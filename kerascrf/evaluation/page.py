"""A report as one HTML page that needs no other file and runs no script."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from kerascrf._system.files import write_text
from kerascrf._system.terminal import printable
from kerascrf.data.schemes import TokenSpan
from kerascrf.data.tokenise import UNSPACED, is_unspaced
from kerascrf.evaluation.confusion import confusion
from kerascrf.evaluation.mistakes import Mistake
from kerascrf.evaluation.report import UNITS, Comparison, Report

MOST_PASSAGES = 150  # of each kind of mistake
_CONTEXT = 20  # tokens on either side of a mistake
_LONGEST_PASSAGE = 120


class Piece(NamedTuple):
    text: str
    style: str = ""  # "right" or "wrong" for an entity
    type: str = ""
    confidence: float | None = None


@dataclass(frozen=True)
class Passage:
    """A stretch of a sentence that holds mistakes."""

    comparison: Comparison
    start: int
    end: int
    mistakes: list[Mistake]

    @property
    def kinds(self) -> list[str]:
        return sorted({mistake.kind for mistake in self.mistakes})

    @property
    def confidence(self) -> float:
        return max((self.comparison.found[mistake.found] for mistake in self.mistakes if mistake.found), default=0)

    def pieces(self, entities: Iterable[TokenSpan], with_confidence: bool = False) -> Iterator[Piece]:
        tokens, correct, position = self.comparison.sentence.tokens, self.comparison.correct, self.start
        join = "".join if is_unspaced(tokens) else _join
        yield Piece("… " * (self.start > 0))
        for entity in entities:
            start, end = max(entity[0], self.start), min(entity[1], self.end)
            if start < end:
                wrong = entity not in correct
                confidence = self.comparison.found[entity] if wrong and with_confidence else None
                yield Piece(join(tokens[position:start]))
                yield Piece(join(tokens[start:end]), "wrong" if wrong else "right", entity[2], confidence)
                position = end
        yield Piece(join(tokens[position : self.end]) + " …" * (self.end < len(tokens)))


def write_page(report: Report, model: str, path: Path) -> None:
    import jinja2

    passages = [passage for comparison in report.comparisons for passage in _passages(comparison)]
    passages.sort(key=lambda passage: -passage.confidence)
    shown: set[int] = set()
    for kind in report.errors:
        shown.update([index for index, passage in enumerate(passages) if kind in passage.kinds][:MOST_PASSAGES])
    environment = jinja2.Environment(
        autoescape=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8")).render(
        report=report,
        model=model,
        units=UNITS[report.corpus.task],
        confusion=confusion(report),
        passages=[passages[index] for index in sorted(shown)],
        passage_count=len(passages),
    )
    write_text(path, page)


def _passages(comparison: Comparison) -> Iterator[Passage]:
    groups: list[list[Mistake]] = []
    for mistake in comparison.mistakes:
        start = mistake.extent[0]
        near = groups and start - groups[-1][-1].extent[1] <= 2 * _CONTEXT
        if near and start - groups[-1][0].extent[0] < _LONGEST_PASSAGE:
            groups[-1].append(mistake)
        else:
            groups.append([mistake])
    for group in groups:
        end = max(mistake.extent[1] for mistake in group) + _CONTEXT
        yield Passage(
            comparison, max(group[0].extent[0] - _CONTEXT, 0), min(end, len(comparison.sentence.tokens)), group
        )


def _join(tokens: list[str]) -> str:
    """Tokens between spaces, but Chinese characters side by side. A very long token is cut short."""
    parts = [token if UNSPACED.fullmatch(token) else f" {token[:80]}{'…' * (len(token) > 80)} " for token in tokens]
    return "".join(parts).replace("  ", " ")
