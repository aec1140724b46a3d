"""Where a run keeps its files."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from kerascrf._system.files import expanded, remove_drafts
from kerascrf._system.terminal import printable
from kerascrf.errors import KerasCRFError


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    def create(cls, out: Path | None) -> Self:
        """Claim `out`, or else a fresh folder under runs/. Making checkpoints/ is the claim: only one process can."""
        name = f"{datetime.now():%Y%m%d-%H%M%S}"
        fresh = (Path("runs", f"{name}-{n}" if n > 1 else name) for n in range(1, 1000))
        for folder in map(cls, [out] if out else fresh):
            if folder.is_free:
                folder.path.mkdir(parents=True, exist_ok=True)
                with contextlib.suppress(FileExistsError):
                    folder.best_so_far.parent.mkdir()
                    return folder
        raise folder.occupied()

    @classmethod
    def open(cls, path: Path) -> Self:
        """The folder of an earlier run, which holds a model."""
        folder = cls(expanded(path))
        if not folder.best.is_file():
            raise KerasCRFError(printable(f"There is no model at {folder.keras}. Name the folder of a run."))
        return folder

    @property
    def is_free(self) -> bool:
        return not self.path.exists() or (self.path.is_dir() and not any(self.path.iterdir()))

    @property
    def is_run(self) -> bool:
        """Whether a run has begun here, however soon it was killed."""
        just_claimed = list(islice(self.path.rglob("*"), 2)) == [self.best_so_far.parent]
        return self._lock.exists() or just_claimed or (self.config.is_file() and self.best.is_file())

    def occupied(self) -> KerasCRFError:
        remedy = "Choose a new or empty folder" + ", or go on with its run by --resume" * self.is_run
        return KerasCRFError(printable(f"{self.path} is in use, and a run never overwrites. {remedy}."))

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Be the only one to write here. The system frees the lock when its process dies."""
        with contextlib.ExitStack() as stack:
            try:
                stack.enter_context(FileLock(self._lock, blocking=False, preserve_lock_file=True))
            except Timeout:
                remedy = "Wait for it or stop it, or choose another folder."
                raise KerasCRFError(printable(f"Another run is using {self.path}. {remedy}")) from None
            remove_drafts(self.path)
            self.logs.mkdir(exist_ok=True)
            yield

    @property
    def config(self) -> Path:
        return self.path / "config.toml"

    @property
    def metrics(self) -> Path:
        """Written last, so a run that has it is finished."""
        return self.path / "metrics.json"

    @property
    def seen_sentences(self) -> Path:
        """Fingerprints of the training and dev sentences. A run of format 1 has none."""
        return self.path / "sentences.npz"

    @property
    def logs(self) -> Path:
        return self.path / "logs"

    @property
    def library_log(self) -> Path:
        return self.logs / "libraries.log"

    @property
    def teacher(self) -> Path:
        return self.path / "teacher"

    @property
    def teacher_vectors(self) -> Path:
        return self.path / "teacher.vectors.bin"

    @property
    def keras(self) -> Path:
        return self.path / "model.keras"

    @property
    def best_so_far(self) -> Path:
        """The best model while training goes on."""
        return self.path / "checkpoints" / "best.keras"

    @property
    def best(self) -> Path:
        return self.keras if self.keras.exists() else self.best_so_far

    @property
    def inputs(self) -> Path:
        """A digest of each input, by which a resumed run knows them again."""
        return self.best_so_far.with_name("inputs.json")

    def checkpoint(self, step: int, epochs: int) -> Path:
        return self.best_so_far.with_name(f"step-{step:010}-epochs-{epochs:07}.npz")

    def checkpoints(self) -> list[Path]:
        """From the oldest to the newest."""
        return sorted(self.best_so_far.parent.glob("step-*.npz"))

    @property
    def _lock(self) -> Path:
        return self.best_so_far.with_name("kerascrf.lock")
