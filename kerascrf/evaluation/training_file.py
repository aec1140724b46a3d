"""The corpus that a run was trained on, as its config.toml names it."""

import logging
import tomllib
from dataclasses import fields
from pathlib import Path

from kerascrf.data import Corpus, ReadOptions, read
from kerascrf.terminal import printable

log = logging.getLogger(__name__)


def training_corpus(model: Path) -> Corpus | None:
    """None for a lone .onnx file, for a run on sentences given in Python, and if the file can no longer be read."""
    config = model / "config.toml"
    if not config.is_file():
        return None
    try:
        settings = tomllib.loads(config.read_text("utf-8-sig"))
        options = {option.name: str(settings.get(option.name, option.default)) for option in fields(ReadOptions)}
        return read(str(settings["train"]), ReadOptions(**options)) if settings.get("train") else None
    except ValueError as error:
        log.warning("Recall on unseen entities is left out, unless --train names the file. %s", printable(str(error)))
        return None
