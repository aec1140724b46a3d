import json

import pytest

from kerascrf import KerasCRFError, train
from kerascrf.training.cluster import SLURM, Member, find_member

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
        (config(TWO | {"master": ["c:1"]}, type="master"), Member(0, ("c:1", "a:1", "b:1"))),
        (config(TWO | {"master": ["c:1"]}, index=1), Member(2, ("c:1", "a:1", "b:1"))),
        (config(TWO | {"ps": [], "evaluator": ["e:1"]}), Member(0, ("a:1", "b:1"))),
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
        (config(TWO | {"chief": ["c:1"], "master": ["d:1"]}), "one address"),
        (config({}, index=1), "names any workers"),
        (config({"worker": ["a:1"]}, index=1), "not in its cluster"),
    ],
)
def test_a_malformed_tf_config_is_explained(monkeypatch, text, message):
    monkeypatch.setenv("TF_CONFIG", text)
    with pytest.raises(KerasCRFError, match=f"TF_CONFIG is malformed: .*{message}"):
        find_member("auto", 1)


@pytest.mark.parametrize(
    "text",
    [
        config({"chief": ["a:1"]}, type="chief"),
        config({"master": ["a:1"], "ps": [], "worker": []}, type="master", trial="3"),
        config({"worker": ["a:1"], "evaluator": ["e:1"]}),
        config({}, type="master"),
        json.dumps({"cluster": {"chief": ["a:1"]}}),
        json.dumps({"environment": "cloud", "job": {"args": []}}),
    ],
)
@pytest.mark.parametrize(("strategy", "workers"), [("auto", 1), ("auto", 4), ("multi-worker", 1)])
def test_a_single_machine_is_no_cluster(monkeypatch, text, strategy, workers):
    monkeypatch.setenv("TF_CONFIG", text)
    assert find_member(strategy, workers) is None


@pytest.mark.parametrize("cluster", [TWO, TWO | {"evaluator": ["e:1"]}, {"chief": ["a:1"]}])
def test_an_evaluator_ends_well_and_trains_nothing(monkeypatch, tmp_path, capsys, cluster):
    monkeypatch.setenv("TF_CONFIG", config(cluster, type="evaluator"))
    with pytest.raises(SystemExit) as ending:
        train(out=tmp_path / "run")
    assert ending.value.code == 0
    assert "evaluator" in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_parameter_servers_and_local_workers_in_a_cluster_are_refused(monkeypatch):
    monkeypatch.setenv("TF_CONFIG", config(TWO | {"ps": ["c:1"]}))
    with pytest.raises(KerasCRFError, match=r"the job 'ps'.*Make those machines workers"):
        find_member("auto", 1)
    monkeypatch.setenv("TF_CONFIG", config())
    with pytest.raises(KerasCRFError, match="Leave one out"):
        find_member("auto", 2)


def set_slurm(monkeypatch, *values):
    for name, value in zip(SLURM, values, strict=True):
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("SLURM_JOB_ID", "0")


def test_multi_worker_needs_a_cluster_and_only_it_reads_slurm(monkeypatch):
    with pytest.raises(KerasCRFError, match="needs TF_CONFIG"):
        find_member("multi-worker", 1)
    set_slurm(monkeypatch, "3", "node[9-10],gpu", "2(x2),1")
    addresses = ("node9:20000", "node9:20001", "node10:20000", "node10:20001", "gpu:20000")
    assert find_member("multi-worker", 1) == Member(3, addresses)
    assert find_member("auto", 1) is None


@pytest.mark.parametrize(
    ("node_list", "hosts"),
    [
        ("n[08-10,12],m1", ["n08", "n09", "n10", "n12", "m1"]),
        ("r[1-2]-n[1,3].lan", ["r1-n1.lan", "r1-n3.lan", "r2-n1.lan", "r2-n3.lan"]),
    ],
)
def test_slurms_node_lists_are_expanded_in_order(monkeypatch, node_list, hosts):
    set_slurm(monkeypatch, "0", node_list, f"1(x{len(hosts)})")
    assert find_member("multi-worker", 1).addresses == tuple(f"{host}:20000" for host in hosts)


@pytest.mark.parametrize("values", [("0", "n[1-3]", "1(x2)"), ("0", "n[a-b]", "2"), ("2", "n1", "2")])
def test_slurm_variables_that_disagree_are_refused(monkeypatch, values):
    set_slurm(monkeypatch, *values)
    with pytest.raises(KerasCRFError, match="Start the run with srun"):
        find_member("multi-worker", 1)
