"""Running one task of `worker/` in a child process."""

import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TextIO

from kerascrf._system import children
from kerascrf.errors import KerasCRFError

LIBRARIES = ("torch", "transformers", "huggingface_hub", "safetensors")


def require_extra() -> None:
    if missing := [name for name in LIBRARIES if not find_spec(name)]:
        raise KerasCRFError(
            f"A teacher needs {missing[0]}, which is not installed. Add it with: pip install 'kerascrf[teacher]'"
        )


def run(task: str, arguments: dict[str, Any], log_file: Path | None, terminal: TextIO | None) -> None:
    """Call `worker.<task>.run(**arguments)`. Libraries print to `log_file`, and progress shows on `terminal`."""
    require_extra()
    request, backend = {"task": task, "arguments": arguments}, {"KERAS_BACKEND": "torch"}
    call = children.Call("The teacher", "kerascrf.teacher.worker:perform", request, backend)
    children.run([call], log_file, terminal or sys.stderr)
