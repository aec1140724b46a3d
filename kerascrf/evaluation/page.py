"""Writing a report as one HTML page that needs no other file and runs no script."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from kerascrf._system.files import write_text
from kerascrf._system.terminal import printable
from kerascrf.data.schemes import TokenSpan
from kerascrf.data.tokenise import UNSPACED, is_unspaced
from kerascrf.evaluation.mistakes import MISTAKE_KINDS, Mistake, SentenceResult, confusion_matrix
from kerascrf.evaluation.report import UNITS, Report

MOST_PASSAGES = 150  # of each kind of mistake
_CONTEXT_TOKENS = 20  # on either side of a mistake
_LONGEST_PASSAGE = 120  # tokens from its first mistake to its last
_LONGEST_TOKEN = 80  # characters


class Fragment(NamedTuple):
    """A part of a passage that is shown in one style: an entity, or the text between two."""

    text: str
    style: str = ""  # "right" or "wrong" for an entity
    type: str = ""
    confidence: float | None = None


@dataclass(frozen=True)
class Passage:
    """A stretch of a sentence that holds mistakes."""

    result: SentenceResult
    start: int
    end: int
    mistakes: list[Mistake]

    @property
    def kinds(self) -> list[str]:
        return sorted({mistake.kind for mistake in self.mistakes})

    @property
    def confidence(self) -> float:
        """The highest confidence that the model had in one of these mistakes."""
        return max((self.result.found[mistake.found] for mistake in self.mistakes if mistake.found), default=0)

    def fragments(self, entities: Iterable[TokenSpan], with_confidence: bool = False) -> Iterator[Fragment]:
        """Cut the passage at the edges of these entities, which are the gold ones or the model's."""
        tokens = self.result.sentence.tokens
        correct = self.result.correct
        join = "".join if is_unspaced(tokens) else _join_tokens
        if self.start > 0:
            yield Fragment("… ")
        position = self.start
        for entity in entities:
            start, end, kind = entity
            start, end = max(start, self.start), min(end, self.end)
            if start < end:
                is_wrong = entity not in correct
                confidence = self.result.found[entity] if is_wrong and with_confidence else None
                yield Fragment(join(tokens[position:start]))
                yield Fragment(join(tokens[start:end]), "wrong" if is_wrong else "right", kind, confidence)
                position = end
        yield Fragment(join(tokens[position : self.end]))
        if self.end < len(tokens):
            yield Fragment(" …")


def write_page(report: Report, model: str, path: Path) -> None:
    """Write a report's scores, calibration, confusion matrix and most confident mistakes as HTML.

    Args:
        report: from `evaluate`.
        model: what the page calls the model.
        path: the file to write.
    """
    import jinja2

    passages = [passage for result in report.results for passage in _passages(result)]
    passages.sort(key=lambda passage: -passage.confidence)
    shown: set[int] = set()
    for kind in MISTAKE_KINDS:
        of_kind = [index for index, passage in enumerate(passages) if kind in passage.kinds]
        shown.update(of_kind[:MOST_PASSAGES])
    environment = jinja2.Environment(
        autoescape=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    template = environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
    page = template.render(
        report=report,
        model=model,
        units=UNITS[report.corpus.task],
        confusion=confusion_matrix(report.results, report.corpus.task),
        passages=[passages[index] for index in sorted(shown)],
        passage_count=len(passages),
    )
    write_text(path, page)


def _passages(result: SentenceResult) -> Iterator[Passage]:
    """Group a sentence's mistakes into passages. Those whose contexts touch share one."""
    groups: list[list[Mistake]] = []
    for mistake in result.mistakes:
        is_near = groups and mistake.start - groups[-1][-1].end <= 2 * _CONTEXT_TOKENS
        if is_near and mistake.start - groups[-1][0].start < _LONGEST_PASSAGE:
            groups[-1].append(mistake)
        else:
            groups.append([mistake])
    for group in groups:
        start = group[0].start - _CONTEXT_TOKENS
        end = max(mistake.end for mistake in group) + _CONTEXT_TOKENS
        yield Passage(result, max(start, 0), min(end, len(result.sentence.tokens)), group)


def _join_tokens(tokens: list[str]) -> str:
    """Join tokens with spaces, but Chinese characters with none. A very long token is cut short."""
    parts = []
    for token in tokens:
        shortened = token if len(token) <= _LONGEST_TOKEN else f"{token[:_LONGEST_TOKEN]}…"
        parts.append(token if UNSPACED.fullmatch(token) else f" {shortened} ")
    return "".join(parts).replace("  ", " ")
