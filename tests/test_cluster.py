import json

import pytest

from kerascrf import KerasCRFError
from kerascrf.cluster import SLURM, Member, find_member

TWO = {"worker": ["a:1", "b:1"]}


@pytest.fixture(autouse=True)
def no_cluster(monkeypatch):
    for name in ("TF_CONFIG", *SLURM):
        monkeypatch.delenv(name, raising=False)


def config(cluster=TWO, **task):
    return json.dumps({"cluster": cluster, "task": {"type": "worker", "index": 0} | task})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (config(index=1), Member(1, ("a:1", "b:1"))),
        (config(index="1"), Member(1, ("a:1", "b:1"))),
        (config(TWO | {"chief": ["[::1]:9"]}), Member(1, ("[::1]:9", "a:1", "b:1"))),
        (config(TWO | {"chief": ["c:1"]}, type="chief"), Member(0, ("c:1", "a:1", "b:1"))),
        ("{}", None),
    ],
)
def test_auto_joins_the_cluster_in_tf_config(monkeypatch, text, expected):
    monkeypatch.setenv("TF_CONFIG", text)
    assert find_member("auto", 1) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{'cluster': 1}", "not JSON"),
        ("[]", 'no object "cluster"'),
        (json.dumps({"cluster": TWO}), 'no object "task"'),
        (config(index=2), "not in its cluster"),
        (config(index=-1), "not in its cluster"),
        (config(type=["worker"]), "not in its cluster"),
        (config({"worker": "a:1"}), "must be a list"),
        (config({"worker": ["a"]}), "host:port"),
        (config({"worker": ["a:70000"]}), "host:port"),
        (config({"worker": ["a:1", "a:1"]}), "twice"),
        (config(TWO | {"chief": ["c:1", "d:1"]}), "one address"),
        (config(TWO | {"ps": ["c:1"]}), "the job 'ps'"),
    ],
)
def test_a_malformed_tf_config_is_explained(monkeypatch, text, message):
    monkeypatch.setenv("TF_CONFIG", text)
    with pytest.raises(KerasCRFError, match=f"TF_CONFIG is malformed: .*{message}"):
        find_member("auto", 1)


def test_multi_worker_needs_a_cluster_and_only_it_reads_slurm(monkeypatch):
    with pytest.raises(KerasCRFError, match="needs TF_CONFIG"):
        find_member("multi-worker", 1)
    for name, value in zip(SLURM, ("3", "node[9-10],gpu", "2(x2),1"), strict=True):
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("SLURM_JOB_ID", "0")
    assert (find_member("multi-worker", 1), find_member("auto", 1)) == (Member(3), None)
    from kerascrf.training.strategy import slurm_addresses

    assert slurm_addresses() == ["node9:20000", "node9:20001", "node10:20000", "node10:20001", "gpu:20000"]
