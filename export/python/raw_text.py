"""From raw text to a model's inputs, and from its outputs to entities. It needs NumPy only."""

import io
import json
import re
import sys
import unicodedata
from bisect import bisect_right
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

BATCH_TOKENS = 1024  # with padding
Metadata = dict[str, Any]
Model = Callable[[np.ndarray, np.ndarray], dict[str, Any]]  # from `tokens` and `lengths` to the outputs by name


class Token(NamedTuple):
    text: str  # normalised
    start: int  # in the text as it was given
    end: int


Sentence = list[Token]


def normalize(text: str, metadata: Metadata) -> tuple[str, list[tuple[int, int]]]:
    """Give the text as the model reads it, and where each of its characters starts and ends in the given text."""
    if "character_map" not in metadata or text.isascii():
        return text, [(place, place + 1) for place in range(len(text))]
    pieces, origins = [], []
    for cluster in re.finditer(rf"[\s\S]{metadata['mark_pattern']}{{0,30}}", text):
        mapped = "".join(metadata["character_map"].get(character, character) for character in cluster[0])
        piece = unicodedata.normalize("NFC", mapped)
        pieces.append(piece)
        for index in range(len(piece)):
            start = min(cluster.start() + index, cluster.end() - 1)
            origins.append((start, cluster.end() if index == len(piece) - 1 else start + 1))
    return "".join(pieces), origins


def sentences(given: str, metadata: Metadata) -> Iterator[Sentence]:
    """Split a raw text into sentences of tokens."""
    text, origins = normalize(given, metadata)
    if "unsegmented_pattern" in metadata and re.search(metadata["unsegmented_pattern"], text):
        raise ValueError("This model learnt from words. Put spaces between them, or train with --split-characters.")
    ends = [match.end() for match in re.finditer(metadata["sentence_pattern"], text)]
    matches = re.finditer(metadata["token_pattern"], text)
    for _, sentence in groupby(matches, lambda match: bisect_right(ends, match.start())):
        yield [Token(match[0], origins[match.start()][0], origins[match.end() - 1][1]) for match in sentence]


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
            row[: len(every[index])] = [token.text.replace("\0", "\ufffd") for token in every[index]]
        outputs = model(words.view(np.int32).reshape(*words.shape, -1), lengths)
        for row, index in enumerate(batch):
            results[index] = outputs["tags"][row].tolist(), outputs["span_confidence"][row].tolist()
    return [results[index] for index in range(len(every))]


def entities(text: str, model: Model, metadata: Metadata) -> list[dict[str, Any]]:
    """Find the entities of a raw text."""
    runs: list[tuple[str, float, list[Token]]] = []  # the type, the confidence and the tokens of each
    plain, every = metadata["scheme"] == "plain", list(sentences(text, metadata))
    for tokens, (tags, confidences) in zip(every, tag(every, model, metadata), strict=True):
        for token, number, confidence in zip(tokens, tags, confidences, strict=False):  # without the padding
            label = metadata["labels"][number]
            if not plain and label[0] in "IMEL":  # goes on with the entity before it
                runs[-1][2].append(token)
            elif plain or label != "O":
                runs.append((label if plain else label[2:], confidence, [token]))
    found = []
    for label, confidence, tokens in runs:
        if words := [token for token in tokens if not token.text.isspace()]:  # some models read spaces as tokens
            start, end = words[0].start, words[-1].end
            found.append(
                {"start": start, "end": end, "label": label, "confidence": confidence, "text": text[start:end]}
            )
    return found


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
