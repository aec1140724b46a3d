import re

import pytest

from kerascrf.data.schemes import entities

MARKED = [
    "Señora [Mira Tolan] lives in [Dunmore].",
    "😀 We met [Owen Brask] 🎉 at the café in [Port Ellery] today",
    "Déjà vu\r\nSigned by [Ines Varga]\r\nin [Kelby], twice",
    "No one came.",
]
CHINESE = ["[张伟]在[北京]工作。", "[李娜]昨天去了[上海]。", "我见到了[王小明]，他住在[杭州]。"]


def record(marked, count=lambda before: len(before), start_shift=0, end_shift=0):
    """A record of a text whose entities are in brackets. `count` gives the offset after a stretch of text."""
    text = re.sub(r"[][]", "", marked)
    edges = [match.start() - index for index, match in enumerate(re.finditer(r"[][]", marked))]
    pairs = zip(edges[::2], edges[1::2], strict=True)
    return {
        "text": text,
        "label": [[count(text[:a]) + start_shift, count(text[:b]) + end_shift, "X"] for a, b in pairs],
    }


def mentions(corpus):
    return ["".join(s.tokens[start:end]) for s in corpus.sentences for start, end, _ in entities(s.labels)]


def marked_mentions(texts):
    return [mention.replace(" ", "") for mention in re.findall(r"\[(.*?)\]", " ".join(texts))]


def utf16(text):
    return len(text.encode("utf-16-le")) // 2


@pytest.mark.parametrize(
    ("name", "counting"),
    [
        ("inclusive", {"end_shift": -1}),
        ("from-1", {"start_shift": 1, "end_shift": 1}),
        ("from-1-inclusive", {"start_shift": 1}),
        ("utf-16", {"count": utf16}),
        ("utf-16-inclusive", {"count": utf16, "end_shift": -1}),
        ("utf-8", {"count": lambda text: len(text.encode())}),
        ("crlf-as-1", {"count": lambda text: len(text.replace("\r\n", "\n"))}),
    ],
)
def test_the_counting_that_fits_the_whole_file_is_taken_and_said(load, name, counting):
    records = [record(marked, **counting) for marked in MARKED]
    corpus = load(records)
    assert mentions(corpus) == marked_mentions(MARKED)
    assert [problem.kind for problem in corpus.problems] == ["span offsets"]
    named = load(records, span_offsets=name)
    assert mentions(named) == mentions(corpus) and not named.problems


def test_code_points_stand_without_a_word_where_they_fit(load):
    corpus = load([record(marked) for marked in MARKED + CHINESE])
    assert mentions(corpus) == marked_mentions(MARKED + CHINESE) and not corpus.problems


def test_offsets_of_a_text_that_has_lost_its_carriage_returns(load):
    records = [record(marked) for marked in MARKED]
    assert mentions(load([x | {"text": x["text"].replace("\r", "")} for x in records])) == marked_mentions(MARKED)


@pytest.mark.parametrize(
    "counting", [{"end_shift": -1}, {"start_shift": 1, "end_shift": 1}, {"count": lambda text: len(text.encode())}]
)
def test_chinese_offsets_show_their_counting(load, counting):
    assert mentions(load([record(marked, **counting) for marked in CHINESE])) == marked_mentions(CHINESE)


def test_chinese_spans_that_only_hint_at_inclusive_ends_are_refused_with_both_readings(load, refusal):
    records = [record(CHINESE[0], end_shift=-1)]
    assert "inclusive if the first span here is '张伟', or --span-offsets exclusive if" in refusal(records)
    assert mentions(load(records, span_offsets="inclusive")) == ["张伟", "北京"]
    assert mentions(load(records, span_offsets="exclusive")) == ["张", "北"]


@pytest.mark.parametrize(
    "texts",
    [
        ["[박서준]가 [광주]에 간다.", "[김민수]는 [인천]에 산다."],
        ["سافر ل[قطر] أمس", "عاد ب[عمان] اليوم"],
        ["Der [Siemens]chef sprach", "Die [Berlin]reise war lang", "Ost[deutschland] wählt", "Die [Rhein]ufer"],
        [
            f"他去[{city}]玩。"
            for city in ("北京", "上海", "杭州", "广州", "南京", "成都", "西安", "武汉", "苏州", "天津")
        ],
    ],
)
def test_entities_inside_words_stay_as_they_are(load, texts):
    assert mentions(load(list(map(record, texts)))) == marked_mentions(texts)


def test_names_before_a_genitive_are_not_lengthened_on_a_guess(load, refusal):
    records = list(map(record, ["[Anna]s Hund bellt", "Das ist [Peter]s Haus", "[Berlin]s Mitte wächst"]))
    assert "--span-offsets exclusive if the first span here is 'Anna'" in refusal(records)
    assert mentions(load(records, span_offsets="exclusive")) == ["Anna", "Peter", "Berlin"]


def test_offsets_over_tokens_that_the_file_does_not_give_need_the_option(load, refusal):
    records = [{"text": "Ada Rao left Oslo", "label": [[0, 2, "PER"], [3, 4, "LOC"]]}]
    assert "--span-offsets tokens if the first span here is 'Ada Rao'" in refusal(records)
    assert mentions(load(records, span_offsets="tokens")) == ["AdaRao", "Oslo"]


def test_offsets_that_no_counting_explains_are_refused(load, refusal):
    records = [record(MARKED[0], start_shift=shift, end_shift=shift) for shift in (1, -2, -3, -4, -5)]
    assert "no way of counting offsets fits them all" in refusal(records)
    assert len(load(records, span_offsets="exclusive").sentences) == 5


@pytest.mark.parametrize(
    ("slip", "expected"),
    [
        ({"start": 11, "end": 21, "text": "Owen Brask"}, "We/O met/O Owen/B-X Brask/I-X there/O today/O"),
        ({"start": 7, "end": 17, "text": "Owen-Brask"}, "We/O met/O Owen/B-X Brask/I-X there/O today/O"),
        ({"start": 7, "end": 11, "text": "Owen Brask"}, "We/O met/O Owen/<?> Brask/O there/O today/O"),
        ({"start": 7, "end": 7}, "We/O met/O Owen/O Brask/O there/O today/O"),
    ],
)
def test_a_single_span_that_slips_is_reported(load, tagged, slip, expected):
    records = [*map(record, MARKED[:2]), {"text": "We met Owen Brask there today", "label": [slip | {"label": "X"}]}]
    assert tagged(records)[2] == expected
    assert [(problem.line, problem.kind) for problem in load(records).problems] == [(3, "span that slips")]


def test_a_vowel_sign_belongs_to_its_word(load):
    texts = ["[राम] [दिल्ली] गया", "[सीता] [मुंबई] में है"]
    assert mentions(load([record(text, end_shift=-1) for text in texts])) == marked_mentions(texts)
