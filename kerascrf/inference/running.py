"""Running a model on documents: cutting them into passages, bounding the memory, and finding their intents."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from kerascrf.inference import cuts
from kerascrf.inference.batches import fits_run_sentence, run_batches, run_sentence
from kerascrf.inference.metadata import SENTENCE_SEPARATOR
from kerascrf.inference.session import INTENT_OUTPUTS, Arrays, Session
from kerascrf.text.codepoints import REPLACEMENT_CHARACTER
from kerascrf.text.packing import cut
from kerascrf.text.passages import passage_bounds
from kerascrf.text.tokens import Tokens

BLOCK_SCORES = 10_000_000  # about how many scores, for states and intents, are kept at once
NO_INTENT = -1


@dataclass(frozen=True)
class Outputs:
    """A model's outputs for some sentences.

    Attributes:
        by_token: each output that was asked for, [tokens, ...].
        intents: int [sentences], the intent of each sentence's document, or `NO_INTENT`.
        intent_confidences: [sentences].
    """

    by_token: Arrays
    intents: np.ndarray
    intent_confidences: np.ndarray


def run_documents(
    session: Session,
    outputs: Sequence[str],
    tokens: Tokens,
    threads: int,
    documents: np.ndarray | None = None,
    pins: np.ndarray | None = None,
    with_intents: bool = False,
) -> Outputs:
    """Compute a model's outputs for sentences that may belong to documents.

    Args:
        session: the model.
        outputs: `tags`, and then any others of `cuts.OUTPUTS`.
        tokens: the sentences, normalised as the model reads them.
        threads: how many batches may run at once.
        documents: int [sentences], in ascending order, or None if each sentence stands alone.
        pins: int [tokens], 1 + the state that a token must have, or 0.
        with_intents: whether to find the intents too, if the model has any. A document's is that of its first passage.
    """
    metadata, lengths = session.metadata, tokens.lengths
    intents, confidences = np.full(len(lengths), NO_INTENT), np.zeros(len(lengths))
    if not len(tokens.starts):
        return Outputs({name: np.zeros(0, np.int32) for name in outputs}, intents, confidences)
    pins = None if pins is None else pins.astype(np.int32)
    with_intents = with_intents and "intents" in metadata
    run_block = _run_in_stages if session.is_cut else _run_as_rows
    if len(lengths) == 1:  # a query, of whose time the passages and blocks would take a sixth
        results = run_block(session, outputs, tokens, threads, np.array([1]), pins, with_intents)
        return Outputs(results, results.pop("intent", intents), results.pop("intent_confidence", confidences))

    is_filled = lengths > 0
    tokens = tokens.without_empty()
    if documents is not None and "sentence_separator" in metadata:
        bounds = passage_bounds(lengths[is_filled], documents[is_filled], metadata["max_tokens"])
    else:
        documents, bounds = np.arange(len(lengths)), np.arange(len(tokens.bounds))
    blocks = []
    for first, after in pairwise(_block_bounds(tokens.bounds[bounds], metadata)):
        block = tokens.part(bounds[first], bounds[after])
        block_pins = None if pins is None else pins[tokens.bounds[bounds[first]] : tokens.bounds[bounds[after]]]
        sizes = bounds[first + 1 : after + 1] - bounds[first:after]
        blocks.append(run_block(session, outputs, block, threads, sizes, block_pins, with_intents))
    results = {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}

    if with_intents:
        document_of_passage = documents[is_filled][bounds[:-1]]
        first_passages = document_of_passage.searchsorted(documents).clip(max=len(document_of_passage) - 1)
        has_tokens = document_of_passage[first_passages] == documents
        intents = np.where(has_tokens, results.pop("intent")[first_passages], NO_INTENT)
        confidences = results.pop("intent_confidence")[first_passages]
    return Outputs(results, intents, confidences)


def _block_bounds(token_bounds: np.ndarray, metadata: dict) -> list[int]:
    """Group passages, given where each starts and the last ends, into blocks of about `BLOCK_SCORES`."""
    states = metadata.get("states", metadata["labels"])  # the first release lists no states
    block_tokens = BLOCK_SCORES // (len(states) + len(metadata.get("intents", ())))
    block_of_passage = token_bounds[:-1] // block_tokens
    later_firsts = 1 + np.flatnonzero(block_of_passage[1:] != block_of_passage[:-1])
    return [0, *later_firsts.tolist(), len(block_of_passage)]


def _run_in_stages(
    session: Session,
    outputs: Sequence[str],
    tokens: Tokens,
    threads: int,
    sizes: np.ndarray,
    pins: np.ndarray | None,
    with_intents: bool,
) -> Arrays:
    """Compute `outputs` by token and any `INTENT_OUTPUTS` by passage, for passages of `sizes` sentences each."""
    passages = np.arange(len(sizes), dtype=np.int32).repeat(sizes)
    wanted = [*outputs, cuts.INTENT_LOGITS] if with_intents else outputs
    if len(passages) == 1 and fits_run_sentence(session, len(tokens.starts)):
        results = run_sentence(session, wanted, tokens.words(), pins)
    else:
        results = run_batches(session, wanted, tokens, threads, passages, pins)
    if with_intents:
        found = session.intents(results.pop(cuts.INTENT_LOGITS)[tokens.bounds[:-1]], passages)
        results |= {name: values[: len(sizes)] for name, values in zip(INTENT_OUTPUTS, found, strict=True)}
    return results


def _run_as_rows(
    session: Session,
    outputs: Sequence[str],
    tokens: Tokens,
    threads: int,
    sizes: np.ndarray,
    pins: np.ndarray | None,
    with_intents: bool,
) -> Arrays:
    """Do the work of `_run_in_stages` with a file that is not cut, as any client does: a passage is a row."""
    if "sentence_separator" not in session.metadata:  # each sentence is a passage, and there are no intents
        return run_batches(session, outputs, tokens, threads, pins=pins)
    starts_passage = np.zeros(len(tokens.bounds) - 1, bool)
    starts_passage[sizes.cumsum() - sizes] = True
    separator_places = tokens.bounds[:-1][~starts_passage]
    words = np.array([word.replace(SENTENCE_SEPARATOR, REPLACEMENT_CHARACTER) for word in tokens.words()], object)
    words = np.insert(words, separator_places, SENTENCE_SEPARATOR)
    token_places = np.flatnonzero(np.insert(np.ones(len(tokens.starts), bool), separator_places, False))
    row_starts = token_places[tokens.bounds[:-1][starts_passage]]
    rows = Tokens.of(cut(words.tolist(), np.append(row_starts, len(words))))
    pins = None if pins is None else np.insert(pins, separator_places, 0)
    wanted = [*outputs, *INTENT_OUTPUTS] if with_intents else outputs
    results = run_batches(session, wanted, rows, threads, pins=pins)
    return {name: values[row_starts if name in INTENT_OUTPUTS else token_places] for name, values in results.items()}
