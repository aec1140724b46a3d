"""A tagger: one ONNX file, from tokens to labels and from raw text to entities."""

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

MOST_THREADS = 8  # beyond this, the Python between batches is what they wait for


class Tagger:
    """An exported model. It may be called from many threads at once."""

    def __init__(self, path: str | PathLike[str], threads: int | None = None) -> None:
        if threads is not None and threads < 1:
            raise KerasCRFError(f"threads must be at least 1, not {threads}.")
        self.path, self.threads = Path(path), threads or min(MOST_THREADS, len(cores()))
        self._session = Session(self.path)
        self.metadata = self._session.metadata
        self.labels: list[str] = self.metadata["labels"]
        self.scheme: str = self.metadata["scheme"]
        self.task: str = self.metadata["task"]
        self._labels = LabelTable(self.labels, self.scheme)
        self._normalizer = Normalizer(self.metadata)

    def tag(self, sentences: Iterable[Sequence[str]]) -> list[list[str]]:
        """The labels of sentences that are already split into tokens."""
        sentences = _checked(sentences)
        if len(sentences) == 1 and 0 < (length := len(sentences[0])) <= self.metadata["max_tokens"]:
            # Batching would take a good part of the time of one sentence.
            words = self._normalizer.tokens(sentences[0])
            codes = code_points(words, min(max(map(len, words)) or 1, self.metadata["max_chars"]))
            [tags] = self._session.run(OUTPUTS[:1], codes[None], np.array([length], np.int32))
            return self._labels.names[tags].tolist()
        tokens = Tokens.of(sentences)
        [tags] = self._run(self._normalized(tokens), OUTPUTS[:1])
        return cut(self._labels.names[tags.astype(int)].tolist(), tokens.bounds)

    def predict(self, sentences: Iterable[Sequence[str]]) -> list[Prediction]:
        """As `tag`, with the confidences."""
        tokens = Tokens.of(_checked(sentences))
        tags, *confidences = self._run(self._normalized(tokens), OUTPUTS)
        columns = (self._labels.names[tags.astype(int)], *confidences)
        return list(map(Prediction, *(cut(column.tolist(), tokens.bounds) for column in columns)))

    def entities(self, texts: Iterable[str], min_confidence: float = 0.0) -> list[list[Entity]]:
        """The entities in each raw text: words, for a segmentation model, and every token, for plain labels."""
        return self.annotate(self.split(texts), min_confidence).entities()

    def split(self, texts: Iterable[str]) -> Documents:
        """Raw texts as sentences and tokens, split as the model's training data was."""
        listed = list(texts) if isinstance(texts, Iterable) and not isinstance(texts, str | Mapping) else None
        wrong = [texts] if listed is None else [text for text in listed if not isinstance(text, str)]
        if listed is None or wrong:
            raise KerasCRFError(
                f"Give a list of raw texts, as in ['Ada left.'], not the {type(wrong[0]).__name__} {quote(wrong[0])}."
            )
        return self._splitter(listed)

    def annotate(self, documents: Documents, min_confidence: float = 0.0) -> Tagged:
        if not 0 <= min_confidence <= 1:
            raise KerasCRFError(f"The minimum confidence must be from 0 to 1, such as 0.9, not {min_confidence:g}.")
        tags, confidence = self._run(documents.normalized or self._normalized(documents.tokens), OUTPUTS[::2])
        is_space = np.zeros(len(tags), bool)
        if "spaces" in self.metadata:
            is_space[:] = list(map(str.isspace, documents.tokens.words()))
        return Tagged(documents, self._labels, tags.astype(int), confidence, min_confidence, is_space)

    @cached_property
    def _splitter(self) -> Splitter:
        return Splitter(self.metadata)

    def _normalized(self, tokens: Tokens) -> Tokens:
        """Give a caller's own tokens as the graph must get them."""
        if not self._normalizer.needs_more_than_lookup(tokens.text):
            return tokens
        return Tokens.of(cut(self._normalizer.tokens(tokens.words()), tokens.bounds))

    def _run(self, tokens: Tokens, outputs: Sequence[str]) -> np.ndarray:
        return run_batches(self._session, outputs, tokens, self.threads)


def load(path: str | PathLike[str], threads: int | None = None) -> Tagger:
    """The tagger in a run folder or an .onnx file. It runs `threads` batches at once: by default, one a core."""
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


def _checked(sentences: Iterable[Sequence[str]]) -> list[Sequence[str]]:
    many = isinstance(sentences, Iterable) and not isinstance(sentences, str)
    listed: list[Any] = list(sentences) if many else [sentences]
    for index, sentence in enumerate(listed):
        try:
            if isinstance(sentence, (str, dict, set)):
                raise TypeError
            len(sentence), "".join(sentence)
        except TypeError:
            raise KerasCRFError(
                f"Each sentence must be a list of token strings, as in [['Ada', 'left']], but sentence {index + 1} "
                f"is {quote(sentence)}. For raw text, call `entities`."
            ) from None
    return listed
