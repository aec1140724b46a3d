"""Tagging a labelled corpus as `kerascrf tag` would tag its text: in its documents, and with any rules."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise, repeat
from typing import Any, NamedTuple

import numpy as np

from kerascrf.data import Corpus
from kerascrf.data.schemes import output_scheme
from kerascrf.evaluation.intent_scores import IntentScores
from kerascrf.evaluation.intervals import Estimate
from kerascrf.evaluation.mistakes import SentenceResult, judge_sentence
from kerascrf.evaluation.reference import Reference, raw_texts
from kerascrf.evaluation.scores import MAIN_SCORE, Scores, score_sentences
from kerascrf.inference import Tagger
from kerascrf.inference.tagged import Intent
from kerascrf.text.documents import Documents
from kerascrf.text.packing import cut

INTENT_SCORE_NAMES = {"intent_accuracy": "Intent accuracy", "sentence_accuracy": "Whole-sentence accuracy"}


@dataclass(frozen=True)
class TaggerScores(Scores):
    """The scores of a tagger's labels, with those that only some taggers and corpora have.

    Attributes:
        intents: if both the model and the corpus have intents.
        lone_sentences: the scores with each sentence tagged alone, if the model reads documents and the corpus has any.
    """

    intents: IntentScores | None
    lone_sentences: Scores | None

    def to_dict(self) -> dict[str, Any]:
        figures = super().to_dict()
        if self.intents:
            for name, (value, low, high) in self.intents.estimates().items():
                figures[name] = value
                figures["intervals"][name] = (low, high)
            figures["intent_support"] = self.intents.support
        if self.lone_sentences:
            figures["lone_sentences"] = self.lone_sentences.to_dict()
        return figures

    def further_estimates(self, task: str) -> dict[str, Estimate]:
        """Give the scores that `table` leaves out, by the names under which they are shown."""
        estimates = {}
        if self.lone_sentences:
            estimates[f"{MAIN_SCORE[task]} of lone sentences"] = self.lone_sentences.estimate()
        if self.intents:
            estimates |= {INTENT_SCORE_NAMES[name]: estimate for name, estimate in self.intents.estimates().items()}
        return estimates


@dataclass(frozen=True)
class TaggedCorpus:
    """A gold corpus with a model's labels for the same tokens.

    Attributes:
        corpus: the gold sentences. A record of raw text is one, cut at the edges of the model's tokens too.
        labels: the model's, for each sentence.
        confidences: for each token, that of the found entity which holds it.
        intents: the model's intent for each sentence, if both it and the corpus have intents.
        lone_labels: its labels with each sentence tagged alone, if those were asked for and may differ.
    """

    corpus: Corpus
    labels: list[list[str]]
    confidences: Sequence[Sequence[float]]
    intents: list[str] | None
    lone_labels: list[list[str]] | None

    @property
    def scheme(self) -> str:
        return output_scheme(self.corpus.scheme)

    def scores(self) -> TaggerScores:
        gold = self.corpus.sentences
        lone_scores = score_sentences(gold, self.lone_labels, self.scheme) if self.lone_labels else None
        scores = score_sentences(gold, self.labels, self.scheme)
        return TaggerScores(**vars(scores), intents=self.intent_scores(), lone_sentences=lone_scores)

    def intent_scores(self) -> IntentScores | None:
        return IntentScores.of(self.corpus.sentences, self.labels, self.intents, self.scheme) if self.intents else None

    def results(self) -> list[SentenceResult]:
        """Find each sentence's mistakes."""
        intents = self.intents or repeat(None)
        rows = zip(self.corpus.sentences, self.labels, self.confidences, intents, strict=False)
        return [judge_sentence(gold, labels, values, self.scheme, intent) for gold, labels, values, intent in rows]


class _Predicted(NamedTuple):
    """A tagger's results for each of the sentences that it was given."""

    labels: list[list[str]]
    span_confidences: list[list[float]]
    intents: list[Intent | None]  # that of the sentence's document


def tag_corpus(tagger: Tagger, corpus: Corpus, lone_sentences: bool = False) -> TaggedCorpus:
    """Tag a labelled corpus. Raw text is split as `tag` splits it, and a file of tokens gives the model those.

    A document is what the file marks as one, or else a record of raw text. An intent is that of its record alone.

    Args:
        tagger: the model, with any rules.
        corpus: as `read_for` gives it.
        lone_sentences: also tag each sentence alone, if the documents can make a difference to this model.
    """
    texts = raw_texts(corpus, tagger.metadata)
    split = tagger.split(texts) if texts else None
    reference = Reference(corpus, tagger.metadata, split)

    @cache  # the documents, the records and the sentences are often the same
    def predict(documents: tuple[int, ...]) -> _Predicted:
        return _predict_text(tagger, split, documents) if split else _predict_tokens(tagger, corpus, documents)

    in_documents = predict(tuple(reference.documents))
    confidences = reference.align_confidences(in_documents.labels, in_documents.span_confidences)

    intents = None
    if tagger.intents and any(sentence.intent is not None for sentence in corpus.sentences):
        intents = [""] * len(corpus.sentences)  # as it stays for a record in which the model sees no token
        for record, intent in zip(reference.records, predict(tuple(reference.records)).intents, strict=True):
            intents[record] = intent["label"] if intent else ""

    lone_labels = None
    has_documents = len(set(reference.documents)) < len(reference.documents)
    if lone_sentences and has_documents and "sentence_separator" in tagger.metadata:
        if split:
            lone_labels = reference.align(predict(tuple(range(len(reference.sentences)))).labels)
        else:  # without the confidences, which nothing here reads
            lone_labels = tagger.tag([sentence.tokens for sentence in corpus.sentences])
    return TaggedCorpus(reference.corpus, reference.align(in_documents.labels), confidences, intents, lone_labels)


def _predict_tokens(tagger: Tagger, corpus: Corpus, documents: Sequence[int]) -> _Predicted:
    """Tag the sentences of a file of tokens, given the number of each one's document."""
    given = [sentence.tokens for sentence in corpus.sentences]  # not normalised, since expressions match text as given
    predictions = tagger.predict(given, documents)
    return _Predicted(
        labels=[prediction.labels for prediction in predictions],
        span_confidences=[prediction.span_confidence for prediction in predictions],
        intents=[prediction.intent for prediction in predictions],
    )


def _predict_text(tagger: Tagger, split: Documents, documents: Sequence[int]) -> _Predicted:
    """Tag raw texts that are split, with the rules' matches in them, given the number of each sentence's document."""
    first_sentences = np.flatnonzero(np.diff(documents, prepend=-1))
    tagged = tagger.annotate(_regrouped(split, first_sentences))
    bounds = split.tokens.bounds
    intents: list[Intent | None] = [None] * len(documents)
    if tagged.intents:
        document_of_sentence = first_sentences.searchsorted(range(len(documents)), "right") - 1
        intents = [tagged.intents[document] for document in document_of_sentence]
    return _Predicted(
        labels=cut(tagged.labels.names[tagged.tags].tolist(), bounds),
        span_confidences=cut(tagged.span_confidence.tolist(), bounds),
        intents=intents,
    )


def _regrouped(split: Documents, first_sentences: np.ndarray) -> Documents:
    """Group the same sentences into other documents, which begin at the sentences of these numbers."""
    tokens = split.tokens
    firsts = np.append(tokens.bounds[first_sentences], len(tokens.starts))
    offsets = tokens.starts[firsts[:-1]]
    texts = [tokens.text[start:end] for start, end in pairwise([*offsets, len(tokens.text)])]
    return replace(split, texts=texts, offsets=offsets, firsts=firsts)
