"""What a worker is given, and what it gives back."""

from dataclasses import dataclass
from typing import Any

from kerascrf.data import Corpus
from kerascrf.data.examples import Examples
from kerascrf.data.tagset import Tagset
from kerascrf.data.vectors import Vectors
from kerascrf.settings import Settings


@dataclass(frozen=True)
class Plan:
    settings: Settings  # resolved
    examples: Examples
    dev: Corpus
    tagset: Tagset
    metadata: dict[str, Any]
    inputs: dict[str, str]  # a digest of each, by which other workers and a resumed run know that theirs are the same
    vectors: Vectors | None = None


@dataclass(frozen=True)
class Outcome:
    figures: dict[str, Any]  # for metrics.json
    failure: str  # why the run ended too soon, if it did
