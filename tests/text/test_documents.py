import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kerascrf.data.tokenise import CHARACTERS, WORDS
from kerascrf.text.documents import Splitter
from kerascrf.text.token_rules import CHINESE_SPACE_TOKEN

PIECES = ["Ada", "U.S.", "1.", "n't", "北", "京", ".", " ", "  ", "\n", "\t"]
TEXTS = st.lists(st.lists(st.sampled_from(PIECES), max_size=8).map("".join), max_size=4)


@pytest.mark.parametrize(
    "rules",
    [
        {"token_pattern": WORDS},
        {"token_pattern": f"{CHARACTERS}|{CHINESE_SPACE_TOKEN}", "spaces": "tokens"},
        {"token_pattern": r"([A-Z])([a-z]+)|\."},
    ],
    ids=["words", "spaces", "groups"],
)
@settings(max_examples=50, derandomize=True, deadline=None)
@given(texts=TEXTS)
def test_the_tokens_are_the_patterns_matches_in_each_text(rules, texts):
    documents = Splitter(rules)(texts)
    tokens, expected = documents.tokens, []
    for text, offset, first in zip(texts, documents.offsets, documents.firsts[:-1], strict=True):
        assert first == len(expected)
        expected += [(offset + match.start(), match[0]) for match in re.finditer(rules["token_pattern"], text)]
    assert list(zip(tokens.starts, tokens.words(), strict=True)) == expected
    assert documents.normalized.words() == tokens.words()
