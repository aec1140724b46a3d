"""The teacher's chain over any text, computed once and kept on disk."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO
from zipfile import BadZipFile

import numpy as np

from kerascrf._system.files import digest
from kerascrf.data.constraints import allowed_transitions
from kerascrf.teacher import child
from kerascrf.teacher.folder import TeacherFolder

PART = 10_000  # tokens in a file of the cache, which is the most that a kill loses


@dataclass(frozen=True)
class TeacherScores:
    """The arguments of a `LinearChain`, in which minus infinity forbids, and its best paths."""

    emissions: np.ndarray  # float32 [tokens, states], the sentences end to end
    transitions: np.ndarray  # float32 [states, states]
    start: np.ndarray  # float32 [states]
    end: np.ndarray  # float32 [states]
    states: np.ndarray  # int32 [tokens]


def scores(
    folder: Path, sentences: Sequence[Sequence[str]], log_file: Path | None = None, *, terminal: TextIO | None = None
) -> TeacherScores:
    """Score sentences with the teacher in `folder`.

    The teacher reads each beside its neighbours in the list. So keep a text in its order, and give each text a call
    of its own: that keeps test sentences out of the context of others, and lets the cache recognise the text.
    """
    child.require_extra()
    teacher = TeacherFolder(folder)
    chain = _chain(teacher)
    parts = [(teacher.cache / f"{digest(part)}.npz", part) for part in _parts(sentences)]
    if missing := {str(path): part for path, part in parts if _read(path) is None}:
        child.run("labelling", {"folder": str(folder), "parts": missing}, log_file, terminal)
    count = sum(map(len, sentences))
    emissions, states = np.empty((count, len(chain["start"])), np.float32), np.empty(count, np.int32)
    first = 0
    for path, part in parts:
        end = first + sum(map(len, part))
        with np.load(path) as arrays:
            emissions[first:end], states[first:end] = arrays["emissions"], arrays["states"]
        first = end
    return TeacherScores(emissions, **chain, states=states)


def _parts(sentences: Sequence[Sequence[str]]) -> Iterator[list[list[str]]]:
    part, size = [], 0
    for tokens in filter(len, sentences):
        part.append(list(tokens))
        size += len(tokens)
        if size >= PART:
            yield part
            part, size = [], 0
    if part:
        yield part


def _read(path: Path) -> dict[str, np.ndarray] | None:
    try:
        with path.open("rb") as file, np.load(file) as arrays:
            return dict(arrays)
    except (OSError, EOFError, ValueError, BadZipFile):
        return None


def _chain(teacher: TeacherFolder) -> dict[str, np.ndarray]:
    tagset, weights = teacher.tagset(), teacher.crf_weights()
    rules = allowed_transitions(tagset.states, tagset.inner_scheme, tagset.forbidden_states)
    names = ("transitions", "start", "end")
    return {name: np.where(allowed, weights[name], -np.inf) for name, allowed in zip(names, rules, strict=True)}
