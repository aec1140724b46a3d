import subprocess
import sys

import pytest

from kerascrf import KerasCRFError
from kerascrf.teacher import calls, check


def test_importing_the_package_imports_no_heavy_library():
    code = "import sys, kerascrf.teacher; print({'keras', 'tensorflow', 'torch', 'transformers'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_missing_extra_gets_the_command_that_installs_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(KerasCRFError, match=r"pip install 'kerascrf\[teacher\]'"):
        check("any/model")


def test_an_unforeseen_error_is_one_line_and_its_traceback_is_in_the_log(monkeypatch, tmp_path):
    monkeypatch.setattr(calls, "LIBRARIES", ())
    with pytest.raises(KerasCRFError, match=r"^The teacher failed: ModuleNotFoundError: .*See .*noise\.log\.$"):
        calls.run_task("absent:task", {}, tmp_path / "noise.log", None)
    assert "Traceback" in (tmp_path / "noise.log").read_text()


def test_a_child_that_ends_without_a_word_is_reported(monkeypatch, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import os; os._exit(9)")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(calls, "LIBRARIES", ())
    with pytest.raises(KerasCRFError, match="ended with status 9"):
        calls.run_task("pretrained:load", {"name": "more than a pipe holds" * 100_000}, None, None)
