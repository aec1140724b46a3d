import json
import re
import shutil
import subprocess

import pytest

from kerascrf.data import Corpus, Sentence
from kerascrf.data.label_spelling import UNKNOWN
from kerascrf.data.schemes import entities, spans_to_labels
from kerascrf.data.tokenise import WORDS
from kerascrf.text.alignment import split_texts
from kerascrf.text.documents import Splitter
from kerascrf.text.fitting import fit_text_rules, try_text_rules
from kerascrf.text.resplitting import as_tagged

LONG = "After a long week of talks on farm prices he flew to New"


def spans(*marked):
    """A corpus of raw texts, in which <these> are the entities."""
    sentences = []
    for line in marked:
        tokens, found = [], []
        for number, part in enumerate(re.split("[<>]", line)):
            words = re.findall(WORDS, part)
            found += [(len(tokens), len(tokens) + len(words), "X")] * (number % 2)
            tokens += words
        sentences.append(Sentence(tokens, spans_to_labels(found, len(tokens), "BIO"), 1, text=re.sub("[<>]", "", line)))
    return Corpus("spans", sentences, "BIO", "entities")


def columns(tokens, labels):
    return Corpus("columns", [Sentence(tokens.split(), labels.split())], "BIO", "entities")


def split(corpus, text):
    [found] = split_texts(Splitter(fit_text_rules(corpus).metadata)([text]))
    return " | ".join(" ".join(token.strip() or "_" for token in found.tokens[part]) for part in found.sentences)


FITTED = {
    "plain words": (spans("<Ada> left."), "Oslo-based Dr. Li left. He", "Oslo-based Dr. Li left . | He"),
    "hyphens": (spans("A <Paris>-based firm"), "Oslo-based", "Oslo - based"),
    "units": (spans("Lift <5>kg"), "3x10 at 60kg", "3 x 10 at 60 kg"),
    "suffixes": (spans("<Berlin>s Mauer"), "Kölns Dom ist", "Köln s Dom ist"),
    "prefixes": (spans("سافر ل<قطر>"), "لمصر أمس", "ل مصر أمس"),
    "camel case": (spans("#Go<Arsenal>"), "#TeamOslo", "# Team Oslo"),
    "Korean": (spans("<서울>에서"), "부산에 Oslo 간다", "부 산 에 _ Oslo _ 간 다"),
    "digits": (spans("On <2024>0131"), "1999", "1 9 9 9"),
    "varied affixes": (spans(*(f"<ab>{x}" for x in "cdefg")), "ab c", "a b _ c"),
    "final stop": (spans("He left <Acme Ltd>."), "Dr. Li of Bo Ltd.", "Dr. Li of Bo Ltd ."),
    "abbreviations": (spans("At <Oak Blvd. Apt. 86>"), "Elm Ln. Ste. 4 closed. So", "Elm Ln . Ste . 4 closed . | So"),
    "ordinals": (spans("Am <11. Mai>"), "Am 3. Juni 2014. Dann", "Am 3 . Juni 2014 . | Dann"),
    "other stops": (spans("看<你好！李>"), "走！好。是", "走 ！ 好 。 | 是"),
    "line breaks": (spans("To <Oak Road\nLeeds>"), "Elm\nYork. So", "Elm York . | So"),
    "no Chinese spaces": (spans("<张伟>来了"), "张伟 李强 用 IBM", "张 伟 | 李 强 | 用 I B M"),
    "Chinese spaces": (spans(*["<张伟> <李强>"] * 5), "张伟  李强 IBM", "张 伟 _ 李 强 I B M"),
    "elision in columns": (columns("de l' Autriche", "O O B-X"), "d'Oslo", "d ' Oslo"),
    "stops in columns": (columns("Oak Blvd . Apt . 8", "B-X I-X I-X I-X I-X I-X"), "Elm Rd. 4", "Elm Rd . 4"),
}


@pytest.mark.parametrize(("corpus", "text", "expected"), FITTED.values(), ids=FITTED)
def test_the_rules_are_the_coarsest_that_reach_the_entities(corpus, text, expected):
    assert fit_text_rules(corpus).unreachable == []
    assert split(corpus, text) == expected


def test_one_slip_in_many_entities_leaves_the_words_whole_and_is_named():
    rules = fit_text_rules(spans(*["<Ada> left"] * 400, "<Pari>s is"))
    assert rules.metadata["token_pattern"] == WORDS and rules.reach_enough
    assert [problem.message for problem in rules.unreachable] == [
        "'Pari' cannot be found in raw text, since it ends inside a token."
    ]


