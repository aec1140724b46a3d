"""Whether a run may go on in its folder: with the same data and the same settings, on any number of workers."""

import json
import logging
from collections.abc import Mapping
from os import PathLike
from typing import Any

from kerascrf._system.files import digest, write_text
from kerascrf._system.run_folder import RunFolder
from kerascrf._system.terminal import printable, quote
from kerascrf.errors import KerasCRFError
from kerascrf.inference.metadata import RUN_FORMAT_VERSION, check_format
from kerascrf.settings import DEVICES, FORMAT_1_SETTINGS, Settings, gather_settings, read_config, stored_settings
from kerascrf.text.encoded_corpus import EncodedCorpus

log = logging.getLogger(__name__)


def has_progress(folder: RunFolder) -> bool:
    """Whether the folder holds work that only the same run may go on with."""
    kept = folder.checkpoints() or folder.best.exists() or any(folder.path.glob(f"{folder.teacher.name}*"))
    return folder.config.is_file() and bool(kept)


def settings_to_resume(folder: RunFolder, config: str | PathLike[str] | None, given: Mapping[str, Any]) -> Settings:
    """What is given, and for the rest the run's own settings. Its devices count only if nothing is given."""
    names_data = config or given.keys() & {"train", "dataset"}
    if not folder.config.is_file():
        return gather_settings(config, given)
    if names_data and not has_progress(folder):
        log.info("The folder holds no checkpoint, so the run starts afresh, with only the settings that are given now.")
        return gather_settings(config, given)
    stored = FORMAT_1_SETTINGS | read_config(folder.config)
    if (config or given) and "workers" not in given and stored.get("workers", 1) != 1 and not folder.metrics.exists():
        log.info("The run had %s workers. Give --workers to have them again.", quote(stored["workers"]))
    return gather_settings(config, given, {x: stored[x] for x in stored if x not in DEVICES or not (config or given)})


def text_digest(text: EncodedCorpus) -> str:
    """Give the digest by which a run knows its training sentences again."""
    return digest(text.spellings, text.forms, text.lengths)


def record_inputs(folder: RunFolder, inputs: Mapping[str, str]) -> None:
    write_text(folder.inputs, json.dumps({"format_version": RUN_FORMAT_VERSION, **inputs}, indent=2) + "\n")


def check_unchanged(folder: RunFolder, settings: Settings, inputs: Mapping[str, str]) -> None:
    """`settings` are resolved. Files may have moved, since `inputs` stand for their content."""
    if not has_progress(folder):
        return
    try:
        before = json.loads(folder.inputs.read_bytes())
        check_format(before["format_version"], folder.path, RUN_FORMAT_VERSION)
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        if folder.metrics.exists():  # a finished run needs no checkpoints/
            return
        raise KerasCRFError(
            printable(f"{folder.inputs} is missing or damaged, so the data cannot be checked. Restore it, or start ")
            + "anew in another folder."
        ) from None
    old, new = stored_settings(folder.config).of_the_model(), settings.of_the_model()
    changes = [f"the {name} have changed" for name in inputs if before.get(name) != inputs[name]]
    changes = changes[:1] or [f"{x} was {quote(old[x])} and is now {quote(new[x])}" for x in new if old[x] != new[x]]
    if changes:
        raise KerasCRFError(
            printable(f"The run in {folder.path} cannot be resumed: {'; '.join(changes)}. Go back to what it began ")
            + "with, or train in a new folder, where --init-from can start from this run's model."
        )
