"""Labelled sentences, and what was wrong with the file that held them."""

import logging
from dataclasses import dataclass, field

from kerascrf.terminal import printable

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Sentence:
    tokens: list[str]
    labels: list[str]  # legal and canonical, in the output scheme of the corpus
    line: int = 0  # where it starts in its file, from 1
    document: int | None = None
    strict: list[str] | None = None  # if labels were repaired: those of the entities that needed no repair


@dataclass(frozen=True, order=True)
class Problem:
    """Something that a user should look at, but that does not stop the reading."""

    line: int
    kind: str
    message: str  # printable


@dataclass(frozen=True)
class Corpus:
    name: str
    sentences: list[Sentence]
    scheme: str
    task: str  # "entities", "segmentation" or "tags"
    description: str = ""  # what the file was taken to be
    problems: list[Problem] = field(default_factory=list)
    unit: str = "line"  # what `line` counts: a file's lines, a Parquet file's rows, or sentences given in Python

    @property
    def token_count(self) -> int:
        return sum(len(sentence.tokens) for sentence in self.sentences)

    def summary(self) -> str:
        return printable(
            f"{self.name}: {len(self.sentences):,} sentences, {self.token_count:,} tokens; {self.description}"
        )

    def locate(self, problem: Problem) -> str:
        return f"{printable(self.name)}, {self.unit} {problem.line}: {problem.message}"

    def report(self, limit: int = 5) -> None:
        """Log what the file was taken to be, and its first problems."""
        log.info("%s", self.summary())
        for problem in self.problems[:limit]:
            log.warning("%s", self.locate(problem))
        if len(self.problems) > limit:
            log.warning("... and %d more problems, which `kerascrf inspect` lists.", len(self.problems) - limit)
