"""What an artifact says about itself."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kerascrf._system.terminal import printable
from kerascrf.data.tagset import Tagset
from kerascrf.errors import KerasCRFError

FORMAT_VERSION = 1  # of the contract that clients check, and of the layout of models, checkpoints and teachers
RUN_FORMAT_VERSION = 2  # of a run folder: which files it holds, and what its settings mean
MAX_TOKENS = 2048
NEIGHBOURS = "neighbours"  # added by an export: how many tokens on each side a token's features depend on
STAGES = "stages"  # in ONNX alone: which of the file's bytes make each stage
_AS_JSON = ("format_version", "labels", "max_chars", "max_tokens", "character_map", NEIGHBOURS)


def describe(task: str, tagset: Tagset, max_chars: int, text_rules: Mapping[str, Any]) -> dict[str, Any]:
    """Give a new model's metadata. `text_rules` say how its raw text is normalised and split."""
    return {
        "format_version": FORMAT_VERSION,
        "task": task,
        "scheme": tagset.scheme,
        "labels": tagset.labels,
        "max_chars": max_chars,
        "max_tokens": MAX_TOKENS,
        **text_rules,
    }


def to_strings(metadata: Mapping[str, Any]) -> dict[str, str]:
    """The metadata as ONNX holds it."""
    return {key: json.dumps(value) if key in _AS_JSON else value for key, value in metadata.items()}


def from_strings(strings: Mapping[str, str]) -> dict[str, Any]:
    return {key: json.loads(value) if key in _AS_JSON else value for key, value in strings.items() if key != STAGES}


def check_version(metadata: Mapping[str, Any], path: Path) -> None:
    if not {"format_version", "labels"} <= metadata.keys():
        raise KerasCRFError(printable(f"{path} is not a kerascrf tagger: it lacks our metadata."))
    check_format(metadata["format_version"], path)


def check_format(version: object, path: Path, newest: int = FORMAT_VERSION) -> None:
    """Refuse what a later release has stored."""
    if version not in range(1, newest + 1):
        raise KerasCRFError(
            printable(f"{path} has format version {version}, and this kerascrf reads {newest}. Upgrade kerascrf.")
        )
