"""How a cluster's workers agree to start training, or to stop without it.

TensorFlow cannot tell a worker that is slow to start from one that has refused its input and ended. So until training
starts, the chief answers on its own port. Each other worker reports its state there once a second, on a new connection,
and gets the chief's decision in reply. Only a rank and a word travel each way.
"""

import logging
import socket
import socketserver
import sys
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import StrEnum

from kerascrf._system.terminal import printable
from kerascrf.errors import KerasCRFError
from kerascrf.training.cluster import JOIN_MINUTES, Member, find_member

log = logging.getLogger(__name__)

REPORT_SECONDS = 1.0  # between two reports of a worker
SILENCE_SECONDS = 45.0  # after which a worker that had been heard counts as dead
NOTICE_SECONDS = 30.0  # how long a worker that will not train stays, to tell those that start later
_CHECK_SECONDS = 0.05  # between two looks of a waiting thread
_SOCKET_SECONDS = 5.0
_MESSAGE_BYTES = 64
_CHIEF = 0


class State(StrEnum):
    """What a worker reports."""

    READING = "reading"
    READY = "ready"
    LEAVING = "leaving"


class Decision(StrEnum):
    """What the chief replies. With `STOP` goes the rank of the worker that is the cause."""

    WAIT = "wait"
    TRAIN = "train"
    FINISHED = "finished"
    STOP = "stop"


class Rendezvous(ABC):
    """One worker's side of the agreement."""

    def __init__(self, member: Member) -> None:
        self.member = member

    @abstractmethod
    def wait_for_all(self) -> None:
        """Wait until every worker has accepted its input, and the chief's port is free for TensorFlow.

        Raises `KerasCRFError` if one of them will not train, and `SystemExit(0)` if the run is finished already.
        """

    @abstractmethod
    def give_notice(self, failed: bool) -> None:
        """Tell the others that this worker will not train, unless they know or training has started."""

    @abstractmethod
    def close(self) -> None:
        """Stop all threads, and free the port."""

    def _name(self, rank: int) -> str:
        role = "The chief" if rank == _CHIEF else f"Worker {rank}"
        return printable(f"{role}, at {self.member.addresses[rank]},")

    def _stopped(self, rank: int) -> KerasCRFError:
        return KerasCRFError(
            f"{self._name(rank)} has stopped before training, or cannot be reached, so this worker stops too. "
            "Mend what its output names, and start all workers again."
        )

    def _absent(self, rank: int) -> KerasCRFError:
        return KerasCRFError(
            f"{self._name(rank)} has not joined in {JOIN_MINUTES} minutes. See that it is running, with the same "
            "cluster, and that the chief's port can be reached."
        )

    def _log_waiting(self) -> None:
        rank, addresses = self.member.rank, self.member.addresses
        log.info("Worker %d of %d, at %s, waits for the others.", rank, len(addresses), printable(addresses[rank]))

    def _log_notice(self) -> None:
        log.info("This worker will not train, and takes up to %g seconds to tell the others.", NOTICE_SECONDS)


@contextmanager
def rendezvous(member: Member | None) -> Iterator[Rendezvous | None]:
    """Keep in touch with the rest of the cluster, if there is one, and tell it if the block ends before training.

    After Ctrl-C nobody is told, since that may take time. The others then notice the silence.
    """
    if member is None:
        yield None
        return
    side = _Chief(member) if member.is_chief else _Worker(member)
    try:
        yield side
    except Exception:
        side.give_notice(failed=True)
        raise
    except SystemExit as error:
        side.give_notice(failed=bool(error.code))
        raise
    else:
        side.give_notice(failed=False)
    finally:
        side.close()


@contextmanager
def reporting_refusal(strategy: str) -> Iterator[None]:
    """Tell the cluster, if there is one, of an error in the block. It serves while the settings are still unknown."""
    try:
        yield
    except KerasCRFError:
        with suppress(KerasCRFError), rendezvous(find_member(strategy, workers=1)) as side:
            if side:
                side.give_notice(failed=True)
        raise


@dataclass(frozen=True)
class _Report:
    state: State
    received: float  # by `time.monotonic`


class _Chief(Rendezvous):
    """Collects the workers' reports in threads, and decides."""

    def __init__(self, member: Member) -> None:
        super().__init__(member)
        self.others = range(1, len(member.addresses))
        self.reports: dict[int, _Report] = {}
        self.informed: set[int] = set()  # the workers that have the decision, or are leaving anyway
        self.decision = (Decision.WAIT, _CHIEF)
        self.server = _Server(_listen(member), self)
        threading.Thread(target=self.server.serve_forever, args=(_CHECK_SECONDS,), daemon=True).start()

    def reply_to(self, message: bytes) -> bytes:
        """Note a worker's report, and give the decision. Raises `ValueError` for anything but a report."""
        word, rank = _decode(message, self.member)
        state, (decision, cause) = State(word), self.decision
        self.reports[rank] = _Report(state, time.monotonic())
        if state is State.LEAVING or decision is not Decision.WAIT:
            self.informed.add(rank)
        else:
            self.informed.discard(rank)  # it has been started again
        return _encode(decision, cause)

    def wait_for_all(self) -> None:
        self._log_waiting()
        deadline = time.monotonic() + 60 * JOIN_MINUTES
        while True:
            now, reports = time.monotonic(), self.reports.copy()
            for rank in self.others:
                report = reports.get(rank)
                if report is None and now > deadline:
                    self._announce(Decision.STOP, rank)
                    raise self._absent(rank)
                if report and (report.state is State.LEAVING or now - report.received > SILENCE_SECONDS):
                    self._announce(Decision.STOP, rank)
                    raise self._stopped(rank)
            if all(rank in reports and reports[rank].state is State.READY for rank in self.others):
                self._announce(Decision.TRAIN)
                return
            time.sleep(_CHECK_SECONDS)

    def give_notice(self, failed: bool) -> None:
        if self.decision[0] is Decision.WAIT:
            self._log_notice()
            self._announce(Decision.STOP if failed else Decision.FINISHED)

    def close(self) -> None:
        self.server.shutdown()
        self.server.server_close()

    def _announce(self, decision: Decision, cause: int = _CHIEF) -> None:
        """Give the decision to every worker but its cause, and free the port."""
        self.decision = (decision, cause)
        audience = set(self.others) - {cause}
        deadline = time.monotonic() + NOTICE_SECONDS
        while not audience <= self.informed and time.monotonic() < deadline:
            time.sleep(_CHECK_SECONDS)
        self.close()


