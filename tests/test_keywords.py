"""Messages name flags on the command line, and keywords in Python."""

import io
import logging
import pickle
import subprocess
import sys
import traceback
from contextlib import nullcontext
from pathlib import Path

import pytest

import kerascrf
from kerascrf._system import children
from kerascrf._system.terminal import quote
from kerascrf.cli import main
from kerascrf.data import read
from kerascrf.keywords import as_keywords, command_line

RUN = Path(__file__).parent / "stored" / "format-2"
UNSURE = "Ada PER\nleft O\nOslo ?\n\nGo O\n"  # reading it logs advice on --unknown-label


@pytest.mark.parametrize(
    ("written", "reworded"),
    [
        ("Choose another --label-column or --scheme.", "Choose another `label_column` or `scheme`."),
        ("Give --scheme plain.", 'Give `scheme="plain"`.'),
        ("Give --span-offsets tokens-inclusive if it is two.", 'Give `span_offsets="tokens-inclusive"` if it is two.'),
        ("Choose one with --label-column 3.", "Choose one with `label_column=3`."),
        ("Choose one with --label-column Name.kind.", 'Choose one with `label_column="Name.kind"`.'),
        ("Give --label-column a or --label-column b.", 'Give `label_column="a"` or `label_column="b"`.'),
        ("Here --unlabeled-input json takes any token.", 'Here `unlabeled_input="json"` takes any token.'),
        ("Give --unknown-label _.", 'Give `unknown_label="_"`.'),
        ("--case-augmentation 0.33 turns it on.", "`case_augmentation=0.33` turns it on."),
        ("Go on by --resume, or give --no-fit-tokenizer.", "Go on by `resume=True`, or give `fit_tokenizer=False`."),
        ("Give --dev a file, or give --test too.", "Give `dev` a file, or give `test` too."),
        ("Give --workers to have them again (--out).", "Give `workers` to have them again (`out`)."),
        ("That run's model isn't 'x'. Give --dev.", "That run's model isn't 'x'. Give `dev`."),
        ("Give --out, or go on with: kerascrf train --resume", "Give `out`, or go on with: kerascrf train --resume"),
    ],
)
def test_a_flag_becomes_its_keyword_with_any_value(written, reworded):
    assert as_keywords(written) == reworded == as_keywords(reworded)


@pytest.mark.parametrize(
    "message",
    [
        "Go on with: kerascrf train --resume --out runs/a",
        "See `kerascrf inspect --label-column 2` first.",
        "notes --final draft.txt cannot be opened.",
        "runs/a--out is a file, and so are runs/--out and --dev.txt here.",
    ],
)
def test_commands_and_paths_stay_as_they_are(message):
    assert as_keywords(message) == message


@pytest.mark.parametrize(
    "text", ["--dev", "use --dev now", "it's --dev here", "the dogs' --dev x", "a 'b' --out c", "a --out 'b' c", "`"]
)
def test_quoted_text_stays_as_it_is(text):
    assert as_keywords(f"{quote(text)} is odd. Give --dev.") == f"{quote(text)} is odd. Give `dev`."


def test_one_fault_names_a_keyword_in_python_and_a_flag_on_the_command_line(tmp_path, capsys):
    file = tmp_path / "numbers.txt"
    file.write_text("Ada 1\nleft 0\n")
    assert main(["evaluate", str(RUN), str(file)]) == 1
    assert "another --label-column or" in capsys.readouterr().err

    with pytest.raises(kerascrf.KerasCRFError) as caught:
        kerascrf.evaluate(RUN, file)
    [shown] = traceback.format_exception_only(pickle.loads(pickle.dumps(caught.value)))
    assert "another `label_column` or" in shown and "--" not in shown


def test_advice_reaches_a_callers_own_log_with_keywords(tmp_path, caplog):
    (tmp_path / "unsure.txt").write_text(UNSURE)
    read(tmp_path / "unsure.txt").report()
    assert 'give `unknown_label="none"`' in caplog.text


def test_advice_is_shown_once_to_a_caller_who_has_not_set_up_logging(tmp_path):
    (tmp_path / "unsure.txt").write_text(UNSURE)
    program = "from kerascrf.data import read; read('unsure.txt').report()"
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, check=True)
    [line] = done.stderr.splitlines()
    assert line.endswith('give `unknown_label="none"`.')


@pytest.mark.parametrize(("reader", "advice"), [(nullcontext, "`workers=2`"), (command_line, "--workers 2")])
def test_a_child_process_words_its_advice_for_its_parents_reader(reader, advice, tmp_path, monkeypatch):
    (tmp_path / "advising.py").write_text(
        "import logging\ndef advise(terminal): logging.getLogger('kerascrf.child').warning('Give --workers %d.', 2)"
    )
    monkeypatch.syspath_prepend(tmp_path)
    terminal = io.StringIO()
    with reader():
        children.run(children.Call("The child", "advising:advise", {}), None, terminal)
    assert terminal.getvalue() == f"Give {advice}.\n"


def test_other_logs_are_left_alone(caplog):
    logging.getLogger("elsewhere").warning("Give --dev.")
    assert caplog.messages == ["Give --dev."]
