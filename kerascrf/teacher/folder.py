"""Where a fine-tuned teacher keeps its files. The encoder and its tokenizer lie there as Hugging Face lays them out."""

import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from kerascrf._system.files import DRAFT, expanded, publish
from kerascrf._system.terminal import printable, quote
from kerascrf.data.tagset import Tagset
from kerascrf.errors import KerasCRFError
from kerascrf.inference.metadata import FORMAT_VERSION, check_format


@dataclass(frozen=True)
class TeacherFolder:
    path: Path

    @classmethod
    def find(cls, name: str) -> Self | None:
        """The teacher of an earlier run, if `name` is that run's folder or the teacher's own."""
        path = expanded(name)
        if found := next((x for x in (cls(path), cls(path / "teacher")) if x.finished), None):
            return found
        if cls(path / "teacher").unfinished.is_dir():
            raise KerasCRFError(printable(f"The teacher in {name} is not finished. Go on with that run's --resume."))
        if (path / "config.toml").is_file() and not (path / "config.json").exists():
            raise KerasCRFError(printable(f"The run in {name} has no teacher. Name one that was given --teacher."))
        return None

    @property
    def description(self) -> Path:
        return self.path / "teacher.json"

    @property
    def crf(self) -> Path:
        return self.path / "crf.safetensors"

    @property
    def cache(self) -> Path:
        return self.path / "scores"

    @property
    def unfinished(self) -> Path:
        """Holds the checkpoint. It lies beside the folder, which appears only when it is whole."""
        return self.path.with_name(f"{self.path.name}.unfinished")

    @property
    def finished(self) -> bool:
        return os.path.isfile(self.description)  # noqa: PTH113  # Path's own raises for an overlong name

    def describe(self, tagset: Tagset, **facts: Any) -> None:
        fields = {"format_version": FORMAT_VERSION, "tagset": tagset.to_dict()} | facts
        self.description.write_text(json.dumps(fields, indent=2) + "\n", encoding="utf-8")

    def tagset(self) -> Tagset:
        try:
            fields = json.loads(self.description.read_bytes())
            check_format(fields["format_version"], self.description)
            return Tagset.from_dict(fields["tagset"])
        except KerasCRFError:
            raise
        except (OSError, ValueError, LookupError, TypeError):
            raise _damaged(self.description) from None

    def space_all(self) -> bool:
        """Whether the teacher was fine-tuned with a space before Chinese tokens too, as one that does not say was."""
        return bool(json.loads(self.description.read_bytes()).get("space_all", True))

    def crf_weights(self) -> dict[str, np.ndarray]:
        from safetensors import SafetensorError
        from safetensors.numpy import load_file

        try:
            return load_file(self.crf)
        except (OSError, SafetensorError):
            raise _damaged(self.crf) from None

    def require(self, tagset: Tagset) -> None:
        """Refuse a teacher whose chain is not over the same paths as the student's."""
        own = self.tagset()
        if own.states != tagset.states:
            only = sorted({*own.states} ^ {*tagset.states})
            sides = (f"{quote(x)} is only in {'the teacher' if x in own.states else 'this run'}" for x in only[:3])
            difference = f"other labels ({'; '.join(sides) or 'their order differs'})"
        elif (own.inner_scheme, {*own.forbidden_states}) != (tagset.inner_scheme, {*tagset.forbidden_states}):
            difference = "another scheme or other pairs in forbid"
        else:
            return
        raise KerasCRFError(
            f"The teacher in {printable(str(self.path))} was fine-tuned with {difference}. "
            "Name a pretrained model, to fine-tune it on this data."
        )

    def copy_to(self, path: Path) -> None:
        """With the cached scores. No file ever changes in place, so hard links serve where the disk has them."""
        path.parent.mkdir(parents=True, exist_ok=True)
        with publish(path) as draft:
            shutil.copytree(self.path, draft, ignore=shutil.ignore_patterns(f"{DRAFT}*"), copy_function=_link_or_copy)


def _damaged(path: Path) -> KerasCRFError:
    return KerasCRFError(printable(f"{path} is missing or damaged. Name a pretrained model, to fine-tune it anew."))


def _link_or_copy(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)
