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
from kerascrf.teacher.worker.bars import Bars

EXAMPLE = "such as FacebookAI/roberta-base or google-bert/bert-base-chinese"
CONFIG = ["config.json"]
EVERYTHING = ["*.json", "*.txt", "*.model", "*.codes", "model.safetensors", "model-*.safetensors"]
PICKLES = ["pytorch_model.bin", "pytorch_model-*.bin"]


def fetch(name: str, patterns: list[str], bars: Bars) -> Path:
    """A folder that holds those of the model's files which match."""
    path, shown = expanded(name), quote(name, 200)
    if name and os.path.isdir(path):  # noqa: PTH112  # Path's own raises for an overlong name
        return path
    if os.path.exists(path):  # noqa: PTH110
        raise KerasCRFError(f"The teacher {shown} is a file. Name the folder that holds the model's config.json.")
    absent = f"The teacher {shown} is neither a folder nor a model on the Hugging Face Hub. Name one, {EXAMPLE}."
    if not re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", name):
        raise KerasCRFError(absent)
    try:
        return Path(snapshot_download(name, allow_patterns=patterns, ignore_patterns="*/*", tqdm_class=_bar(bars)))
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


def _bar(bars: Bars) -> type:
    """The Hub's client takes a class of progress bar, and adds to its total as it learns of each file."""
    shown_total = 10**7  # a smaller download needs no bar

    class Forwarded(tqdm):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            options.pop("name", None)
            super().__init__(*arguments, **options | {"disable": False})

        def display(self, *_: Any, **__: Any) -> None:
            nonlocal shown_total
            if self.unit == "B" and (self.total or 0) > 1.1 * shown_total:
                shown_total = self.total
                bars.begin("Fetching the teacher", self.total, "B", self.n)
                self.shown = True
            if getattr(self, "shown", False):
                bars.progress(min(self.n, shown_total))

    return Forwarded
