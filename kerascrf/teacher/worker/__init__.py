"""The teacher's child process: everything that needs PyTorch.

Tokens become word pieces (`pieces`), which are laid out in rows (`rows`) for a pretrained encoder (`pretrained`) with
a CRF on top (`network`). `fine_tuning` runs one of two `jobs`, as `recipe` says: it trains the encoder itself, or a
`bilstm` on the frozen encoder's features (`feature_file`). `vectors` derives static word vectors.
"""

import pkgutil
from contextlib import closing
from typing import Any, TextIO

from tqdm import tqdm

_REDRAW_SECONDS = 0.1
_REDRAW_SECONDS_IN_A_LOG = 30  # a log file keeps every redrawing
_ABBREVIATED_TOTAL = 10_000  # from here on, counts are shown as 12.3k


class ProgressBars:
    """The progress bars of a task, one after another."""

    def __init__(self, terminal: TextIO) -> None:
        self.terminal = terminal
        self.bar = tqdm(disable=True)

    def begin(self, title: str, total: int, unit: str, done: int = 0) -> None:
        """Close the current bar, and show a new one."""
        self.close()
        self.bar = tqdm(
            desc=title,
            total=total,
            initial=done,
            file=self.terminal,
            unit=unit,
            unit_scale=total >= _ABBREVIATED_TOTAL,
            mininterval=_REDRAW_SECONDS if self.terminal.isatty() else _REDRAW_SECONDS_IN_A_LOG,
            smoothing=0.02,
        )

    def progress(self, done: int, remark: str = "") -> None:
        """Move the bar to `done` units, with a remark beside it."""
        self.bar.set_postfix_str(remark, refresh=False)
        self.bar.update(done - self.bar.n)

    def close(self) -> None:
        self.bar.close()


def perform(task: str, arguments: dict[str, Any], terminal: TextIO) -> None:
    """Call the "module:function" of this package that `calls.run_task` names, with progress bars on `terminal`."""
    function = pkgutil.resolve_name(f"{__name__}.{task}")
    with closing(ProgressBars(terminal)) as bars:
        function(**arguments, bars=bars)
