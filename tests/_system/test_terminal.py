import io
from contextlib import redirect_stdout

from kerascrf._system.terminal import printable, quote, show, table


def test_control_characters_become_escapes_and_other_text_stays():
    assert printable("a\x1b[2J\r\x9b\u202e\ud83d 北京 👩‍💻") == "a\\x1b[2J\\r\\x9b\\u202e\\ud83d 北京 👩‍💻"


def test_a_long_value_is_cut_short():
    assert quote("x" * 10_000, 3) == "'xxx…'"


def test_what_an_encoding_lacks_is_shown_as_an_escape():
    with redirect_stdout(io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)) as out:
        show("Zoë 北")
    assert out.buffer.getvalue().rstrip() == b"Zo\xeb \\u5317"


def test_a_table_is_aligned_with_chinese_and_its_cells_stay_text():
    rows = [["", "F1", "n"], ["人名", "1.50", "007"], ["[b]\x1b[2J\n", "1e5", 12], ["e\u0301", "地", ""]]
    assert table(rows).split("\n") == [
        "                F1    n",
        "人名          1.50  007",
        "[b]\\x1b[2J\\n   1e5   12",
        "e\u0301               地",
    ]
