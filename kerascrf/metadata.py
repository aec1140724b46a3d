"""What an artifact says about itself."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kerascrf.data import Corpus
from kerascrf.data.tagset import Tagset
from kerascrf.data.tokenise import SEGMENTED, UNSEGMENTED, is_over_words, sentence_pattern, token_pattern
from kerascrf.errors import KerasCRFError
from kerascrf.terminal import printable

FORMAT_VERSION = 1  # of the run folder and of each model in it
MAX_TOKENS = 2048
NEIGHBOURS = "neighbours"  # added by an export: how many tokens on each side a token's features depend on
STAGES = "stages"  # in ONNX alone: which of the file's bytes make each stage
_AS_JSON = ("format_version", "labels", "max_chars", "max_tokens", NEIGHBOURS)


def describe(corpus: Corpus, tagset: Tagset, max_chars: int) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "task": corpus.task,
        "scheme": tagset.scheme,
        "labels": tagset.labels,
        "max_chars": max_chars,
        "max_tokens": MAX_TOKENS,
        "sentence_pattern": sentence_pattern(corpus.sentences, corpus.task),
    } | (
        {"token_pattern": SEGMENTED, "unsegmented_pattern": UNSEGMENTED}
        if is_over_words(corpus.sentences)
        else {"token_pattern": token_pattern(corpus.sentences)}
    )


def to_strings(metadata: Mapping[str, Any]) -> dict[str, str]:
    """The metadata as ONNX holds it."""
    return {key: json.dumps(value) if key in _AS_JSON else value for key, value in metadata.items()}


def from_strings(strings: Mapping[str, str]) -> dict[str, Any]:
    return {key: json.loads(value) if key in _AS_JSON else value for key, value in strings.items() if key != STAGES}


def check_version(metadata: Mapping[str, Any], path: Path) -> None:
    if not {"format_version", "labels"} <= metadata.keys():
        raise KerasCRFError(printable(f"{path} is not a kerascrf tagger: it lacks our metadata."))
    check_format(metadata["format_version"], path)


def check_format(version: object, path: Path) -> None:
    if version != FORMAT_VERSION:
        raise KerasCRFError(
            printable(
                f"{path} has format version {version}, and this kerascrf reads {FORMAT_VERSION}. Upgrade kerascrf."
            )
        )
