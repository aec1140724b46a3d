"""Checking a teacher, fine-tuning it, and deriving word vectors from it.

In each, `log_file` takes what the libraries print, and `terminal` the progress bar; by default, standard error does.
"""

import logging
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

from kerascrf._system.terminal import printable
from kerascrf.data import Corpus
from kerascrf.data.tagset import Tagset
from kerascrf.errors import KerasCRFError
from kerascrf.teacher import child
from kerascrf.teacher.folder import TeacherFolder

log = logging.getLogger(__name__)

CHECKPOINT_SECONDS = 180


def check(name: str, tagset: Tagset | None = None, *, terminal: TextIO | None = None) -> None:
    """Fetch and load a model, or raise with the reason why it cannot teach.

    `name` is a model on the Hugging Face Hub, a model's folder, or an earlier run, whose teacher must fit `tagset`.
    """
    child.require_extra()
    if earlier := TeacherFolder.find(name):
        earlier.require(tagset or earlier.tagset())
        earlier.crf_weights()
        name = str(earlier.path)
    child.run("checking", {"name": name}, None, terminal)


def fine_tune(
    name: str,
    folder: Path,
    train: Corpus,
    dev: Corpus,
    tagset: Tagset,
    seed: int,
    epochs: int | None = None,
    log_file: Path | None = None,
    *,
    terminal: TextIO | None = None,
) -> None:
    """Leave a fine-tuned teacher in `folder`, going on from wherever an earlier call stopped.

    The teacher of an earlier run is taken as it is. `dev` only gives the progress bar a score to show.
    """
    teacher = TeacherFolder(folder)
    if teacher.finished:
        teacher.require(tagset)
    elif folder.exists():
        raise KerasCRFError(printable(f"{folder} is in the way, and holds no whole teacher. Move or remove it."))
    elif earlier := TeacherFolder.find(name):
        earlier.require(tagset)
        log.info("The teacher in %s is fine-tuned already.", printable(str(earlier.path)))
        earlier.copy_to(folder)
    else:
        arguments = {"name": name, "folder": str(folder), "tagset": tagset.to_dict(), "seed": seed, "epochs": epochs}
        arguments |= {"train": _pairs(train), "dev": _pairs(dev), "checkpoint_seconds": CHECKPOINT_SECONDS}
        child.run("tuning", arguments, log_file, terminal)
    shutil.rmtree(teacher.unfinished, ignore_errors=True)


def write_vectors(
    folder: Path, words: Iterable[str], path: Path, log_file: Path | None = None, *, terminal: TextIO | None = None
) -> None:
    """Write a word2vec binary file with a vector for each of `words`, and for each whole word of the teacher's own."""
    arguments = {"folder": str(folder), "words": list(dict.fromkeys(words)), "path": str(path)}
    child.run("vectors", arguments, log_file, terminal)


def _pairs(corpus: Corpus) -> list[tuple[list[str], list[str]]]:
    return [(sentence.tokens, sentence.labels) for sentence in corpus.sentences]
