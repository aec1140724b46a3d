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

Metadata = dict[str, Any]
Model = Callable[[np.ndarray, np.ndarray], dict[str, Any]]  # from `tokens` and `lengths` to the outputs by name


def sentences(text: str, metadata: Metadata) -> Iterator[list[re.Match[str]]]:
    if "unsegmented_pattern" in metadata and re.search(metadata["unsegmented_pattern"], text):
        raise ValueError("This model learnt from words. Put spaces between them, or train with --split-characters.")
    ends = [match.end() for match in re.finditer(metadata["sentence_pattern"], text)]
    tokens = re.finditer(metadata["token_pattern"], text)
    for _, sentence in groupby(tokens, lambda token: bisect_right(ends, token.start())):
        yield list(sentence)


def entities(text: str, model: Model, metadata: Metadata) -> list[dict[str, Any]]:
    found: list[dict[str, Any]] = []
    plain = metadata["scheme"] == "plain"
    for tokens in sentences(text, metadata):
        if len(tokens) > metadata["max_tokens"]:
            raise ValueError(f"A sentence has {len(tokens)} tokens, and the limit is {metadata['max_tokens']}.")
        words = np.array([token[0].replace("\0", "\ufffd") for token in tokens], f"U{metadata['max_chars']}")
        outputs = model(words.view(np.int32).reshape(1, len(tokens), -1), np.array([len(tokens)], np.int32))
        for token, tag, confidence in zip(tokens, outputs["tags"][0], outputs["span_confidence"][0], strict=True):
            label = metadata["labels"][tag]
            if not plain and label[0] in "IMEL":  # goes on with the entity before it
                found[-1]["end"] = token.end()
            elif plain or label != "O":
                kind = label if plain else label[2:]
                found.append(
                    {"start": token.start(), "end": token.end(), "label": kind, "confidence": float(confidence)}
                )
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
