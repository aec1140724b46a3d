"""Where a run keeps its files."""

import contextlib
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Self

from kerascrf.errors import KerasCRFError
from kerascrf.files import publish
from kerascrf.terminal import printable


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    def create(cls, out: Path | None) -> Self:
        """Claim `out`, or else a fresh folder under runs/. Making logs/ is the claim: only one process can."""
        name = f"{datetime.now():%Y%m%d-%H%M%S}"
        fresh = (Path("runs", f"{name}-{n}" if n > 1 else name) for n in range(1, 1000))
        for path in [out] if out else fresh:
            if is_free(path):
                path.mkdir(parents=True, exist_ok=True)
                with contextlib.suppress(FileExistsError):
                    (path / "logs").mkdir()
                    (path / "checkpoints").mkdir()
                    return cls(path)
        raise occupied(path)

    @classmethod
    def open(cls, path: Path) -> Self:
        """The folder of an earlier run, which holds a model."""
        folder = cls(path.expanduser())
        if not folder.best.is_file():
            raise KerasCRFError(printable(f"There is no model at {folder.keras}. Name the folder of a run."))
        folder.logs.mkdir(exist_ok=True)
        return folder

    @property
    def logs(self) -> Path:
        return self.path / "logs"

    @property
    def library_log(self) -> Path:
        return self.logs / "libraries.log"

    @property
    def keras(self) -> Path:
        return self.path / "model.keras"

    @property
    def checkpoint(self) -> Path:
        """The best model so far, while training goes on."""
        return self.path / "checkpoints" / "best.keras"

    @property
    def best(self) -> Path:
        return self.keras if self.keras.exists() else self.checkpoint

    def write(self, name: str, text: str) -> None:
        with publish(self.path / name) as draft:
            draft.write_text(text, encoding="utf-8")


def is_free(path: Path) -> bool:
    return not path.exists() or (path.is_dir() and not any(path.iterdir()))


def occupied(path: Path) -> KerasCRFError:
    return KerasCRFError(printable(f"{path} is in use, and a run never overwrites. Choose a new or empty folder."))
