import os
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from kerascrf import KerasCRFError
from kerascrf._system.files import expanded, publish, refuse_overwriting, write_text


def test_a_tilde_that_names_no_user_is_part_of_the_name():
    assert expanded("~/a.txt") == Path.home() / "a.txt"
    assert expanded("~$train.csv").name == "~$train.csv"


def test_a_failed_draft_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(ZeroDivisionError), publish(tmp_path / "a") as draft:
        draft.write_text("new")
        raise ZeroDivisionError
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "old"}


@pytest.mark.parametrize("exists", [True, False])
def test_a_link_stays_and_its_target_is_written(tmp_path, exists):
    link, target = tmp_path / "link.txt", tmp_path / "elsewhere" / "target"
    target.parent.mkdir()
    link.symlink_to("elsewhere/target")
    if exists:
        target.write_text("old")
    with publish(link) as draft:
        assert draft.name == link.name
        draft.write_text("new")
    assert link.is_symlink() and target.read_text() == "new"
    assert list(target.parent.iterdir()) == [target]


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_replaced_file_keeps_its_mode_and_its_draft_is_private(tmp_path, mode):
    path = tmp_path / "a"
    path.write_text("old")
    path.chmod(mode)
    with publish(path) as draft:
        draft.write_text("new")
        assert stat.S_IMODE(draft.parent.stat().st_mode) == 0o700
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("new", mode)


def test_a_pipe_stays_and_its_reader_gets_the_text(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor() as pool:
        received = pool.submit(pipe.read_text, "utf-8")
        write_text(pipe, "北京\n" * 100_000)
    assert pipe.is_fifo() and received.result() == "北京\n" * 100_000


@pytest.mark.parametrize("name", ["-", "/dev/stdout"])
def test_standard_output_is_appended_to_in_order(tmp_path, name):
    program = f"from kerascrf._system.files import *; print('first'); write_text(Path({name!r}), 'second')"
    log = tmp_path / "log"
    log.write_text("earlier\n")
    with log.open("a") as output:
        subprocess.run([sys.executable, "-c", program], stdout=output, cwd=tmp_path, check=True)
    assert log.read_text() == "earlier\nfirst\nsecond"
    assert list(tmp_path.iterdir()) == [log]


def test_a_failed_draft_sends_nothing(capsys):
    with pytest.raises(ZeroDivisionError), publish(Path("-")) as draft:
        draft.write_text("half")
        raise ZeroDivisionError
    assert capsys.readouterr().out == ""


def test_an_output_that_is_an_input_is_refused_by_any_name(tmp_path):
    source, other = tmp_path / "source", tmp_path / "other"
    source.touch()
    other.touch()
    (tmp_path / "soft").symlink_to(source)
    (tmp_path / "hard").hardlink_to(source)
    for name in ("source", "soft", "hard", f"../{tmp_path.name}/source"):
        with pytest.raises(KerasCRFError, match="would overwrite the input"):
            refuse_overwriting(tmp_path / name, [tmp_path / "absent", other, source])
    for output in (other, tmp_path / "new", Path("-"), Path(os.devnull)):
        refuse_overwriting(output, [source, Path(os.devnull)])
