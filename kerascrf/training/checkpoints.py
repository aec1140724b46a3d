"""All that a run needs to go on, as NumPy archives, whose checksums show damage. The newest two are kept."""

import io
import json
import logging
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from kerascrf._system.files import publish
from kerascrf._system.run_folder import RunFolder
from kerascrf._system.terminal import printable
from kerascrf.errors import KerasCRFError
from kerascrf.inference.metadata import FORMAT_VERSION, check_format

log = logging.getLogger(__name__)
Arrays = Mapping[str, list[np.ndarray]]


class Checkpoints:
    def __init__(self, folder: RunFolder) -> None:
        self.folder = folder
        self.latest: Path | None = None  # that is known to be whole

    def save(self, step: int, epochs: int, state: dict[str, Any], arrays: Arrays) -> None:
        path = self.folder.checkpoint(step, epochs)
        flat: dict[str, Any] = {f"{name} {n}": x for name, group in arrays.items() for n, x in enumerate(group)}
        with publish(path) as draft, draft.open("wb") as file:
            np.savez(file, state=json.dumps({"format_version": FORMAT_VERSION} | state).encode(), **flat)
            file.flush()
            os.fsync(file.fileno())  # a machine may go down too
        if self.latest and self.latest != path:
            for older in self.folder.checkpoints():
                if older < self.latest:
                    older.unlink()
        self.latest = path

    def newest(self) -> bytes:
        """The content of the newest that is whole; empty if the run has to start from the beginning."""
        paths = self.folder.checkpoints()
        for path in reversed(paths):
            content = path.read_bytes()
            try:
                state, _ = parse(content)
            except Exception:  # zip, zlib, NumPy and JSON each have their own
                log.warning("%s is damaged, so the run goes back to before it.", printable(str(path)))
                continue
            check_format(state["format_version"], path)
            self.latest = path
            return content
        if len(paths) > 1:
            raise KerasCRFError(
                printable(f"Every checkpoint in {paths[0].parent} is damaged. Restore one, or remove the .npz files ")
                + "to train from the beginning."
            )
        return b""


def parse(content: bytes) -> tuple[dict[str, Any], Arrays]:
    arrays: dict[str, list[np.ndarray]] = {}
    with np.load(io.BytesIO(content), allow_pickle=False) as archive:
        for name in archive.files:
            arrays.setdefault(name.split()[0], []).append(archive[name])
    return json.loads(arrays.pop("state")[0].item()), arrays
