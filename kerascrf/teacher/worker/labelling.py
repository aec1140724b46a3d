"""The task of filling the cache of scores."""

from pathlib import Path

import numpy as np

from kerascrf._system.files import publish
from kerascrf.teacher.folder import TeacherFolder
from kerascrf.teacher.worker.bars import Bars
from kerascrf.teacher.worker.network import Teacher


def run(bars: Bars, folder: str, parts: dict[str, list[list[str]]]) -> None:
    """`parts` holds the sentences for each file to write."""
    place = TeacherFolder(Path(folder))
    teacher, done = Teacher.load(place, bars), 0
    place.cache.mkdir(exist_ok=True)

    def advance(tokens: int) -> None:
        nonlocal done
        done += tokens
        bars.progress(done)

    bars.begin("The teacher labels", sum(len(tokens) for part in parts.values() for tokens in part), "token")
    for path, sentences in parts.items():
        emissions, states = teacher.label(teacher.split(sentences), advance)
        with publish(Path(path)) as draft:
            np.savez(draft, emissions=emissions, states=states)
