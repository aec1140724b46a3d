"""Sentences as other libraries hold them, and as scripts save them."""

import json

import pytest

from kerascrf import KerasCRFError
from kerascrf.data import read

SENTENCES = [
    [("Ada", "B-PER"), ("Byron", "I-PER"), ("left", "O"), (",", "O"), ("sadly", "O")],
    [("Lima", "B-LOC"), ("won", "O")],
    [("We", "O"), ("met", "O"), ("Bo", "B-PER")],
]
LISTS = [tuple(map(list, zip(*sentence, strict=True))) for sentence in SENTENCES]
ROWS = [(number, index, *word) for number, words in enumerate(SENTENCES, 1) for index, word in enumerate(words)]


def words(corpus):
    return [list(zip(sentence.tokens, sentence.labels, strict=True)) for sentence in corpus.sentences]


def lines(form):
    return "".join("".join(form.format(*word) + "\n" for word in sentence) + "\n" for sentence in SENTENCES)


def test_nltk_s_tagged_sentences_are_read_in_python_and_from_json(load):
    with_pos = [[(word, "NN", tag) for word, tag in sentence] for sentence in SENTENCES]
    for source in (SENTENCES, with_pos, [*SENTENCES, [], None]):
        assert words(read(iter(source))) == SENTENCES
        assert words(load(source, name="corpus.jsonl")) == SENTENCES
        assert words(load(json.dumps(source), name="corpus.json")) == SENTENCES


def test_sentences_of_two_tagged_words_are_told_from_tokens_and_labels(load):
    entities, plain = [[("Lima", "B-LOC"), ("won", "O")]] * 3, [[("Lima", "NNP"), ("won", "VBD")]] * 3
    assert words(read(entities)) == words(load(entities, name="corpus.jsonl")) == entities
    assert words(read([[("Lima", "won"), ("B-LOC", "O")]] * 3)) == entities
    assert words(read(plain)) == words(read([(["Lima", "won"], ["NNP", "VBD"])] * 3)) == plain


def test_a_flat_list_of_tagged_words_is_one_sentence_unless_it_is_a_whole_corpus():
    assert words(read(SENTENCES[0])) == SENTENCES[:1]
    with pytest.raises(KerasCRFError, match=r"1,000 tagged words are not parted into sentences.*tagged_sents"):
        read(SENTENCES[0] * 200)


@pytest.mark.parametrize(("tokens_as", "labels_as"), [(str, str), (json.dumps, json.dumps), (" ".join, ", ".join)])
def test_lists_that_have_become_strings_are_read_as_lists(tokens_as, labels_as):
    assert words(read([{"tokens": tokens_as(tokens), "tags": labels_as(tags)} for tokens, tags in LISTS])) == SENTENCES


def test_spans_that_have_become_a_string_are_read_as_spans():
    assert words(read([{"text": "Lima won", "entities": '[[0, 4, "LOC"]]'}])) == SENTENCES[1:2]


def test_commas_part_the_labels_in_a_cell_unless_they_are_labels(load):
    rows = "".join(f'"{" ".join(tokens)}","{",".join(tags)}"\n' for tokens, tags in LISTS)
    assert words(load(f"sentence,labels\n{rows}")) == SENTENCES
    assert read([{"text": "Well , yes", "tags": "UH , UH"}]).sentences[0].labels == ["UH", ",", "UH"]


@pytest.mark.parametrize("line_end", ["\r\r\n", "\n\n"])
def test_a_double_spaced_file_keeps_its_sentences(load, line_end):
    corpus = load(lines("{}\t{}").replace("\n", line_end))
    assert words(corpus) == SENTENCES
    assert [problem.kind for problem in corpus.problems] == ["double spacing"]


def test_the_blank_lines_around_a_document_mark_are_no_wider_gap(tagged):
    assert tagged("a DT\n\nb NN\n\n-DOCSTART-\n\nc NN\n") == ["a/DT", "b/NN", "c/NN"]


def test_a_list_of_lone_words_stays_one_and_is_reported(load):
    corpus = load("Ada B-PER\n\n\n" + "".join(f"word{number} O\n\n" for number in range(150)))
    assert len(corpus.sentences) == 151
    assert [problem.kind for problem in corpus.problems] == ["one-token sentences"]


@pytest.mark.parametrize("missing", ["NA", "nan", "NULL"])
def test_a_missing_value_in_the_sentence_column_goes_on_with_the_sentence(load, missing):
    rows = "".join(f"{missing if index else number}\t{word}\t{tag}\n" for number, index, word, tag in ROWS)
    assert words(load(f"sentence\tword\ttag\n{rows}")) == SENTENCES


def test_sentence_numbers_may_stand_after_the_labels(load):
    assert words(load("".join(f"{word}\t{tag}\t{number}\n" for number, _, word, tag in ROWS))) == SENTENCES


@pytest.mark.parametrize("form", ["{}, {}", "{}: {}"])
def test_a_mark_after_every_token_is_no_part_of_it(load, form):
    assert words(load(lines(form))) == SENTENCES


@pytest.mark.parametrize("form", ["({!r}, {!r})", "{}\t{!r}", "{} {},", '"{}\t{}"'])
def test_labels_in_the_punctuation_of_a_list_are_refused_unless_they_are_said_to_be_plain(load, refusal, form):
    assert "punctuation around them" in refusal(lines(form))
    assert load(lines(form), scheme="plain").scheme == "plain"


def test_a_text_that_is_repeated_for_each_of_its_entities_is_one_sentence():
    spans = [("Ada left Oslo", (0, 3, "PER")), ("Ada left Oslo", (9, 13, "LOC")), *[("Lima won", (0, 4, "LOC"))] * 2]
    corpus = read([{"text": text, "entities": [span]} for text, span in spans])
    assert [sentence.labels for sentence in corpus.sentences] == [["B-PER", "O", "B-LOC"], *[["B-LOC", "O"]] * 2]
    assert [problem.kind for problem in corpus.problems] == ["repeated text"]
