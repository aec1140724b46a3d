"""The tasks that need torch. Each is a module with a function `run`."""

import importlib
from contextlib import closing
from typing import Any, TextIO

from kerascrf.teacher.worker.bars import Bars


def perform(task: str, arguments: dict[str, Any], terminal: TextIO) -> None:
    with closing(Bars(terminal)) as bars:
        importlib.import_module(f"{__name__}.{task}").run(bars, **arguments)
