"""Running one task of `worker/` in a child process.

The child reads its request as a line of JSON on standard input, and writes events as lines of JSON on standard
output. One more byte of input asks it to stop, and the end of its input tells it that the parent is gone.
"""

import json
import logging
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TextIO

from tqdm import tqdm

from kerascrf.errors import KerasCRFError
from kerascrf.terminal import printable

log = logging.getLogger(__name__)

LIBRARIES = ("torch", "transformers", "huggingface_hub", "safetensors")


def require_extra() -> None:
    if missing := [name for name in LIBRARIES if not find_spec(name)]:
        raise KerasCRFError(
            f"A teacher needs {missing[0]}, which is not installed. Add it with: pip install 'kerascrf[teacher]'"
        )


def run(task: str, arguments: dict[str, Any], log_file: Path | None, terminal: TextIO | None) -> None:
    """Call `worker.<task>.run(**arguments)`. Libraries print to `log_file`, and progress shows on `terminal`."""
    require_extra()
    environment = os.environ | {"KERAS_BACKEND": "torch", "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-P", "-m", "kerascrf.teacher.worker", task]
    with (
        Path(log_file or os.devnull).open("ab") as noise,
        subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=noise, env=environment
        ) as child,
    ):
        assert child.stdin and child.stdout
        try:
            _send(child, json.dumps(arguments).encode() + b"\n")
            with _signals_held(lambda: _send(child, b".")):
                error = _follow(child.stdout, terminal or sys.stderr)
                status = child.wait()
        finally:
            child.kill()
            with suppress(OSError):
                child.stdin.close()
    if error and "mendable" in error:
        raise KerasCRFError(printable(error["mendable"]))
    if status:
        cause = error["unforeseen"] if error else f"its process ended with status {status}, perhaps for lack of memory"
        details = f" See {log_file}." if log_file else ""
        raise KerasCRFError(printable(f"The teacher failed: {cause.rstrip('.')}.{details}"))


def _send(child: subprocess.Popen[bytes], message: bytes) -> None:
    assert child.stdin
    with suppress(OSError):  # it has ended, and its status tells why
        child.stdin.write(message)
        child.stdin.flush()


def _follow(lines: Iterable[bytes], terminal: TextIO) -> dict[str, str] | None:
    """Show the child's progress until it ends. Gives its error, if it reported one."""
    error = None
    with ExitStack() as bars:
        for line in lines:
            if not line.startswith(b'{"'):  # printed by something that Python loads at its start
                continue
            match json.loads(line):
                case {"bar": options}:
                    bars.close()
                    pause = 0.1 if terminal.isatty() else 30  # a log file keeps every redrawing
                    bar = bars.enter_context(tqdm(**options, file=terminal, mininterval=pause, smoothing=0.02))
                case {"done": done, "remark": remark}:
                    bar.set_postfix_str(remark, refresh=False)
                    bar.update(done - bar.n)
                case {"note": note}:
                    bars.close()
                    log.info("%s", printable(note))
                case {"error": reported}:
                    error = reported
    return error


@contextmanager
def _signals_held(ask_to_stop: Callable[[], None]) -> Iterator[None]:
    """Let the child save its work before Ctrl-C or SIGTERM takes its usual course. A second signal does not wait."""
    caught: list[int] = []

    def hold(number: int, _: object) -> None:
        caught.append(number)
        if len(caught) > 1:
            raise KeyboardInterrupt
        ask_to_stop()

    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {x: signal.signal(x, hold) for x in numbers if signal.getsignal(x) not in (signal.SIG_IGN, None)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        if caught:
            signal.raise_signal(caught[0])
            raise KeyboardInterrupt  # the caller's handler returned, but the work is not done
