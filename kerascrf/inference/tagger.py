"""A tagger: one ONNX file, and the batching that keeps it fast."""

import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import accumulate, pairwise
from os import PathLike
from pathlib import Path

import numpy as np
import onnxruntime

from kerascrf.data.codepoints import pad
from kerascrf.errors import KerasCRFError
from kerascrf.inference.windows import in_windows
from kerascrf.metadata import check_version, from_strings
from kerascrf.terminal import printable, quote

OUTPUTS = ("tags", "confidence", "span_confidence")
BATCH_TOKENS = 512  # with padding; larger batches fall out of the cache


@dataclass(frozen=True)
class Prediction:
    """For each token of a sentence: its label, that label's probability, and that of the whole entity."""

    labels: list[str]
    confidence: list[float]
    span_confidence: list[float]


class Tagger:
    """An exported model. It may be called from many threads at once."""

    def __init__(self, path: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # whole batches side by side are faster than one batch shared
        options.log_severity_level = 4
        try:
            self._session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors have no base class of their own
            raise KerasCRFError(printable(f"{path} is damaged, or is no ONNX model. Export it again.")) from error
        strings = self._session.get_modelmeta().custom_metadata_map
        self.path, self.metadata = path, from_strings(strings) if "token_pattern" in strings else {}
        check_version(self.metadata, path)
        self.labels: list[str] = self.metadata["labels"]
        self.scheme: str = self.metadata["scheme"]
        self.task: str = self.metadata["task"]
        self._names = np.array(self.labels, object)

    def tag(self, sentences: Iterable[Sequence[str]]) -> list[list[str]]:
        """The labels of sentences that are already split into tokens."""
        [tags], bounds = self._run(sentences, OUTPUTS[:1])
        labels = self._names[tags.astype(int)].tolist()
        return [labels[start:end] for start, end in pairwise(bounds)]

    def predict(self, sentences: Iterable[Sequence[str]]) -> list[Prediction]:
        """As `tag`, with the confidences."""
        (tags, *confidences), bounds = self._run(sentences, OUTPUTS)
        columns = [column.tolist() for column in (self._names[tags.astype(int)], *confidences)]
        return [Prediction(*(column[start:end] for column in columns)) for start, end in pairwise(bounds)]

    def _run(self, given: Iterable[Sequence[str]], outputs: Sequence[str]) -> tuple[np.ndarray, list[int]]:
        """[outputs, tokens] for all sentences end to end, and the bounds between the sentences."""
        sentences = _checked(given)
        bounds = [0, *accumulate(map(len, sentences))]
        results = np.zeros((len(outputs), bounds[-1]), np.float32)

        def infer(batch: Sequence[Sequence[str]]) -> np.ndarray:
            return np.array(self._session.run(outputs, pad(batch, self.metadata["max_chars"])), np.float32)

        def fill(members: list[int]) -> None:
            batch, limit = [sentences[index] for index in members], self.metadata["max_tokens"]
            if len(batch[0]) > limit:
                found = in_windows(lambda a, b: infer([batch[0][a:b]])[:, 0], len(batch[0]), limit)[:, None]
            else:
                found = infer(batch)
            for row, index in enumerate(members):
                results[:, bounds[index] : bounds[index + 1]] = found[:, row, : len(sentences[index])]

        batches = list(_batches([len(sentence) for sentence in sentences]))
        if len(batches) == 1:
            fill(batches[0])
        else:
            with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
                list(pool.map(fill, batches))
        return results, bounds


def load(path: str | PathLike[str]) -> Tagger:
    """The tagger in a run folder or an .onnx file."""
    given = Path(path).expanduser()
    file = given / "model.onnx" if given.is_dir() else given
    if not file.is_file():
        advice = "Run `kerascrf export` on the folder." if (given / "checkpoints").is_dir() else "Check the path."
        raise KerasCRFError(printable(f"There is no model at {file}. {advice}"))
    return Tagger(file)


def _checked(sentences: Iterable[Sequence[str]]) -> list[Sequence[str]]:
    sentences = list(sentences)
    for index, sentence in enumerate(sentences):
        try:
            if isinstance(sentence, str):
                raise TypeError
            len(sentence), "".join(sentence)
        except TypeError:
            raise KerasCRFError(
                f"Each sentence must be a list of token strings, as in [['Ada', 'left']], but sentence {index + 1} "
                f"is {quote(sentence)}."
            ) from None
    return sentences


def _batches(lengths: Sequence[int]) -> Iterator[list[int]]:
    """The indices of the sentences that have tokens, longest first, in batches of similar length."""
    order = sorted((index for index, length in enumerate(lengths) if length), key=lengths.__getitem__, reverse=True)
    start = 0
    while start < len(order):
        size = max(1, BATCH_TOKENS // lengths[order[start]])
        yield order[start : start + size]
        start += size
