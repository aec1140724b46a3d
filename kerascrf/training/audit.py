"""Finding annotation errors: the sentences whose given labels a trained CRF finds the least probable."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from kerascrf._system.lean_import import import_tensorflow
from kerascrf._system.quiet import libraries_to
from kerascrf._system.run_folder import RunFolder
from kerascrf.data import ReadOptions, Sentence
from kerascrf.evaluation.brackets import contrast
from kerascrf.evaluation.labelled_file import read_for
from kerascrf.evaluation.scores import where_known
from kerascrf.inference import load
from kerascrf.text.passages import number_documents
from kerascrf.text.resplitting import as_tagged


@dataclass(frozen=True)
class Suspect:
    """A sentence that the model would label otherwise, with the log-probability of its given labels."""

    sentence: Sentence
    log_probability: float  # minus infinity if the model has no such label, or forbids such a pair
    suggested: list[str]

    def to_dict(self) -> dict[str, Any]:
        """Give the record that `--json` prints."""
        finite = self.log_probability if math.isfinite(self.log_probability) else None
        given = {"line": self.sentence.line, "tokens": self.sentence.tokens, "labels": self.sentence.labels}
        return given | {"suggested": self.suggested, "log_probability": finite}

    def text(self, unit: str, scheme: str) -> str:
        """Show the place, the log-probability, and the given labels above the model's."""
        known = math.isfinite(self.log_probability)
        verdict = f"log-probability {self.log_probability:.1f}" if known else "impossible for this model"
        given, suggested = contrast(self.sentence.tokens, self.sentence.labels, self.suggested, scheme)
        return f"{unit} {self.sentence.line}: {verdict}\n  given  {given}\n  model  {suggested}\n"


@dataclass(frozen=True)
class Audit:
    """The result of auditing one file."""

    suspects: list[Suspect]  # every sentence that the model would label otherwise, least probable first
    sentence_count: int
    unit: str  # what the file's places are called, such as "line"
    scheme: str


def audit(path: Path, file: Path, options: ReadOptions) -> Audit:
    """Rank the sentences of a labelled file on which a run's model disagrees, by the probability of their labels.

    Args:
        path: a run folder.
        file: a labelled file, such as the run's training file.
        options: how to read it.
    """
    folder = RunFolder.open(path)
    tagger = load(folder.path)
    corpus = read_for(tagger.metadata, file, options)
    corpus.report()
    sentences = as_tagged(corpus, tagger.metadata).sentences
    reads_documents = "sentence_separator" in tagger.metadata
    documents = number_documents([sentence.document if reads_documents else None for sentence in sentences])
    found = tagger.tag([sentence.tokens for sentence in sentences], documents.tolist())
    suggested = [where_known(sentence.labels, labels) for sentence, labels in zip(sentences, found, strict=True)]
    disputed = [number for number, sentence in enumerate(sentences) if suggested[number] != sentence.labels]
    scored = np.flatnonzero(np.isin(documents, documents[disputed])).tolist()  # those, with their context
    with libraries_to(folder.library_log):
        import_tensorflow()
        from kerascrf.model.likelihood import log_probabilities
        from kerascrf.model.storage import load_model

        model = load_model(folder.best)
        [scores] = log_probabilities(model, [sentences[number] for number in scored], documents=documents[scored])
    score_of = dict(zip(scored, scores.tolist(), strict=True))
    suspects = [Suspect(sentences[number], score_of[number], suggested[number]) for number in disputed]
    suspects.sort(key=lambda suspect: suspect.log_probability)
    return Audit(suspects, len(sentences), corpus.unit, tagger.scheme)
