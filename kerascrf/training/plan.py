"""What a worker is given, and what it gives back."""

from dataclasses import dataclass
from typing import Any

from kerascrf.data import Corpus
from kerascrf.data.tagset import Tagset
from kerascrf.evaluation.reference import Reference
from kerascrf.settings import Settings
from kerascrf.text.encoded_corpus import Examples
from kerascrf.text.vectors import Vectors


@dataclass(frozen=True)
class Plan:
    settings: Settings  # resolved
    examples: Examples
    dev: Corpus  # in the sentences and tokens that the model reads
    reference: Reference  # the same, for scoring
    tagset: Tagset
    metadata: dict[str, Any]
    inputs: dict[str, str]  # a digest of each, by which other workers and a resumed run know that theirs are the same
    vectors: Vectors | None = None


@dataclass(frozen=True)
class Outcome:
    figures: dict[str, Any]  # for metrics.json
    failure: str  # why the run ended too soon, if it did
