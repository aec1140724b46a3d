"""Calls into the teacher's child process: to check a model, fine-tune it, and derive word vectors from it."""

import logging
import shutil
import sys
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TextIO

from kerascrf._system import children
from kerascrf._system.terminal import printable
from kerascrf.data import Corpus
from kerascrf.data.tagset import Tagset
from kerascrf.errors import KerasCRFError
from kerascrf.teacher.folder import TeacherFolder

log = logging.getLogger(__name__)

CHECKPOINT_SECONDS = 180
LIBRARIES = ("torch", "transformers", "huggingface_hub", "safetensors")


def check(name: str, tagset: Tagset | None = None, *, terminal: TextIO | None = None) -> None:
    """Fetch and load a model, to see that it can be a teacher.

    Args:
        name: a model on the Hugging Face Hub, a model's folder, or an earlier run.
        tagset: the student's, which the teacher of an earlier run must share.
        terminal: shows the progress bar; by default, standard error does.

    Raises:
        KerasCRFError: with the reason why the model cannot teach.
    """
    require_libraries()
    if fine_tuned := TeacherFolder.find(name):
        fine_tuned.require_tagset(tagset or fine_tuned.tagset())
        fine_tuned.crf_weights()  # these two raise if a file is damaged
        fine_tuned.bilstm_weights()
        name = str(fine_tuned.path)
    run_task("pretrained:load", {"name": name}, None, terminal)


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
    """Fine-tune a pretrained encoder under a CRF, going on from wherever an earlier call stopped.

    Where a CPU would take long, as `recipe.should_freeze` decides, the encoder stays frozen and a BiLSTM learns on it.

    Args:
        name: as for `check`. The teacher of an earlier run is copied as it is.
        folder: where the teacher appears once it is finished.
        train: the sentences to learn from.
        dev: only gives the progress bar a score to show.
        tagset: the student's states and constraints.
        seed: decides the CRF's first weights, the batches and dropout.
        epochs: if given, the encoder is always fine-tuned. By default, as many as the size of `train` calls for.
        log_file, terminal: as for `run_task`.
    """
    teacher = TeacherFolder(folder)
    if teacher.finished:
        teacher.require_tagset(tagset)
    elif folder.exists():
        raise KerasCRFError(printable(f"{folder} is in the way, and holds no whole teacher. Move or remove it."))
    elif fine_tuned := TeacherFolder.find(name):
        fine_tuned.require_tagset(tagset)
        log.info("The teacher in %s is fine-tuned already.", printable(str(fine_tuned.path)))
        fine_tuned.copy_to(folder)
    else:
        arguments = {
            "name": name,
            "folder": folder,
            "tagset": tagset,
            "seed": seed,
            "epochs": epochs,
            "train": [(sentence.tokens, sentence.labels) for sentence in train.sentences],
            "dev": [(sentence.tokens, sentence.labels) for sentence in dev.sentences],
            "checkpoint_seconds": CHECKPOINT_SECONDS,
        }
        run_task("fine_tuning:fine_tune", arguments, log_file, terminal)
    shutil.rmtree(teacher.checkpoint_folder, ignore_errors=True)


def write_vectors(
    folder: Path, words: Iterable[str], path: Path, log_file: Path | None = None, *, terminal: TextIO | None = None
) -> None:
    """Derive static word vectors from a teacher's embeddings, and write them as a word2vec binary file.

    Args:
        folder: that of a fine-tuned teacher.
        words: these get a vector, besides each whole word of the teacher's own vocabulary.
        path: the file to write.
        log_file, terminal: as for `run_task`.
    """
    arguments = {"folder": folder, "words": list(dict.fromkeys(words)), "path": path}
    run_task("vectors:write_vectors", arguments, log_file, terminal)


def require_libraries() -> None:
    """Refuse to go on unless the extra `kerascrf[teacher]` is installed."""
    if missing := [name for name in LIBRARIES if not find_spec(name)]:
        raise KerasCRFError(
            f"A teacher needs {missing[0]}, which is not installed. Add it with: pip install 'kerascrf[teacher]'"
        )


def run_task(task: str, arguments: dict[str, Any], log_file: Path | None, terminal: TextIO | None) -> None:
    """Call a function of `worker/` in a child process whose Keras runs on PyTorch.

    Args:
        task: "module:function". The function gets `bars` besides its arguments.
        arguments: by name.
        log_file: takes what the libraries print. Without one, that is dropped.
        terminal: shows the progress bars; by default, standard error does.
    """
    require_libraries()
    request = {"task": task, "arguments": arguments}
    call = children.Call("The teacher", "kerascrf.teacher.worker:perform", request, {"KERAS_BACKEND": "torch"})
    children.run(call, log_file, terminal or sys.stderr)
