"""Each worker is a thread here, with real sockets on loopback and shorter waits."""

import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from kerascrf import KerasCRFError
from kerascrf.training import rendezvous as module
from kerascrf.training.cluster import local_members
from kerascrf.training.rendezvous import rendezvous


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(module, "REPORT_SECONDS", 0.02)


def trains(member):
    with rendezvous(member) as cluster:
        cluster.wait_for_all()
    return "trained"


def refuses(member):
    with rendezvous(member):
        raise KerasCRFError("bad input")


def finds_it_finished(member):
    with rendezvous(member):
        return "finished"


def is_interrupted(member):
    """Ends without a word, once the others have heard it."""
    with rendezvous(member) as cluster:
        while not (cluster.chief_answered if member.rank else cluster.reports):
            time.sleep(0.01)
        raise KeyboardInterrupt


def late(behaviour):
    def delayed(member):
        time.sleep(0.3)
        return behaviour(member)

    return delayed


def outcomes(*behaviours, members=None):
    """What each worker returns or raises, as text."""
    members = members or local_members(len(behaviours))
    with ThreadPoolExecutor(len(behaviours)) as pool:
        futures = [pool.submit(behaviour, member) for behaviour, member in zip(behaviours, members, strict=True)]
    return [repr(future.exception()) if future.exception() else future.result() for future in futures]


@pytest.mark.parametrize("behaviours", [(trains, trains, late(trains)), (late(trains), trains, trains)])
def test_all_train_in_any_order_of_starting_and_the_ports_are_then_free(behaviours):
    members = local_members(3)
    assert outcomes(*behaviours, members=members) == ["trained"] * 3
    for member in members:
        socket.create_server(member.endpoint(member.rank)).close()


def test_a_chief_that_refuses_stays_to_tell_a_worker_that_starts_later():
    chief, *others = outcomes(refuses, trains, late(trains))
    assert "bad input" in chief
    assert all("The chief, at 127.0.0.1" in other and "has stopped before training" in other for other in others)


def test_a_worker_that_refuses_is_named_by_all_others():
    chief, other, refuser = outcomes(late(trains), trains, refuses)
    assert "bad input" in refuser
    assert "Worker 2, at" in chief and "Worker 2, at" in other


def test_when_all_refuse_each_gives_its_own_error():
    assert all("bad input" in outcome for outcome in outcomes(refuses, refuses, late(refuses)))


def test_a_finished_run_ends_all_workers_well():
    assert outcomes(finds_it_finished, trains, finds_it_finished) == ["finished", "SystemExit(0)", "finished"]


@pytest.mark.parametrize("rank", [0, 1])
def test_a_worker_that_falls_silent_stops_the_other(monkeypatch, rank):
    monkeypatch.setattr(module, "SILENCE_SECONDS", 0.3)
    behaviours = [trains, trains]
    behaviours[rank] = is_interrupted
    assert "has stopped before training" in outcomes(*behaviours)[1 - rank]


@pytest.mark.parametrize(("rank", "absent"), [(0, "Worker 1"), (1, "The chief")])
def test_a_worker_that_never_starts_is_named(monkeypatch, rank, absent):
    monkeypatch.setattr(module, "JOIN_MINUTES", 0.002)
    with pytest.raises(KerasCRFError, match=f"{absent}, at .* has not joined"):
        trains(local_members(2)[rank])


@pytest.mark.parametrize("rank", [0, 1])
def test_a_worker_that_refuses_alone_does_not_wait_for_ever(monkeypatch, rank):
    monkeypatch.setattr(module, "NOTICE_SECONDS", 0.1)
    with pytest.raises(KerasCRFError, match="bad input"):
        refuses(local_members(2)[rank])


@pytest.mark.parametrize("rank", [0, 1])
def test_a_taken_port_is_refused_at_once(rank):
    member = local_members(2)[rank]
    with socket.create_server(member.endpoint(rank)), pytest.raises(KerasCRFError, match="cannot open its port"):
        trains(member)


def test_other_callers_get_no_answer_and_do_no_harm():
    chief, other = local_members(2)
    with rendezvous(chief) as cluster, ThreadPoolExecutor() as pool:
        for message in (b"GET / HTTP/1.1\n", b"leaving 7\n", b"\xff\n", b"\n"):
            with socket.create_connection(chief.endpoint(0)) as connection:
                connection.sendall(message)
                assert connection.recv(1) == b""
        worker = pool.submit(trains, other)
        cluster.wait_for_all()
    assert worker.result() == "trained"
