"""Scoring the weights on the dev sentences between epochs, with the steps that train them."""

import numpy as np

from kerascrf.data.tagset import NO_ROW, Tagset
from kerascrf.evaluation.reference import Reference
from kerascrf.text.encoded_corpus import EncodedCorpus
from kerascrf.training.calibration import DevResult
from kerascrf.training.feed import Feed
from kerascrf.training.steps import Steps

LOSS_UNITS_PER_NAT = 10**6  # workers can sum only integers


class DevScorer:
    """Decodes and scores the dev sentences with the weights as they stand. Every worker must make the same calls.

    Args:
        reference: the dev sentences.
        tagset: the model's.
        feed: lays them out, with the model's vocabulary.
        steps: decode them.

    Attributes:
        is_labelled: whether each token has a label that the model could find, bool [1 + tokens].
    """

    def __init__(self, reference: Reference, tagset: Tagset, feed: Feed, steps: Steps) -> None:
        self._reference, self._tagset, self._steps = reference, tagset, steps
        self._text = EncodedCorpus.of(reference.sentences)
        rows = tagset.encode(reference.sentence_labels())
        rows[rows == NO_ROW] = tagset.unknown
        self.is_labelled = np.pad(rows != tagset.unknown, (1, 0))
        rows = np.pad(rows, (1, 0))
        is_partial = rows.max() >= len(tagset.states)
        self._chunks = feed.for_decoding(self._text, tagset.choices[rows] if is_partial else rows)

    def trace(self) -> None:
        """Trace the graphs that scoring will run."""
        for chunk in self._chunks:
            self._steps.trace(chunk, training=False)

    def score(self) -> DevResult:
        """Score the labels that are decoded against the gold ones."""
        labels, loss = self.tag()
        predicted = self._reference.align(labels)
        return DevResult(self._reference.score(predicted), predicted, loss)

    def tag(self) -> tuple[list[list[str]], float | None]:
        """Give the labels of each sentence, and the loss for a labelled token, if there is any such token."""
        states = np.zeros(len(self._text.forms), np.int32)
        loss, tokens = 0.0, 0
        for chunk in self._chunks:
            slots = chunk.arrays["slots"]
            states[slots], row_losses = self._steps.decode(chunk)
            is_possible = np.isfinite(row_losses)  # a row may hold a pair of labels that is forbidden
            loss += float(row_losses[is_possible].sum())
            tokens += int(self.is_labelled[slots[is_possible]].sum())
        # Each worker has decoded its own shards.
        replicas = self._steps.replicas
        all_states = replicas.sum(states[1:])
        loss_units, all_tokens = replicas.sum(np.array([round(loss * LOSS_UNITS_PER_NAT), tokens])).tolist()
        labels = self._tagset.decode(all_states, self._text.lengths.tolist())
        return labels, loss_units / LOSS_UNITS_PER_NAT / all_tokens if all_tokens else None
