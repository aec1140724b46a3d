"""The folder of a fine-tuned teacher."""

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

_MOST_STATES_NAMED = 3  # in a message


@dataclass(frozen=True)
class TeacherFolder:
    """The paths of a teacher's files. The encoder and its tokenizer lie there as Hugging Face lays them out."""

    path: Path

    @classmethod
    def find(cls, name: str) -> Self | None:
        """Find the teacher of an earlier run, if `name` is that run's folder or the teacher's own."""
        path = expanded(name)
        inside_run = cls(path / "teacher")
        for candidate in (cls(path), inside_run):
            if candidate.finished:
                return candidate
        if inside_run.checkpoint_folder.is_dir():
            raise KerasCRFError(printable(f"The teacher in {name} is not finished. Go on with that run's --resume."))
        if (path / "config.toml").is_file() and not (path / "config.json").exists():
            raise KerasCRFError(printable(f"The run in {name} has no teacher. Name one that was given --teacher."))
        return None

    @property
    def metadata_file(self) -> Path:
        return self.path / "teacher.json"

    @property
    def crf_file(self) -> Path:
        return self.path / "crf.safetensors"

    @property
    def bilstm_file(self) -> Path:
        return self.path / "bilstm.safetensors"

    @property
    def cache(self) -> Path:
        """The folder of the scores that the teacher has given to text."""
        return self.path / "scores"

    @property
    def checkpoint_folder(self) -> Path:
        """Where an unfinished fine-tuning is kept: beside the teacher's folder, which appears only when it is whole."""
        return self.path.with_name(f"{self.path.name}.unfinished")

    @property
    def fine_tuning_checkpoint(self) -> Path:
        return self.checkpoint_folder / "checkpoint.safetensors"

    @property
    def bilstm_checkpoint(self) -> Path:
        return self.checkpoint_folder / "bilstm.safetensors"

    @property
    def finished(self) -> bool:
        return os.path.isfile(self.metadata_file)  # noqa: PTH113  # Path's own raises for an overlong name

    def write_metadata(self, tagset: Tagset, **metadata: Any) -> None:
        """Write teacher.json, with the format version, the tagset and `metadata`."""
        fields = {"format_version": FORMAT_VERSION, "tagset": tagset.to_dict()} | metadata
        self.metadata_file.write_text(json.dumps(fields, indent=2) + "\n", encoding="utf-8")

    def tagset(self) -> Tagset:
        """Read the tagset that the teacher was fine-tuned with."""
        try:
            fields = json.loads(self.metadata_file.read_bytes())
            check_format(fields["format_version"], self.metadata_file)
            return Tagset.from_dict(fields["tagset"])
        except KerasCRFError:
            raise
        except (OSError, ValueError, LookupError, TypeError):
            raise _damaged(self.metadata_file) from None

    def space_all(self) -> bool:
        """Tell whether the teacher reads a space before Chinese tokens too. One whose file does not say so does."""
        return bool(json.loads(self.metadata_file.read_bytes()).get("space_all", True))

    def bilstm_units(self) -> int:
        """Read the width of the teacher's BiLSTM in each direction, which is 0 if its encoder was fine-tuned."""
        return int(json.loads(self.metadata_file.read_bytes()).get("bilstm_units", 0))

    def crf_weights(self) -> dict[str, np.ndarray]:
        """Read the weights of the teacher's CRF, by name."""
        return _read_weights(self.crf_file)

    def bilstm_weights(self) -> dict[str, np.ndarray]:
        """Read the weights of the teacher's BiLSTM by name, if it has one."""
        return _read_weights(self.bilstm_file) if self.bilstm_units() else {}

    def require_tagset(self, tagset: Tagset) -> None:
        """Refuse a teacher whose chain is not over the same paths as the student's."""
        own = self.tagset()
        if own.states != tagset.states:
            unshared = sorted(set(own.states) ^ set(tagset.states))
            examples = [
                f"{quote(state)} is only in {'the teacher' if state in own.states else 'this run'}"
                for state in unshared[:_MOST_STATES_NAMED]
            ]
            difference = f"other labels ({'; '.join(examples) or 'their order differs'})"
        elif own.inner_scheme != tagset.inner_scheme or set(own.forbidden_states) != set(tagset.forbidden_states):
            difference = "another scheme or other pairs in forbid"
        else:
            return
        raise KerasCRFError(
            f"The teacher in {printable(str(self.path))} was fine-tuned with {difference}. "
            "Name a pretrained model, to fine-tune it on this data."
        )

    def copy_to(self, path: Path) -> None:
        """Copy the teacher with its cached scores. No file changes in place, so hard links serve where possible."""
        path.parent.mkdir(parents=True, exist_ok=True)
        with publish(path) as draft:
            shutil.copytree(self.path, draft, ignore=shutil.ignore_patterns(f"{DRAFT}*"), copy_function=_link_or_copy)


def _read_weights(path: Path) -> dict[str, np.ndarray]:
    from safetensors import SafetensorError
    from safetensors.numpy import load_file

    try:
        return load_file(path)
    except (OSError, SafetensorError):
        raise _damaged(path) from None


def _damaged(path: Path) -> KerasCRFError:
    return KerasCRFError(printable(f"{path} is missing or damaged. Name a pretrained model, to fine-tune it anew."))


def _link_or_copy(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)
