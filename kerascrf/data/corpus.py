"""Labelled sentences, and what was wrong with the file that held them."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from kerascrf._system.terminal import printable

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Sentence:
    tokens: list[str]
    labels: list[str]  # legal and canonical, in the output scheme of the corpus
    line: int = 0  # where it starts in its file, from 1
    document: int | None = None
    strict: list[str] | None = None  # if labels were repaired: those of the entities that needed no repair
    text: str | None = None  # of a record with character spans: the raw text, in which the tokens stand in order


@dataclass(frozen=True, order=True)
class Problem:
    """Something that a user should look at, but that does not stop the reading."""

    line: int
    kind: str
    message: str  # printable
    place: str = field(default="", compare=False)  # the file and its unit, in a corpus of several files


@dataclass(frozen=True)
class Corpus:
    name: str
    sentences: list[Sentence]
    scheme: str
    task: str  # "entities", "segmentation" or "tags"
    description: str = ""  # what the file was taken to be
    problems: list[Problem] = field(default_factory=list)
    unit: str = "line"  # what `line` counts: a file's lines, a Parquet file's rows, or sentences given in Python
    files: tuple[Path, ...] = ()  # every file that was read for it

    @property
    def token_count(self) -> int:
        return sum(len(sentence.tokens) for sentence in self.sentences)

    def summary(self) -> str:
        return printable(
            f"{self.name}: {len(self.sentences):,} sentences, {self.token_count:,} tokens; {self.description}"
        )

    def locate(self, problem: Problem) -> str:
        return printable(f"{problem.place or f'{self.name}, {self.unit}'} {problem.line}: ") + problem.message

    def report(self, limit: int = 5) -> None:
        """Log what the file was taken to be, and its first problems."""
        log.info("%s", self.summary())
        for problem in self.problems[:limit]:
            log.warning("%s", self.locate(problem))
        if len(self.problems) > limit:
            log.warning("... and %d more problems, which `kerascrf inspect` lists.", len(self.problems) - limit)


def join(parts: Iterable[Corpus]) -> Corpus:
    """The corpora of several files as one, in which their documents stay apart."""
    first, *rest = parts
    if not rest:
        return first
    sentences, problems, documents = [], [], 0
    for part in (first, *rest):
        sentences += [s if s.document is None else replace(s, document=documents + s.document) for s in part.sentences]
        problems += [replace(problem, place=problem.place or f"{part.name}, {part.unit}") for problem in part.problems]
        documents += max(sentence.document or 0 for sentence in part.sentences) + 1
    name = f"{first.name} and {len(rest):,} more"
    files = tuple(file for part in (first, *rest) for file in part.files)
    return replace(first, name=name, sentences=sentences, problems=problems, files=files)
