"""Reading the unlabelled text that a teacher, or the model itself, is to label."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

from kerascrf._system.terminal import printable
from kerascrf.data import ReadOptions, read
from kerascrf.data.characters import split_into_characters
from kerascrf.errors import KerasCRFError
from kerascrf.evaluation.reference import Reference
from kerascrf.inference import inputs
from kerascrf.settings import Settings
from kerascrf.text.alignment import raw_text, split_texts
from kerascrf.text.documents import Splitter
from kerascrf.training.splits import Splits

log = logging.getLogger(__name__)
Sentences = list[list[str]]
MAX_SELF_TRAINING_TOKENS = 1_000_000  # about as many as a run has the time to draw
EPOCH_TOKENS = 40_000  # that an epoch of self-training draws, or as many as are labelled


@dataclass(frozen=True)
class UnlabeledText:
    """Sentences without labels, in their order.

    Attributes:
        sentences: the tokens of each.
        documents: the number of each one's document, in ascending order.
    """

    sentences: Sentences
    documents: list[int]

    def tokens_in_epoch(self, settings: Settings, labelled_tokens: int) -> int:
        """Count the tokens that an epoch has of this text: all for a teacher's student, and else a sample."""
        tokens = sum(map(len, self.sentences))
        return min(tokens, max(EPOCH_TOKENS, labelled_tokens)) if settings.self_trains else tokens


def read_unlabeled(settings: Settings, metadata: dict[str, Any], splits: Splits) -> UnlabeledText:
    """Read the unlabelled text, without the sentences that any labelled split has.

    Args:
        settings: they name the files, and say what they hold.
        metadata: the model's, whose rules split and normalise the text.
        splits: the labelled sentences.

    Raises:
        KerasCRFError: a file has no text, or self-training is left with none.
    """
    text = UnlabeledText([], [])
    if not settings.unlabeled:
        return text
    labelled = _labelled_texts(splits, metadata)
    tokens = left_out = 0
    documents = (each for path in settings.unlabeled for each in _read_file(Path(path), settings, metadata))
    for number, document in enumerate(documents):
        kept = [sentence for sentence in document if "".join(sentence) not in labelled]
        left_out += len(document) - len(kept)
        text.sentences.extend(kept)
        text.documents.extend([number] * len(kept))
        tokens += sum(map(len, kept))
        if settings.self_trains and tokens > MAX_SELF_TRAINING_TOKENS:
            log.info("Self-training takes about %s tokens, so the rest is not read.", f"{MAX_SELF_TRAINING_TOKENS:,}")
            break
    size = f"{len(text.sentences):,} sentences, {tokens:,} tokens"
    log.info("unlabeled: %s; %s more are in a labelled file.", size, f"{left_out:,}")
    if settings.self_trains and not text.sentences:
        raise KerasCRFError("Every unlabelled sentence is in a labelled file too. Give other text, or none.")
    return text


def _read_file(path: Path, settings: Settings, metadata: dict[str, Any]) -> Iterator[Sentences]:
    """Yield the sentences of each document of a file, and refuse one without text."""
    options = ReadOptions(encoding=settings.encoding)
    if settings.unlabeled_input == "labelled":
        documents = _read_labelled(path, options, metadata)
    else:
        documents = _read_as_tag_does(path, options, settings.unlabeled_input, metadata)
    has_text = False
    for document in documents:
        if sentences := [tokens for tokens in document if tokens]:
            has_text = True
            yield sentences
    if not has_text:
        raise KerasCRFError(printable(f"{path}: there is no text in it. Give raw text, a document a line."))


def _read_labelled(path: Path, options: ReadOptions, metadata: dict[str, Any]) -> Iterator[Sentences]:
    """Yield the documents of a labelled file, without their labels."""
    corpus = read(path, options)
    reference = Reference(split_into_characters(corpus) if "split_from" in metadata else corpus, metadata)
    for _, members in groupby(zip(reference.documents, reference.sentences, strict=True), itemgetter(0)):
        yield [tokens for _, tokens in members]


def _read_as_tag_does(path: Path, options: ReadOptions, form: str, metadata: dict[str, Any]) -> Iterator[Sentences]:
    """Yield each line of raw text as a document, or else each sentence of tokens as one."""
    splitter = Splitter(metadata)
    with inputs.opened(path, options) as source:
        for block in inputs.blocks(source, form, metadata, flag="--unlabeled-input"):
            if inputs.is_raw(block):
                yield from _split(splitter, block)
            else:
                yield from ([splitter.normalizer.tokens(tokens)] for tokens in block)


def _labelled_texts(splits: Splits, metadata: dict[str, Any]) -> set[str]:
    """Give each labelled sentence with its tokens joined, so that it is known however it is split into tokens."""
    corpora = [splits.training, *splits.scored.values()]
    sentences = [sentence for corpus in corpora for sentence in corpus.sentences]
    splitter = Splitter(metadata, refuse_unsegmented=False)
    as_given = [splitter.normalizer.tokens(sentence.tokens) for sentence in sentences]
    # As raw text, one sentence may fall into several.
    is_segmented = "unsegmented_pattern" in metadata
    as_raw_text = _split(splitter, [raw_text(sentence, is_segmented) for sentence in sentences])
    return {"".join(tokens) for tokens in chain(as_given, *as_raw_text)}


def _split(splitter: Splitter, texts: Sequence[str]) -> list[Sentences]:
    """Split each text into its sentences."""
    return [[text.tokens[part] for part in text.sentences] for text in split_texts(splitter(texts))]
