"""Loading an exported tagger, and tagging tokens or raw text with it."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from kerascrf._system.files import expanded
from kerascrf._system.machine import cores
from kerascrf._system.run_folder import RunFolder
from kerascrf._system.terminal import printable, quote
from kerascrf.errors import KerasCRFError
from kerascrf.inference.batches import run_batches
from kerascrf.inference.session import OUTPUTS, Session
from kerascrf.inference.tagged import Entity, LabelTable, Prediction, Tagged
from kerascrf.text.codepoints import code_points
from kerascrf.text.documents import Documents, Splitter
from kerascrf.text.normalization import Normalizer
from kerascrf.text.packing import cut
from kerascrf.text.tokens import Tokens

MAX_DEFAULT_THREADS = 8  # more would only wait for the Python between batches


class Tagger:
    """Tags text with an exported model, on ONNX Runtime. It may be called from many threads at once.

    `kerascrf.load` makes one from a run folder.

    Args:
        path: an .onnx file.
        threads: how many batches one call runs at once. The default is one a core, up to 8.

    Attributes:
        path: the model's file.
        labels: the labels that it can give.
        scheme: their tagging scheme, such as `BIO`, or `plain`.
        task: `entities`, `segmentation` or `tags`.
        metadata: all that the file says about itself.
    """

    def __init__(self, path: str | PathLike[str], threads: int | None = None) -> None:
        if threads is not None and threads < 1:
            raise KerasCRFError(f"threads must be at least 1, not {threads}.")
        self.path = Path(path)
        self.threads = threads or min(MAX_DEFAULT_THREADS, len(cores()))
        self._session = Session(self.path)
        self.metadata = self._session.metadata
        self.labels: list[str] = self.metadata["labels"]
        self.scheme: str = self.metadata["scheme"]
        self.task: str = self.metadata["task"]
        self._labels = LabelTable(self.labels, self.scheme)
        self._normalizer = Normalizer(self.metadata)

    def tag(self, sentences: Iterable[Sequence[str]]) -> list[list[str]]:
        """Label sentences that are already split into tokens.

        Args:
            sentences: the tokens of each sentence, as in `[["Ada", "left"]]`.

        Returns:
            For each sentence, the label of each token.
        """
        sentences = _checked_sentences(sentences)
        if len(sentences) == 1 and 0 < len(sentences[0]) <= self.metadata["max_tokens"]:
            return [self._tag_one(sentences[0])]
        tokens = Tokens.of(sentences)
        [tags] = self._run(self._normalized(tokens), ["tags"])
        return cut(self._labels.names[tags.astype(int)].tolist(), tokens.bounds)

    def predict(self, sentences: Iterable[Sequence[str]]) -> list[Prediction]:
        """Label sentences that are already split into tokens, and give the confidences too.

        Args:
            sentences: the tokens of each sentence, as in `[["Ada", "left"]]`.

        Returns:
            A `Prediction` for each sentence.
        """
        tokens = Tokens.of(_checked_sentences(sentences))
        tags, confidence, span_confidence = self._run(self._normalized(tokens), OUTPUTS)
        labels = self._labels.names[tags.astype(int)]
        by_sentence = [cut(values.tolist(), tokens.bounds) for values in (labels, confidence, span_confidence)]
        return [Prediction(*fields) for fields in zip(*by_sentence, strict=True)]

    def entities(self, texts: Iterable[str], min_confidence: float = 0.0) -> list[list[Entity]]:
        """Find the entities in raw texts. A segmentation model finds words, and one of plain labels every token.

        Args:
            texts: the texts, each of any number of sentences.
            min_confidence: entities that are less probable are left out.

        Returns:
            For each text, its entities from left to right.
        """
        return self.annotate(self.split(texts), min_confidence).entities()

    def split(self, texts: Iterable[str]) -> Documents:
        """Split raw texts into sentences and tokens, as the model's training data was split.

        Args:
            texts: the texts.

        Returns:
            A document for each text, which `annotate` takes.
        """
        return self._splitter(_checked_texts(texts))

    def annotate(self, documents: Documents, min_confidence: float = 0.0) -> Tagged:
        """Tag documents that are already split.

        Args:
            documents: as `split` gives them.
            min_confidence: entities that are less probable count as not found.

        Returns:
            The documents with their tags, to be read as entities or as labelled sentences.
        """
        if not 0 <= min_confidence <= 1:
            raise KerasCRFError(f"The minimum confidence must be from 0 to 1, such as 0.9, not {min_confidence:g}.")
        tokens = documents.normalized or self._normalized(documents.tokens)
        tags, span_confidence = self._run(tokens, ["tags", "span_confidence"])
        is_space = np.zeros(len(tags), bool)
        if "spaces" in self.metadata:
            is_space[:] = list(map(str.isspace, documents.tokens.words()))
        return Tagged(documents, self._labels, tags.astype(int), span_confidence, min_confidence, is_space)

    @cached_property
    def _splitter(self) -> Splitter:
        return Splitter(self.metadata)

    def _tag_one(self, sentence: Sequence[str]) -> list[str]:
        """Label one sentence without batching it, which would take a good part of its time."""
        words = self._normalizer.tokens(sentence)
        widest = max(map(len, words))
        codes = code_points(words, min(widest or 1, self.metadata["max_chars"]))
        [tags] = self._session.run(["tags"], codes[None], np.array([len(words)], np.int32))
        return self._labels.names[tags[0]].tolist()

    def _normalized(self, tokens: Tokens) -> Tokens:
        """Normalise a caller's own tokens, unless the graph's lookup of single characters is enough."""
        if not self._normalizer.needs_more_than_lookup(tokens.text):
            return tokens
        return Tokens.of(cut(self._normalizer.tokens(tokens.words()), tokens.bounds))

    def _run(self, tokens: Tokens, outputs: Sequence[str]) -> np.ndarray:
        return run_batches(self._session, outputs, tokens, self.threads)


def load(path: str | PathLike[str], threads: int | None = None) -> Tagger:
    """Load an exported tagger. This does not import TensorFlow.

    Args:
        path: a run folder, or an .onnx file.
        threads: how many batches one call runs at once. The default is one a core, up to 8.

    Returns:
        The tagger.

    Raises:
        KerasCRFError: the file is missing or damaged, is somebody else's model, or has a newer format.
    """
    given = expanded(path)
    file = given / "model.onnx" if given.is_dir() else given
    if not file.is_file():
        folder, advice = RunFolder(given), "Check the path."
        if folder.is_run:
            advice = "Run `kerascrf export` on the folder." if folder.best.exists() else "No epoch has ended there."
        raise KerasCRFError(printable(f"There is no model at {file}. {advice}"))
    if file.suffix in (".keras", ".pb"):
        raise KerasCRFError(printable(f"{file} is not the ONNX model. Name the run folder, or its model.onnx."))
    return Tagger(file, threads)


def _checked_texts(texts: Iterable[str]) -> list[str]:
    """List a caller's raw texts, and refuse anything but an iterable of strings."""

    def error(value: object) -> KerasCRFError:
        found = f"the {type(value).__name__} {quote(value)}"
        return KerasCRFError(f"Give a list of raw texts, as in ['Ada left.'], not {found}.")

    if not isinstance(texts, Iterable) or isinstance(texts, str | Mapping):
        raise error(texts)
    listed = list(texts)
    for text in listed:
        if not isinstance(text, str):
            raise error(text)
    return listed


def _checked_sentences(sentences: Iterable[Sequence[str]]) -> list[Sequence[str]]:
    """List a caller's sentences, and refuse anything but an iterable of sequences of strings."""
    is_many = isinstance(sentences, Iterable) and not isinstance(sentences, str)
    listed: list[Any] = list(sentences) if is_many else [sentences]
    for number, sentence in enumerate(listed, 1):
        if not _is_sentence(sentence):
            raise KerasCRFError(
                f"Each sentence must be a list of token strings, as in [['Ada', 'left']], but sentence {number} "
                f"is {quote(sentence)}. For raw text, call `entities`."
            )
    return listed


def _is_sentence(value: Any) -> bool:
    if isinstance(value, (str, dict, set)):
        return False
    try:
        len(value)
        "".join(value)  # the quickest way to find an item that is no string
    except TypeError:
        return False
    return True
