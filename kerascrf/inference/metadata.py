"""The metadata that an artifact carries, and the check of its format version."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from kerascrf._system.terminal import printable
from kerascrf.data.tagset import Tagset
from kerascrf.errors import KerasCRFError

FORMAT_VERSION = 1  # of the contract that clients check, and of the layout of models, checkpoints and teachers
RUN_FORMAT_VERSION = 4  # of a run folder: which files it holds, and what its settings mean
MAX_TOKENS = 2048
SENTENCE_SEPARATOR = "\ufdd0"  # the token between the sentences of a row: a noncharacter, which no text should hold
NEIGHBOURS = "neighbours"  # added by an export: how many tokens on each side a token's features depend on
CHECKSUMS = "checksums"  # in ONNX alone: see `integrity`
STAGES = "stages"  # in the first release's ONNX files alone: an index of their bytes, with a checksum
_AS_JSON = ("format_version", "labels", "max_chars", "max_tokens", "character_map", "states", "intents", NEIGHBOURS)


def describe(
    task: str, tagset: Tagset, max_chars: int, text_rules: Mapping[str, Any], intents: Sequence[str] = ()
) -> dict[str, Any]:
    """Build a new model's metadata.

    Args:
        task: `entities`, `segmentation` or `tags`.
        tagset: the model's scheme and labels.
        max_chars: how many characters of a token count.
        text_rules: the entries that say how raw text is normalised and split.
        intents: the name of each intent's id, if the model has any.
    """
    return {
        "format_version": FORMAT_VERSION,
        "task": task,
        "scheme": tagset.scheme,
        "labels": tagset.labels,
        "max_chars": max_chars,
        "max_tokens": MAX_TOKENS,
        **text_rules,
        **({"intents": list(intents)} if intents else {}),
    }


def to_strings(metadata: Mapping[str, Any]) -> dict[str, str]:
    """Convert metadata to the strings of an ONNX file's `metadata_props`."""
    return {key: json.dumps(value) if key in _AS_JSON else value for key, value in metadata.items()}


def from_strings(strings: Mapping[str, str]) -> dict[str, Any]:
    """Parse the strings of an ONNX file's `metadata_props`, leaving out those that describe the file's bytes."""
    kept = {key: value for key, value in strings.items() if key not in (CHECKSUMS, STAGES)}
    return {key: json.loads(value) if key in _AS_JSON else value for key, value in kept.items()}


def check_version(metadata: Mapping[str, Any], path: Path) -> None:
    """Refuse the model at `path` unless its metadata is a tagger's, in a format that this release reads."""
    if not {"format_version", "labels"} <= metadata.keys():
        raise KerasCRFError(printable(f"{path} is not a kerascrf tagger: it lacks our metadata."))
    check_format(metadata["format_version"], path)


def check_format(version: object, path: Path, newest: int = FORMAT_VERSION) -> None:
    """Refuse what is stored at `path` if its format `version` is not from 1 to `newest`."""
    if version not in range(1, newest + 1):
        raise KerasCRFError(
            printable(f"{path} has format version {version}, and this kerascrf reads {newest}. Upgrade kerascrf.")
        )
