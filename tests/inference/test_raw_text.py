import re
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kerascrf.data import Corpus, Sentence
from kerascrf.data.schemes import entities
from kerascrf.data.tokenise import SEGMENTED, UNSEGMENTED, is_over_words
from kerascrf.text.documents import Splitter, from_sentences
from kerascrf.text.fitting import fit_text_rules


def shown(documents):
    tokens = documents.tokens
    words = [tokens.text[start:end] for start, end in zip(tokens.starts, tokens.ends, strict=True)]
    return " | ".join(" ".join(words[start:end]) for start, end in pairwise(tokens.bounds))


@pytest.mark.parametrize(
    ("text", "split"),
    [
        ("Ada left. She is back! Is she? 3 days.", "Ada left . | She is back ! | Is she ? | 3 days ."),
        ("Dr. J. Smith of Acme Inc. In the U.S. Army.", "Dr. J. Smith of Acme Inc. In the U.S. Army ."),
        ('He said "Go." They did (twice.) OK', 'He said " Go . " | They did ( twice . ) | OK'),
        ("It cost HK$3.50, approx. ten more", "It cost HK$ 3.50 , approx . ten more"),
        ("1. Ada won by 12. The U.S.-led team lost.", "1. Ada won by 12 . | The U.S.-led team lost ."),
        ("A title\r\nIts text", "A title | Its text"),
        ("他说：“走。”她用iPhone15！！好", "他 说 ： “ 走 。 ” | 她 用 iPhone15 ！ ！ | 好"),
    ],
    ids=range(7),
)
def test_text_is_split_into_sentences_and_tokens(tagger, text, split):
    assert shown(tagger.split([text])) == split


@pytest.mark.parametrize(("training", "split"), [("甲 ；", "甲 ； | 乙"), ("甲 ； 乙 。", "甲 ； 乙")])
def test_a_semicolon_ends_a_sentence_if_it_does_in_training(training, split):
    sentence = Sentence(training.split(), ["O"] * len(training.split()))
    rules = fit_text_rules(Corpus("training", [sentence], "BIO", "entities"))
    assert shown(Splitter(rules.metadata)(["甲；乙"])) == split


@pytest.mark.parametrize(
    ("tokens", "over_words"),
    [("他 在 北京 工作 。", True), ("他 用 iPhone 打 电 话", False), ("Ada left " * 9 + "北京", False)],
    ids=range(3),
)
def test_a_corpus_of_chinese_words_is_recognised(tokens, over_words):
    assert is_over_words([Sentence(tokens.split(), [])]) == over_words


def test_segmented_text_is_told_from_unsegmented():
    for text in ["他 在 北京 工作。", "北京", "奥巴马 ， Obama", "Ada left.", ""]:
        assert not re.search(UNSEGMENTED, text)
    for text in ["去北京", "他在 Google 工作了", "第一 他在北京的一家公司工作了三年"]:
        assert re.search(UNSEGMENTED, text)
    assert re.findall(SEGMENTED, "3月 唱 卡拉OK，好。") == ["3月", "唱", "卡拉OK", "，", "好", "。"]


def test_entities_have_exact_offsets_and_the_probability_of_their_span(tagger):
    tokens = ["🙂", "Elena", "Garcia", "moved", "to", "London", "."], [*"𠮷田住在上海。"]
    text = " 🙂 Elena\t Garcia moved to London. 𠮷田住在上海。"
    places = [(1, 2), (3, 8), (10, 16), (17, 22), (23, 25), (26, 32), (32, 33)], [(n, n + 1) for n in range(34, 41)]
    expected = [
        {"start": at[a][0], "end": at[b - 1][1], "label": kind, "text": text[at[a][0] : at[b - 1][1]]}
        | {"confidence": pytest.approx(prediction.span_confidence[a], abs=1e-5), "source": "model"}
        for prediction, at in zip(tagger.predict(tokens), places, strict=True)
        for a, b, kind in entities(prediction.labels)
    ]
    assert tagger.entities(["", text, " "]) == [[], expected, []]
    assert {"Elena\t Garcia", "上海"} <= {entity["text"] for entity in expected}


def test_min_confidence_keeps_the_surer_entities(tagger, sentences):
    [found] = tagger.entities([text := " ".join(map(" ".join, sentences))])
    middle = sorted(entity["confidence"] for entity in found)[len(found) // 2]
    assert tagger.entities([text], middle) == [[entity for entity in found if entity["confidence"] >= middle]]


PIECES = ["Elena Garcia", "上海", ". ", "。", " ", "\n", "\0", "\x1b", "\u0301", "👩‍🚀", "\ud83d", "n't", "\u2028"]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.lists(st.sampled_from(PIECES) | st.text(max_size=3)).map("".join), max_size=4))
def test_any_text_is_wholly_tagged_whatever_stands_beside_it(tagger, texts):
    documents = tagger.split(texts)
    assert shown(documents) == " | ".join(filter(None, (shown(tagger.split([text])) for text in texts)))
    tagged = [token for tokens, _ in tagger.annotate(documents).sentences() for token in tokens]
    invisible = "".join(character for character, plain in tagger.metadata["character_map"].items() if not plain)
    unseen = re.compile(rf"[\s\u200b{invisible}]")
    assert unseen.sub("", "".join(tagged)) == unseen.sub("", "".join(texts))
    assert not re.search(r"\s", "".join(tagged))
    for text, found in zip(texts, tagger.entities(texts), strict=True):
        assert all(text[entity["start"] : entity["end"]] == entity["text"] != "" for entity in found)
        assert all(before["end"] <= after["start"] for before, after in pairwise(found))


@pytest.mark.parametrize("unit", ["a", "a.", ".", " ", "#a", "http://.", "1,", "。", "\u0301"])
def test_splitting_a_huge_line_ends_and_loses_nothing(tagger, unit):
    text = unit * (300_000 // len(unit)) + "é"
    tokens = tagger.split([text]).tokens
    assert (tokens.ends - tokens.starts).sum() == len(text.strip())


def test_given_tokens_get_a_text_to_point_into():
    documents = from_sentences([["Ada", "New York"], [], ["北", "京", "A"], ["a", "b"]])
    assert documents.texts == ["Ada New York", "", "北京A", "a b"]
    assert shown(documents) == "Ada New York |  | 北 京 A | a b"
