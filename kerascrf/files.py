"""Writing a file or a folder so that it appears whole or not at all, and knowing content again."""

import hashlib
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

DRAFT = ".draft-"


@contextmanager
def publish(path: Path, drafts: Path | None = None) -> Iterator[Path]:
    """Give a draft path to write a file or folder at, and rename it to `path` if the block succeeds.

    The draft lies in `drafts`, or else beside `path`.
    """
    with tempfile.TemporaryDirectory(prefix=DRAFT, dir=drafts or path.parent) as folder:
        draft = Path(folder, path.name)
        yield draft
        path.parent.mkdir(exist_ok=True)
        draft.replace(path)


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
