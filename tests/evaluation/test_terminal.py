from kerascrf.terminal import printable, quote


def test_control_characters_become_escapes_and_other_text_stays():
    assert printable("a\x1b[2J\r\x9b\u202e\ud83d 北京 👩‍💻") == "a\\x1b[2J\\r\\x9b\\u202e\\ud83d 北京 👩‍💻"


def test_a_long_value_is_cut_short():
    assert quote("x" * 10_000, 3) == "'xxx…'"
