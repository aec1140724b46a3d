"""Finding a pretrained model's files, in a folder or on the Hugging Face Hub. No code is downloaded."""

import os
import re
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download
from huggingface_hub.errors import GatedRepoError, HFValidationError, RepositoryNotFoundError
from tqdm import tqdm

from kerascrf._system.files import expanded
from kerascrf._system.terminal import first_line, quote
from kerascrf.errors import KerasCRFError
from kerascrf.teacher.worker import ProgressBars

EXAMPLE_MODELS = "such as FacebookAI/roberta-base or google-bert/bert-base-chinese"
CONFIG_FILES = ["config.json"]
MODEL_FILES = ["*.json", "*.txt", "*.model", "*.codes", "model.safetensors", "model-*.safetensors"]
PICKLE_FILES = ["pytorch_model.bin", "pytorch_model-*.bin"]
_HUB_NAME = re.compile(r"\w[\w.-]*(/[\w.-]+)?")
_SMALL_DOWNLOAD_BYTES = 10**7  # needs no progress bar
_GROWTH_FOR_A_NEW_BAR = 1.1


def fetch(name: str, patterns: list[str], bars: ProgressBars) -> Path:
    """Find a model's folder, and download its files unless they are on disk.

    Args:
        name: a folder, or a name on the Hugging Face Hub.
        patterns: globs of the files that are needed.
        bars: show the progress of a large download.
    """
    path = expanded(name)
    shown = quote(name, 200)
    if name and os.path.isdir(path):  # noqa: PTH112  # Path's own raises for an overlong name
        return path
    if os.path.exists(path):  # noqa: PTH110
        raise KerasCRFError(f"The teacher {shown} is a file. Name the folder that holds the model's config.json.")
    absent = f"The teacher {shown} is neither a folder nor a model on the Hugging Face Hub. Name one, {EXAMPLE_MODELS}."
    if not _HUB_NAME.fullmatch(name):
        raise KerasCRFError(absent)
    try:
        return Path(
            snapshot_download(
                name, allow_patterns=patterns, ignore_patterns="*/*", tqdm_class=_download_bar_class(bars)
            )
        )
    except GatedRepoError:
        raise KerasCRFError(
            f"The teacher {shown} is gated. Accept its terms on the Hugging Face Hub, and run: hf auth login"
        ) from None
    except (HFValidationError, RepositoryNotFoundError):
        raise KerasCRFError(f"{absent} For a private one, first run: hf auth login") from None
    except Exception as error:  # the Hub's client passes on those of its HTTP library
        raise KerasCRFError(
            f"The teacher {shown} is no folder, and could not be fetched from the Hugging Face Hub "
            f"({first_line(error)}). Check the name and the connection, or download it elsewhere and name its folder."
        ) from error


def _download_bar_class(bars: ProgressBars) -> type:
    """Make a tqdm class for the Hub's client that draws on `bars`. The client adds to its total with each file."""
    shown_total = _SMALL_DOWNLOAD_BYTES

    class Forwarded(tqdm):
        shown = False

        def __init__(self, *arguments: Any, **options: Any) -> None:
            options.pop("name", None)
            super().__init__(*arguments, **options | {"disable": False})

        def display(self, *_: Any, **__: Any) -> None:
            nonlocal shown_total
            if self.unit == "B" and (self.total or 0) > _GROWTH_FOR_A_NEW_BAR * shown_total:
                shown_total = self.total
                bars.begin("Fetching the teacher", self.total, "B", self.n)
                self.shown = True
            if self.shown:
                bars.progress(min(self.n, shown_total))

    return Forwarded
