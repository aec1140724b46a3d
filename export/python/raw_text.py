"""From raw text to a model's inputs, and from its outputs to entities. It needs NumPy only."""

import io
import json
import re
import sys
from bisect import bisect_right
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any

import numpy as np

BATCH_TOKENS = 1024  # with padding
Metadata = dict[str, Any]
Sentence = list[re.Match[str]]
Model = Callable[[np.ndarray, np.ndarray], dict[str, Any]]  # from `tokens` and `lengths` to the outputs by name


def sentences(text: str, metadata: Metadata) -> Iterator[Sentence]:
    if "unsegmented_pattern" in metadata and re.search(metadata["unsegmented_pattern"], text):
        raise ValueError("This model learnt from words. Put spaces between them, or train with --split-characters.")
    ends = [match.end() for match in re.finditer(metadata["sentence_pattern"], text)]
    tokens = re.finditer(metadata["token_pattern"], text)
    for _, sentence in groupby(tokens, lambda token: bisect_right(ends, token.start())):
        yield list(sentence)


def tag(every: list[Sentence], model: Model, metadata: Metadata) -> list[Any]:
    """The tags and the span confidences of each sentence. Those of like length run together."""
    order, results = sorted(range(len(every)), key=lambda index: len(every[index])), {}
    if every and (longest := len(every[order[-1]])) > metadata["max_tokens"]:
        raise ValueError(f"A sentence has {longest} tokens, and the limit is {metadata['max_tokens']}.")
    while order:
        size = max(1, BATCH_TOKENS // len(every[order[-1]]))
        batch = order[-size:]
        del order[-size:]
        lengths = np.array([len(every[index]) for index in batch], np.int32)
        words = np.zeros((len(batch), lengths.max()), f"U{metadata['max_chars']}")
        for row, index in zip(words, batch, strict=True):
            row[: len(every[index])] = [token[0].replace("\0", "\ufffd") for token in every[index]]
        outputs = model(words.view(np.int32).reshape(*words.shape, -1), lengths)
        for row, index in enumerate(batch):
            results[index] = outputs["tags"][row].tolist(), outputs["span_confidence"][row].tolist()
    return [results[index] for index in range(len(every))]


def entities(text: str, model: Model, metadata: Metadata) -> list[dict[str, Any]]:
    found: list[dict[str, Any]] = []
    plain, every = metadata["scheme"] == "plain", list(sentences(text, metadata))
    for tokens, (tags, confidences) in zip(every, tag(every, model, metadata), strict=True):
        for token, number, confidence in zip(tokens, tags, confidences, strict=False):  # without the padding
            label = metadata["labels"][number]
            if not plain and label[0] in "IMEL":  # goes on with the entity before it
                found[-1]["end"] = token.end()
            elif plain or label != "O":
                kind = label if plain else label[2:]
                found.append({"start": token.start(), "end": token.end(), "label": kind, "confidence": confidence})
    return [entity | {"text": text[entity["start"] : entity["end"]]} for entity in found]


def tag_lines(model: Model, metadata: Metadata) -> None:
    """Print a line of JSON for each line of standard input."""
    if metadata.get("format_version") != 1:
        sys.exit("This is no kerascrf model of format version 1.")
    try:
        for line in io.TextIOWrapper(sys.stdin.buffer, "utf-8-sig", newline="\n"):
            text = line.removesuffix("\n").removesuffix("\r")
            print(json.dumps({"text": text, "entities": entities(text, model, metadata)}), flush=True)
    except ValueError as error:
        sys.exit(str(error))
