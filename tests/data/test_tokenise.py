import json
import re
import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kerascrf.data import Sentence
from kerascrf.data.tokenise import CHARACTERS, PIECES, WORDS, token_pattern

SPLIT = [
    (WORDS, "Dr. O'Neill didn't see Ada’s Orbital-9.", "Dr. O'Neill did n't see Ada ’s Orbital-9 ."),
    (
        WORDS,
        "U.S. AT&T paid $1,200.50... (see https://a.io/x).",
        "U.S. AT&T paid $ 1,200.50 ... ( see https://a.io/x ) .",
    ),
    (WORDS, "Zoe\u0308\xa0в Москве, #launch @ana", "Zoe\u0308 в Москве , #launch @ana"),
    (WORDS, "在𠮷野家用iPhone15😀。", "在 𠮷 野 家 用 iPhone15 😀 。"),
    (PIECES, "22-oxacalcitriol (0.5)", "22 - oxacalcitriol ( 0 . 5 )"),
    (CHARACTERS, "用IBM\u3000𠮷", "用 I B M 𠮷"),
]


@pytest.mark.parametrize(("pattern", "text", "tokens"), SPLIT, ids=range(len(SPLIT)))
def test_patterns_split_text(pattern, text, tokens):
    assert re.findall(pattern, text) == tokens.split(" ")


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text(st.characters() | st.sampled_from("ant's.-1, @")), st.sampled_from([WORDS, PIECES, CHARACTERS]))
def test_no_character_but_white_space_is_lost(text, pattern):
    assert "".join(re.findall(pattern, text)) == re.sub(r"[\s\u200b\ufeff]", "", text)


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js")
@pytest.mark.parametrize("flags", ["g", "gu"])
def test_javascript_splits_alike(flags):
    script = f"console.log(JSON.stringify({json.dumps(SPLIT)}.map(([p, t]) => t.match(new RegExp(p, '{flags}')))))"
    output = subprocess.run(["node", "-e", script], capture_output=True, check=True).stdout
    assert json.loads(output) == [tokens.split(" ") for _, _, tokens in SPLIT]


@pytest.mark.parametrize(
    ("tokens", "pattern"),
    [
        ("Ada left Orbital-9 - today", WORDS),
        ("他 用 iPhone 打 电 话", WORDS),
        ("他 用 i P h o n e 。", CHARACTERS),
        ("low - dose " * 20, PIECES),
    ],
    ids=range(4),
)
def test_the_pattern_suits_the_corpus(tokens, pattern):
    assert token_pattern([Sentence(tokens.split(), [])]) == pattern
