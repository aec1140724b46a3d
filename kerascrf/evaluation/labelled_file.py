"""A labelled file as a given model sees it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kerascrf.data import Corpus, ReadOptions, read
from kerascrf.data.characters import split_into_characters


def read_for(metadata: Mapping[str, Any], file: Path, options: ReadOptions) -> Corpus:
    """In the model's scheme, and in its tokens: a model that was trained on split words gets them split."""
    scheme = metadata.get("split_from") or metadata["scheme"]
    corpus = read(file, options, like=scheme, pattern=metadata["token_pattern"])
    return split_into_characters(corpus) if metadata.get("split_from") else corpus
