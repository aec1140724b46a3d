"""Users' paths, files that appear whole or not at all, and knowing content again."""

import hashlib
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

DRAFT = ".draft-"


def expanded(path: str | os.PathLike[str]) -> Path:
    """With the home folder for a leading tilde. `Path.expanduser` would raise for a name such as ~$train.csv."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


@contextmanager
def publish(path: Path, drafts: Path | None = None) -> Iterator[Path]:
    """Give a draft path to write a file or folder at, and rename it to `path` if the block succeeds.

    The draft lies in `drafts`, or else beside `path`.
    """
    # Not a folder of tempfile's, whose files stay private on Windows after they are moved.
    folder = (drafts or path.parent) / f"{DRAFT}{secrets.token_hex(6)}"
    folder.mkdir()
    try:
        yield folder / path.name
        path.parent.mkdir(exist_ok=True)
        (folder / path.name).replace(path)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def write_text(path: Path, text: str) -> None:
    with publish(path) as draft:
        draft.write_text(text, encoding="utf-8")


def remove_drafts(folder: Path) -> None:
    """Remove what killed processes have left anywhere under `folder`."""
    for draft in list(folder.rglob(f"{DRAFT}*")):
        shutil.rmtree(draft, ignore_errors=True)


def digest(*values: object) -> str:
    """Of arrays' bytes, and of the `repr` of anything else."""
    total = hashlib.sha256()
    for value in values:
        total.update(value.tobytes() if hasattr(value, "tobytes") else ascii(value).encode())
    return total.hexdigest()[:32]
