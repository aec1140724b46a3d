import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kerascrf.data import Corpus, Sentence
from kerascrf.text.documents import Splitter
from kerascrf.text.fitting import fit_text_rules
from kerascrf.text.normalization import Normalizer

ENGLISH = fit_text_rules(Corpus("english", [Sentence(["Ada", "left"], ["B-PER", "O"])], "BIO", "entities")).metadata
CLEAN = "Dr. José O'Neill-Núñez didn't fly \"Orbital-9\" to the U.S. office. 서울 cost $1,200.50! Hà Nội?"
AS_TYPED = {
    "NFD": unicodedata.normalize("NFD", CLEAN),
    "curly": CLEAN.replace("'", "’").replace(' "', " “").replace('"', "”"),
    "soft hyphens": "\xad".join(CLEAN),
    "word joiners": "\u2060".join(CLEAN),
    "zero-width joiners": "\u200d".join(CLEAN),
    "non-joiners": "\u200c".join(CLEAN),
    "non-breaking hyphens": CLEAN.replace("-", "\u2011"),
    "full width": CLEAN.translate({code: code + 0xFEE0 for code in range(0x21, 0x7F)}),
    "ligatures": CLEAN.replace("ffi", "ﬃ").replace("fl", "ﬂ"),
}


@pytest.mark.parametrize("text", AS_TYPED.values(), ids=AS_TYPED)
def test_the_model_reads_the_same_sentences_and_tokens_however_they_are_typed(text):
    clean, typed = (Splitter(ENGLISH)([each]) for each in (CLEAN, text))
    assert typed.normalized.words() == clean.normalized.words()
    assert typed.normalized.bounds.tolist() == clean.normalized.bounds.tolist()
    assert Normalizer(ENGLISH).tokens(typed.tokens.words()) == clean.tokens.words()


def test_offsets_point_into_the_given_texts():
    documents = Splitter(ENGLISH)(["\u2060Ger\xadmany\u200e ❤\ufe0f", "", "Zoe\u0308 ﬁt"])
    assert documents.normalized.words() == ["Germany", "❤", "Zoë", "fit"]
    assert documents.tokens.words() == ["Ger\xadmany", "❤\ufe0f", "Zoe\u0308", "ﬁt"]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.text("ae .\n\xad\u0301\u0323\u200d\u1112\u1161\u11abｶﾞ’Ａ中😀"), max_size=3))
def test_tokens_keep_their_order_and_do_not_depend_on_other_texts(texts):
    together = Splitter(ENGLISH)(texts)
    alone = [Splitter(ENGLISH)([text]) for text in texts]
    assert together.tokens.words() == [word for each in alone for word in each.tokens.words()]
    assert (together.tokens.starts < together.tokens.ends).all()
    assert (together.tokens.ends[:-1] <= together.tokens.starts[1:]).all()


def test_a_model_without_rules_gets_its_text_as_it_is():
    assert Normalizer({})("Zoe\u0308’s\xad") == "Zoe\u0308’s\xad"
