"""Deferring Ctrl-C and SIGTERM, so that work is saved before it ends."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

_SIGNAL_STATUS_BASE = 128  # a shell reports death by a signal as this plus the signal's number
_active_handlers: list[Callable[[], None]] = []


class Interrupted(KeyboardInterrupt):
    """A signal has stopped the work, here or on another worker. `status` is the exit status that says so."""

    def __init__(self, number: int = signal.SIGTERM) -> None:
        super().__init__()
        self.status = _SIGNAL_STATUS_BASE + number


@contextmanager
def deferred(notify: Callable[[], None] = lambda: None) -> Iterator[threading.Event]:
    """Defer Ctrl-C and SIGTERM until the block ends. A second Ctrl-C is not deferred.

    Args:
        notify: is called as soon as a signal arrives.

    Yields:
        An event that a signal sets. The block should then save its work and end. It may also set the event itself.

    Raises:
        Interrupted: after the block, if the event is set.
    """
    stop = threading.Event()
    received: list[int] = []

    def handle(number: int = signal.SIGTERM, _frame: object = None) -> None:
        if number == signal.SIGINT and number in received:
            raise KeyboardInterrupt
        received.append(number)
        stop.set()
        notify()

    with ExitStack() as stack:
        for number in _signals_to_handle():
            previous = signal.signal(number, handle)
            stack.callback(signal.signal, number, previous)
        _active_handlers.append(handle)
        stack.callback(_active_handlers.remove, handle)
        try:
            yield stop
        except Exception as error:
            # After a signal, an error such as another worker's end is only its effect. A failure to save is not.
            if isinstance(error, OSError) or not stop.is_set():
                raise
    if stop.is_set():
        raise Interrupted(received[0] if received else signal.SIGTERM)


def _signals_to_handle() -> list[signal.Signals]:
    """List Ctrl-C and SIGTERM, but for any that is ignored or handled outside Python. Only the main thread has any."""
    if threading.current_thread() is not threading.main_thread():
        return []
    numbers = (signal.SIGINT, signal.SIGTERM)
    return [number for number in numbers if signal.getsignal(number) not in (signal.SIG_IGN, None)]


def request_stop() -> bool:
    """Ask every `deferred` block to stop, as SIGTERM would, from any thread. Gives whether there was one."""
    handlers = list(_active_handlers)
    for handle in handlers:
        handle()
    return bool(handlers)
