"""Real child processes, which load no heavy library."""

import io
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from kerascrf import KerasCRFError
from kerascrf._system import children

TASKS = """
import logging, os, time
from kerascrf import KerasCRFError
from kerascrf._system import stopping

def echo(text, terminal):
    print("a library's noise", flush=True)
    logging.getLogger("kerascrf.tasks").info("北京")
    return text, os.environ["MARK"], os.getpid()

def refuse(terminal):
    raise KerasCRFError("Mend it.")

def work(terminal):
    with stopping.deferred() as stop:
        print(os.getpid(), file=terminal)
        stop.wait(60)
        print("saved", file=terminal)
"""
PARENT = """
import sys
from kerascrf._system import children, stopping
print("the script runs", flush=True)
try:
    children.run(children.Call("It", "tasks:work", {}), None, sys.stdout)
except stopping.Interrupted as error:
    sys.exit(error.status)
"""
needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="finds processes through /proc")


@pytest.fixture(autouse=True)
def tasks(tmp_path, monkeypatch):
    (tmp_path / "tasks.py").write_text(TASKS, "utf-8")
    monkeypatch.syspath_prepend(tmp_path)


@pytest.fixture
def parent(tmp_path):
    """A user's script with no `__main__` guard, and the process id of its child, which is at work."""
    (tmp_path / "script.py").write_text(PARENT)
    with subprocess.Popen([sys.executable, tmp_path / "script.py"], stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "the script runs\n"
        yield process, int(process.stdout.readline())
        process.kill()


def is_running(pid):
    try:
        return "\nState:\tZ" not in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False


def test_the_result_comes_back_with_messages_on_the_terminal_and_noise_in_the_log(tmp_path):
    text, terminal = "more than a pipe holds" * 100_000, io.StringIO()
    call = children.Call("It", "tasks:echo", {"text": text}, {"MARK": "set"})
    echoed, mark, pid = children.run(call, tmp_path / "log", terminal)
    assert (echoed, mark) == (text, "set") and pid != os.getpid()
    assert terminal.getvalue() == "北京\n"
    assert (tmp_path / "log").read_text() == "a library's noise\n"


def test_an_error_that_the_user_can_mend_is_raised_as_it_is():
    with pytest.raises(KerasCRFError, match=r"^Mend it\.$"):
        children.run(children.Call("It", "tasks:refuse", {}), None, io.StringIO())


@needs_linux
def test_a_signal_to_the_parent_lets_the_child_save_first(parent):
    process, child = parent
    process.send_signal(signal.SIGTERM)
    assert process.communicate(timeout=30)[0] == "saved\n"
    assert process.returncode == 128 + signal.SIGTERM and not is_running(child)


@needs_linux
def test_the_child_of_a_killed_parent_ends(parent):
    process, child = parent
    process.kill()
    deadline = time.monotonic() + 30
    while is_running(child) and time.monotonic() < deadline:
        time.sleep(0.01)
    assert not is_running(child)