def test_rules_that_miss_entities_say_how_many():
    rules = try_text_rules(spans("<Oslo>-based", "<Oak Rd. 8>", "<Ada>"), fit_text_rules(spans("<Ada>")).metadata)
    assert not rules.reach_enough and rules.summary() == "2 of 3 entities (66.7%) cannot come out of raw text"


SENTENCES = {
    "wrapped": (f"{LONG}\nYork", 1),
    "wrapped with CRLF": (f"{LONG}\r\nYork", 1),
    "wrapped before a year": (f"{LONG}\n1996 saw", 1),
    "wrapped Chinese": ("他" * 36 + "\n们", 1),
    "blank line": (f"{LONG}\n\nYork", 2),
    "blank line with CRLF": (f"{LONG}\r\n \r\nYork", 2),
    "short line": ("A title\nits text", 2),
    "short line with CRLF": ("A title\r\nits text", 2),
    "bullet": (f"{LONG}\n  • York\n", 2),
    "dash": (f"{LONG}\r\n- York", 2),
    "number": (f"{LONG}\n2. York", 2),
    "danda": ("वह गया। वह आया।", 2),
    "Arabic question mark": ("هل سافر؟ نعم", 2),
    "abbreviation in capitals": ("ASK MR. LI", 1),
}


@pytest.mark.parametrize(("text", "count"), SENTENCES.values(), ids=SENTENCES)
def test_sentences_end_where_the_writer_meant_them_to(text, count):
    assert len(split(spans("<Ada> left"), text).split(" | ")) == count


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js")
def test_javascript_matches_every_fitted_pattern_alike():
    texts = [text for _, text, _ in FITTED.values()] + [text for text, _ in SENTENCES.values()]
    rules = [fit_text_rules(corpus).metadata for corpus, _, _ in FITTED.values()]
    patterns = [each[key] for each in rules for key in ("token_pattern", "sentence_pattern")]
    script = """
        const [patterns, texts] = JSON.parse(require("fs").readFileSync(0, "utf8"));
        const find = (p, t) => Array.from(t.matchAll(new RegExp(p, "gu")), (m) => [m.index, m.index + m[0].length]);
        console.log(JSON.stringify(patterns.map((p) => texts.map((t) => find(p, t)))));
    """
    done = subprocess.run(["node", "-e", script], input=json.dumps([patterns, texts]).encode(), capture_output=True)
    expected = [[[list(match.span()) for match in re.finditer(p, text)] for text in texts] for p in patterns]
    assert json.loads(done.stdout) == expected


def test_a_segmenter_reads_across_wrapped_chinese_lines_but_across_no_space():
    words = Corpus("words", [Sentence([*"我们"], ["B", "E"])], "BMES", "segmentation")
    line = "他" * 36
    for text, count in [(f"{line}\n们", 1), (f"{line}\r\n们", 1), (f"{line} 们", 2), (f"{line}a\nb", 2), ("他\n们", 2)]:
        assert len(split(words, text).split(" | ")) == count


def trained_on(corpus):
    sentences = as_tagged(corpus, fit_text_rules(corpus).metadata, both_forms=True).sentences
    return [(sentence.tokens, entities(sentence.labels)) for sentence in sentences]


def test_raw_text_is_trained_on_in_the_sentences_and_tokens_that_tagging_gives():
    assert trained_on(spans("He’s in <Os\xadlo>. <Ada> left")) == [
        (["He", "'s", "in", "Oslo", "."], [(3, 4, "X")]),
        (["Ada", "left"], [(0, 1, "X")]),
    ]


def test_an_entity_that_the_tokeniser_splits_is_trained_on_in_both_forms():
    assert trained_on(columns("Use C++ now", "O B-X O")) == [
        (["Use", "C++", "now"], [(1, 2, "X")]),
        (["Use", "C", "+", "+", "now"], [(1, 4, "X")]),
    ]


def test_unknown_labels_stay_unknown_in_the_other_form():
    corpus = columns("a+b C++ now", f"{UNKNOWN} B-X O")
    _, other = as_tagged(corpus, fit_text_rules(corpus).metadata, both_forms=True).sentences
    assert other.labels == [UNKNOWN] * 3 + ["B-X", "I-X", "I-X", "O"]
