"""Scoring text with a fine-tuned teacher, through a cache on disk."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO
from zipfile import BadZipFile

import numpy as np

from kerascrf._system.files import digest
from kerascrf.data.constraints import allowed_transitions
from kerascrf.teacher import calls
from kerascrf.teacher.folder import TeacherFolder

SHARD_TOKENS = 10_000  # in a file of the cache, which is the most that a kill loses
Text = Sequence[Sequence[str]]  # the tokens of each sentence


@dataclass(frozen=True)
class TeacherScores:
    """The arguments of the teacher's `LinearChain`, in which minus infinity forbids, and its best paths."""

    emissions: np.ndarray  # float32 [tokens, states], the sentences end to end
    transitions: np.ndarray  # float32 [states, states]
    start: np.ndarray  # float32 [states]
    end: np.ndarray  # float32 [states]
    states: np.ndarray  # int32 [tokens]


def scores(
    folder: Path, texts: Sequence[Text], log_file: Path | None = None, *, terminal: TextIO | None = None
) -> list[TeacherScores]:
    """Score texts with a teacher, in one child process, or read their scores from its cache.

    The teacher reads each sentence beside its neighbours in its own text. So keep a text in its order, and keep
    texts apart: then test sentences stay out of the context of others, and the cache recognises each text.

    Args:
        folder: that of a trained teacher.
        texts: the tokens of each one's sentences.
        log_file, terminal: as for `calls.run_task`.

    Returns:
        For each text, the teacher's chain over all its tokens, end to end.
    """
    calls.require_libraries()
    teacher = TeacherFolder(folder)
    transitions, start, end = _constrained_transitions(teacher)
    sharded = [[(teacher.cache / f"{digest(shard)}.npz", shard) for shard in _shards(text)] for text in texts]
    if missing := {path: shard for shards in sharded for path, shard in shards if not _is_readable(path)}:
        calls.run_task("network:fill_cache", {"folder": folder, "shards": missing}, log_file, terminal)
    cached = [_read_cache(shards, len(start)) for shards in sharded]
    return [TeacherScores(emissions, transitions, start, end, states) for emissions, states in cached]


def _read_cache(shards: list[tuple[Path, list[list[str]]]], state_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Read the emissions and the best states of one text, given each of its shards with its file."""
    token_count = sum(len(tokens) for _, shard in shards for tokens in shard)
    emissions = np.empty((token_count, state_count), np.float32)
    states = np.empty(token_count, np.int32)
    first = 0
    for path, shard in shards:
        after = first + sum(map(len, shard))
        with np.load(path) as arrays:
            emissions[first:after] = arrays["emissions"]
            states[first:after] = arrays["states"]
        first = after
    return emissions, states


def _shards(sentences: Text) -> Iterator[list[list[str]]]:
    """Group the sentences that are not empty, about `SHARD_TOKENS` tokens at a time."""
    shard = []
    token_count = 0
    for tokens in filter(len, sentences):
        shard.append(list(tokens))
        token_count += len(tokens)
        if token_count >= SHARD_TOKENS:
            yield shard
            shard, token_count = [], 0
    if shard:
        yield shard


def _is_readable(path: Path) -> bool:
    try:
        with path.open("rb") as file, np.load(file) as arrays:
            dict(arrays)  # reading every array verifies its checksum
    except (OSError, EOFError, ValueError, BadZipFile):
        return False
    return True


def _constrained_transitions(teacher: TeacherFolder) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Load the scores of transitions, first states and last states, with minus infinity for the forbidden ones."""
    tagset = teacher.tagset()
    weights = teacher.crf_weights()
    allowed = allowed_transitions(tagset.states, tagset.inner_scheme, tagset.forbidden_states)
    return (
        np.where(allowed.pairs, weights["transitions"], -np.inf),
        np.where(allowed.first, weights["start"], -np.inf),
        np.where(allowed.last, weights["end"], -np.inf),
    )
