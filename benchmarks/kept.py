"""Figures that are kept as they come, so that a long benchmark can be stopped and started again."""

import json
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from kerascrf._system.files import write_text

Figures = dict[str, Any]


@dataclass(frozen=True)
class Kept:
    folder: Path
    stages: Sequence[str]  # that are to be measured now
    patterns: Sequence[str]  # likewise, of names

    def once(self, stage: str, name: str, measure: Callable[[], Figures]) -> None:
        if stage in self.stages and any(fnmatch(name, x) for x in self.patterns) and not self.has(stage, name):
            print(f"{stage}: {name}", file=sys.stderr, flush=True)
            self.folder.mkdir(parents=True, exist_ok=True)
            write_text(self.folder / f"{name}.{stage}.json", json.dumps(measure()))

    def has(self, stage: str, name: str) -> bool:
        return (self.folder / f"{name}.{stage}.json").exists()

    def all(self) -> dict[str, Figures]:
        """By "name.stage"."""
        return {path.stem: json.loads(path.read_text()) for path in self.folder.glob("*.json")}
