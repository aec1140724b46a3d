from pathlib import Path

import pytest

from kerascrf.files import expanded, publish


def test_a_tilde_that_names_no_user_is_part_of_the_name():
    assert expanded("~/a.txt") == Path.home() / "a.txt"
    assert expanded("~$train.csv").name == "~$train.csv"


def test_a_failed_draft_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(ZeroDivisionError), publish(tmp_path / "a") as draft:
        draft.write_text("new")
        raise ZeroDivisionError
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "old"}
