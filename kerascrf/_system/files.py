"""Users' paths, atomic writing of files and folders, and digests of content."""

import hashlib
import os
import secrets
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from kerascrf._system.terminal import printable
from kerascrf.errors import KerasCRFError

DRAFT = ".draft-"  # starts the name of a folder that holds an unfinished file
STANDARD_OUTPUT = Path("-")
_DIGEST_CHARS = 32


def expanded(path: str | os.PathLike[str]) -> Path:
    """Expand a leading tilde to the home folder. `Path.expanduser` would raise for a name such as ~$train.csv."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def refuse_overwriting(output: Path, inputs: Iterable[Path]) -> None:
    """Raise if `output` is the same file as one of `inputs`, by whatever name or link."""
    if output == STANDARD_OUTPUT or not output.is_file():
        return
    for source in inputs:
        if source.exists() and output.samefile(source):
            raise KerasCRFError(printable(f"Writing {output} would overwrite the input {source}. Name another output."))


def is_stream(path: Path) -> bool:
    """Tell whether the path names standard output, a pipe or a device, which is written to and never replaced."""
    return _is_standard_output(path) or (path.exists() and not path.is_file() and not path.is_dir())


def publish(path: Path, drafts: Path | None = None) -> AbstractContextManager[Path]:
    """Give a draft path to write a file or folder at, which becomes `path` only if the block succeeds.

    A symbolic link stays, and its target is replaced. A replaced file keeps its mode and, where allowed, its owner.
    A pipe, a device or `-`, for standard output, is sent the finished draft's bytes.

    Args:
        path: the output. The draft has the same name, so its suffix tells the same format.
        drafts: a folder on the same disk to hold the draft. By default it lies beside the file that it replaces.
    """
    return _sending(path) if is_stream(path) else _replacing(path, drafts)


@contextmanager
def _replacing(path: Path, drafts: Path | None) -> Iterator[Path]:
    """Yield a draft path on the same disk, and rename the draft to `path` after the block."""
    target = Path(os.path.realpath(path)) if path.is_symlink() else path
    # Not a folder of tempfile's, whose files stay private on Windows after they are moved.
    folder = (drafts or target.parent) / f"{DRAFT}{secrets.token_hex(6)}"
    folder.mkdir()
    try:
        if target.is_file():
            with suppress(PermissionError):  # a disk without modes
                folder.chmod(stat.S_IRWXU)  # the file may be private, and then so must its draft be
        draft = folder / path.name
        yield draft
        target.parent.mkdir(exist_ok=True)
        if target.is_file():
            _copy_permissions(target, draft)
        draft.replace(target)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _copy_permissions(source: Path, target: Path) -> None:
    """Give `target` the group, owner and mode of `source`, as far as this user and this disk allow."""
    status = source.stat()
    if hasattr(os, "chown"):
        with suppress(OSError):
            os.chown(target, -1, status.st_gid)
            os.chown(target, status.st_uid, -1)
    with suppress(PermissionError):
        target.chmod(stat.S_IMODE(status.st_mode))


@contextmanager
def _sending(path: Path) -> Iterator[Path]:
    """Yield a temporary path, and copy its bytes to the stream at `path` after the block."""
    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder, path.name)
        yield draft
        with draft.open("rb") as content:
            if _is_standard_output(path):
                sys.stdout.flush()
                shutil.copyfileobj(content, sys.stdout.buffer)
                sys.stdout.buffer.flush()
            else:
                with path.open("wb") as stream:
                    shutil.copyfileobj(content, stream)


def _is_standard_output(path: Path) -> bool:
    """Tell whether the path is `-` or /dev/stdout, which may be a link to a file that the shell appends to."""
    return path in (STANDARD_OUTPUT, Path("/dev/stdout"))


def write_text(path: Path, text: str) -> None:
    """Write a UTF-8 file, which appears whole or not at all."""
    with publish(path) as draft:
        draft.write_text(text, encoding="utf-8")


def remove_drafts(folder: Path) -> None:
    """Remove what killed processes have left anywhere under `folder`."""
    for draft in list(folder.rglob(f"{DRAFT}*")):
        shutil.rmtree(draft, ignore_errors=True)


def digest(*values: object) -> str:
    """Hash values to a hexadecimal string: an array by its bytes, and anything else by its `repr`."""
    total = hashlib.sha256()
    for value in values:
        total.update(value.tobytes() if hasattr(value, "tobytes") else ascii(value).encode())
    return total.hexdigest()[:_DIGEST_CHARS]
