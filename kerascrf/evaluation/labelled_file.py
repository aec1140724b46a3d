"""A labelled file as a given model sees it."""

import logging
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from kerascrf._system.terminal import printable
from kerascrf.data import Corpus, ReadOptions, read
from kerascrf.data.characters import split_into_characters
from kerascrf.data.corpus import join
from kerascrf.errors import KerasCRFError
from kerascrf.settings import gather_settings

log = logging.getLogger(__name__)


def read_for(metadata: Mapping[str, Any], file: str | PathLike[str], options: ReadOptions | None = None) -> Corpus:
    """Read a labelled file in a model's scheme. A model that was trained on split words gets them split."""
    scheme = metadata.get("split_from") or metadata["scheme"]
    corpus = read(file, options or ReadOptions(), like=scheme)
    corpus = split_into_characters(corpus) if metadata.get("split_from") else corpus
    check_task(corpus, metadata["task"])
    return corpus


def check_task(corpus: Corpus, task: str) -> None:
    if corpus.task != task:
        raise KerasCRFError(
            f"{printable(corpus.name)}: it is labelled for {corpus.task}, and the model for {task}. "
            "Give a file of the model's task."
        )


def training_corpus(model: Path, metadata: Mapping[str, Any]) -> Corpus | None:
    """The file that a run's config.toml names. None for a lone .onnx file, and if that can no longer be read."""
    config = model / "config.toml"
    try:
        settings = gather_settings(config, {}) if config.is_file() else None
        if not settings or not settings.train:
            return None
        return join(read_for(metadata, Path(path), settings) for path in settings.train)
    except KerasCRFError as error:
        log.warning("Recall on unseen entities is left out, unless --train names the file. %s", error)
        return None
