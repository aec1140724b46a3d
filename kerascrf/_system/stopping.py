"""Letting work be saved before Ctrl-C or SIGTERM ends it."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Interrupted(KeyboardInterrupt):
    """A signal has stopped the work, here or on another worker."""

    def __init__(self, number: int = signal.SIGTERM) -> None:
        super().__init__()
        self.status = 128 + number  # as a shell reports it


_holders: list[Callable[[], None]] = []


@contextmanager
def held(notify: Callable[[], None] = lambda: None) -> Iterator[threading.Event]:
    """In the block a signal sets the event and calls `notify`; `Interrupted` follows. A second Ctrl-C does not wait."""
    asked, caught = threading.Event(), list[int]()

    def hold(number: int = signal.SIGTERM, _: object = None) -> None:
        if number == signal.SIGINT and number in caught:
            raise KeyboardInterrupt
        caught.append(number)
        asked.set()
        notify()

    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {x: signal.signal(x, hold) for x in numbers if signal.getsignal(x) not in (signal.SIG_IGN, None)}
    _holders.append(hold)
    try:
        yield asked
    except Exception as error:
        if isinstance(error, OSError) or not asked.is_set():  # else an effect of the signal, such as a worker's end
            raise
    finally:
        _holders.remove(hold)
        for number, handler in before.items():
            signal.signal(number, handler)
    if asked.is_set():
        raise Interrupted(*caught[:1])


def ask() -> bool:
    """Act as SIGTERM does on work that holds signals, from any thread. False if there is no such work."""
    for hold in (holders := list(_holders)):
        hold()
    return bool(holders)
