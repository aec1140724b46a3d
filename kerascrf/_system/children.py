"""Calling functions in child processes, which never outlive their parent.

A child reads its call from standard input, and writes events to standard output. One more byte of input asks it to
stop, and the end of its input tells it that the parent is gone. `multiprocessing` would run the user's script again.
"""

import io
import os
import pickle
import pkgutil
import queue
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, TextIO, cast

from kerascrf._system import stopping
from kerascrf._system.quiet import messages_to
from kerascrf._system.terminal import first_line, printable
from kerascrf.errors import KerasCRFError


class Lost(KerasCRFError):
    """Another process has ended or fallen silent."""


@dataclass(frozen=True)
class Call:
    name: str  # what a message calls the process
    function: str  # "module:name"; it gets `terminal` besides its arguments
    arguments: Mapping[str, Any]
    environment: Mapping[str, str] = field(default_factory=dict)


def run(calls: Sequence[Call], log_file: Path | None, terminal: TextIO) -> Any:
    """Make the calls side by side, and give the first one's result. Only that one writes to `terminal`.

    What their libraries print goes to `log_file`. If one fails, the rest are ended, and its error is raised.
    """
    events: queue.SimpleQueue[tuple[int, str, Any]] = queue.SimpleQueue()
    with ExitStack() as stack:
        noise = stack.enter_context(Path(log_file or os.devnull).open("ab"))
        children = [_start(call, noise, stack) for call in calls]
        for index, (call, child) in enumerate(zip(calls, children, strict=True)):
            threading.Thread(target=_listen, args=(index, child, events), daemon=True).start()
            _send(child, pickle.dumps((call, terminal.isatty(), terminal.encoding or "utf-8")))
        results: dict[int, Any] = {}

        def ask_to_stop() -> None:
            for child in children:
                _send(child, b".")

        with stopping.held(ask_to_stop) as asked:
            while len(results) < len(calls):
                try:
                    index, kind, value = events.get(timeout=0.2)  # on Windows, Ctrl-C does not end a wait
                except queue.Empty:
                    continue
                if kind == "text" and index == 0:
                    print(value, end="", file=terminal, flush=True)
                elif kind == "result":
                    results[index] = value
                elif kind == "stopped":
                    results[index] = None
                    asked.set()
                elif kind == "error":
                    raise value
                elif kind == "crashed" or (kind == "ended" and index not in results):
                    details = f" See {log_file}." if log_file else ""
                    raise Lost(printable(f"{calls[index].name} failed: {value}.{details}"))
        return results[0]


def _start(call: Call, noise: IO[bytes], stack: ExitStack) -> subprocess.Popen[bytes]:
    environment = os.environ | dict(call.environment) | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"]
    child = subprocess.Popen(command, 0, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=noise, env=environment)
    stack.enter_context(child)
    stack.callback(child.kill)
    return child


def _send(child: subprocess.Popen[bytes], message: bytes) -> None:
    assert child.stdin
    rest = memoryview(message)
    with suppress(OSError):  # it has ended, and its status tells why
        while rest:
            rest = rest[child.stdin.write(rest) :]


def _listen(index: int, child: subprocess.Popen[bytes], events: queue.SimpleQueue[tuple[int, str, Any]]) -> None:
    with suppress(EOFError, OSError, ValueError, pickle.UnpicklingError):
        stream = io.BufferedReader(cast(io.RawIOBase, child.stdout))
        while stream.readline() not in (b"\0\n", b""):  # before that, whatever Python loads at its start may print
            pass
        while True:
            kind, value = pickle.load(stream)
            events.put((index, kind, value))
    status = child.wait()
    cause = f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"
    events.put((index, "ended", f"its process {cause}" + ", perhaps for lack of memory" * (status == -9)))


class _Terminal(io.TextIOBase):
    """The parent's terminal, as a child sees it."""

    encoding = "utf-8"

    def __init__(self, pipe: IO[bytes], interactive: bool, encoding: str) -> None:
        self.pipe, self.interactive, self.encoding, self.lock = pipe, interactive, encoding, threading.Lock()

    def isatty(self) -> bool:
        return self.interactive

    def write(self, text: str) -> int:
        self.send("text", text)
        return len(text)

    def send(self, kind: str, value: Any) -> None:
        with self.lock:
            self.pipe.write(pickle.dumps((kind, value)))
            self.pipe.flush()


def serve() -> None:
    """The whole life of a child."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent gets it too, and asks
    pipe = os.fdopen(os.dup(1), "wb")
    orders = os.fdopen(os.dup(0), "rb")  # on Windows, loading a library hangs while a thread reads descriptor 0
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    pipe.write(b"\n\0\n")
    call, *manner = pickle.load(orders)
    threading.Thread(target=_obey, args=(orders,), daemon=True).start()
    terminal = _Terminal(pipe, *manner)
    try:
        with messages_to(cast(TextIO, terminal)):
            terminal.send("result", pkgutil.resolve_name(call.function)(**call.arguments, terminal=terminal))
    except stopping.Interrupted:
        terminal.send("stopped", None)
    except (KerasCRFError, OSError) as error:
        terminal.send("error", error)
    except Exception as error:
        traceback.print_exc()
        terminal.send("crashed", f"{type(error).__name__}: {first_line(error)}")
    finally:
        os._exit(0)  # libraries may wait at exit for peers that are gone


def _obey(orders: IO[bytes]) -> None:
    while orders.read(1) and stopping.ask():
        pass
    os._exit(1)