class _Handler(socketserver.StreamRequestHandler):
    """Answers one report. Other callers, such as a platform's health checks, get no answer."""

    timeout = _SOCKET_SECONDS
    server: "_Server"

    def handle(self) -> None:
        with suppress(OSError, ValueError):
            message = self.rfile.readline(_MESSAGE_BYTES)
            self.wfile.write(self.server.chief.reply_to(message))


class _Server(socketserver.ThreadingTCPServer):
    """Serves on a socket that listens already. Closing it waits for the replies that are under way."""

    def __init__(self, listener: socket.socket, chief: _Chief) -> None:
        socketserver.BaseServer.__init__(self, listener.getsockname(), _Handler)
        self.socket, self.chief = listener, chief


class _Worker(Rendezvous):
    """Reports to the chief from a thread, until the chief has decided."""

    def __init__(self, member: Member) -> None:
        super().__init__(member)
        _listen(member).close()  # TensorFlow would find a taken port only once the others count on this worker
        self.state = State.READING
        self.decision = (Decision.WAIT, _CHIEF)
        self.chief_answered: float | None = None  # when it last did, by `time.monotonic`
        self.closed = threading.Event()
        self.reporter = threading.Thread(target=self._keep_reporting, daemon=True)
        self.reporter.start()

    def wait_for_all(self) -> None:
        self._log_waiting()
        self.state = State.READY
        deadline = time.monotonic() + 60 * JOIN_MINUTES
        while self.reporter.is_alive():
            if self.chief_answered is None and time.monotonic() > deadline:
                self.close()
                raise self._absent(_CHIEF)
            time.sleep(_CHECK_SECONDS)
        decision, cause = self.decision
        if decision is Decision.FINISHED:
            log.info("The run is finished already. The chief has the model.")
            sys.exit(0)
        if decision is not Decision.TRAIN:
            raise self._stopped(cause)

    def give_notice(self, failed: bool) -> None:
        if self.reporter.is_alive():
            self._log_notice()
            self.state = State.LEAVING
            self.reporter.join(NOTICE_SECONDS)

    def close(self) -> None:
        self.closed.set()
        self.reporter.join()

    def _keep_reporting(self) -> None:
        """Report until the chief has decided, has heard that this worker leaves, or has fallen silent."""
        while True:
            state = self.state
            try:
                self.decision = self._report(state)
            except (OSError, ValueError):  # the chief is not there yet, or no longer
                if self.chief_answered is not None and time.monotonic() - self.chief_answered > SILENCE_SECONDS:
                    return
            else:
                self.chief_answered = time.monotonic()
                if state is State.LEAVING or self.decision[0] is not Decision.WAIT:
                    return
            if self.closed.wait(REPORT_SECONDS):
                return

    def _report(self, state: State) -> tuple[Decision, int]:
        with socket.create_connection(self.member.endpoint(_CHIEF), _SOCKET_SECONDS) as connection:
            connection.sendall(_encode(state, self.member.rank))
            with connection.makefile("rb") as replies:
                word, cause = _decode(replies.readline(_MESSAGE_BYTES), self.member)
        return Decision(word), cause


def _listen(member: Member) -> socket.socket:
    """Open this worker's port: on loopback if the cluster is there, and else on every interface, as TensorFlow will."""
    host, port = member.endpoint(member.rank)
    try:
        if member.on_loopback:
            return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        if socket.has_dualstack_ipv6():
            return socket.create_server(("", port), family=socket.AF_INET6, dualstack_ipv6=True)
        return socket.create_server(("", port))
    except OSError as error:
        cause = f"The worker at {member.addresses[member.rank]} cannot open its port: {error.strerror}."
        raise KerasCRFError(printable(f"{cause} Stop what uses the port, or choose another.")) from None


def _encode(word: str, rank: int) -> bytes:
    return f"{word} {rank}\n".encode()


def _decode(message: bytes, member: Member) -> tuple[str, int]:
    """Split a message into its word and its rank. Raises `ValueError` if it is none of this cluster's."""
    word, rank = message.decode().split()
    if int(rank) not in range(len(member.addresses)):
        raise ValueError(f"the cluster has no worker {rank}")
    return word, int(rank)
