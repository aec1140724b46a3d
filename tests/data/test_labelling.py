import gc

import numpy as np
import pytest

from kerascrf.data import ReadOptions, read
from kerascrf.errors import KerasCRFError


def pairs(*sentences):
    return [([f"w{index}" for index in range(len(labels.split()))], labels.split()) for labels in sentences]


def test_an_illegal_sequence_is_repaired_and_reported_with_its_line(load):
    corpus = load("Ada B-PER\nRao I-PER\n\n# note here\nin O\n# another note\nOslo I-LOC\nand O\nRavi B-PER\n")
    assert corpus.sentences[1].labels == ["O", "B-LOC", "O", "B-PER"]
    assert corpus.sentences[1].strict == ["O", "O", "O", "B-PER"]
    assert [(problem.line, problem.kind) for problem in corpus.problems] == [(7, "illegal sequence")]


def test_an_entity_cut_by_a_sentence_break_is_closed_on_both_sides():
    corpus = read(pairs("B-X M-X E-X", "O B-X M-X", "M-X E-X S-X"))
    assert [s.labels for s in corpus.sentences[1:]] == [["O", "B-X", "E-X"], ["B-X", "E-X", "S-X"]]
    assert [problem.line for problem in corpus.problems] == [2, 3]


@pytest.mark.parametrize(
    ("labels", "like", "expected"),
    [
        ("B-X I-X O B-X", "BMES", "B-X E-X O S-X"),
        ("B-X L-X U-X", "IOB1", "B-X I-X B-X"),
        ("O O", "BIOES", "O O"),
        ("PER PER O", "BIO", "B-PER I-PER O"),
        ("I S E", "plain", "I S E"),
        ("O O N", "plain", "O O N"),
        ("1 2", "plain", "1 2"),
    ],
)
def test_a_file_is_read_in_the_light_of_the_training_corpus(labels, like, expected):
    assert read(pairs(labels), like=like).sentences[0].labels == expected.split()


@pytest.mark.parametrize(
    ("labels", "train", "message"),
    [("NN VB", "B-X O", "are plain"), ("B-X O", "NN VB", "mark entities"), ("B E S", "B-X O", "for segmentation")],
)
def test_files_of_two_tasks_are_refused(labels, train, message):
    with pytest.raises(KerasCRFError, match=message):
        read(pairs(labels), like=read(pairs(train)))


@pytest.mark.parametrize("stray", ["0", "PER", "B-", "N/A", "B-PER\x1b[0m"])
def test_a_stray_label_does_not_turn_the_file_into_plain_labels(refusal, stray):
    assert "line 3: the label" in refusal(f"Ada B-PER\nleft O\nRavi {stray}\nin O\nOslo B-LOC\n")


def test_numbers_need_names(tagged, refusal):
    assert "--label-names" in refusal("Ada 1\nleft 0\n")
    assert tagged("Ada 1\nleft 0\n", label_names="O, B-PER") == ["Ada/B-PER left/O"]
    assert tagged("Ada 1\nleft 0\n", scheme="plain") == ["Ada/1 left/0"]
    assert "line 2: label '2' has no name" in refusal("Ada 1\nleft 2\n", label_names="O,B-PER")


@pytest.mark.parametrize("slip", ["Person", "PERSON.", "PERSNO", "PERSONS", "PER"])
def test_a_near_duplicate_type_is_reported_at_its_first_use(slip):
    [problem] = read(pairs(*["B-PERSON O"] * 9, f"B-{slip} O")).problems
    assert (problem.line, problem.kind) == (10, "near-duplicate type")
    assert f"'{slip}'" in problem.message and "'PERSON'" in problem.message


def test_types_and_tags_that_are_meant_to_be_alike_are_not_reported():
    assert not read(pairs(*["B-ARG0 B-toloc.city B-DNA"] * 9, "B-ARG1 B-fromloc.city B-RNA")).problems
    assert not read(pairs(*["NN PRP"] * 9, "NNS PRP$")).problems


def test_decomposed_accents_are_kept_and_reported(load):
    corpus = load("in O\nZoe\u0308 B-PER\n")
    assert corpus.sentences[0].tokens[1] == "Zoe\u0308"
    assert [(problem.line, problem.kind) for problem in corpus.problems] == [(2, "decomposed accents")]


def test_pairs_may_be_arrays_empty_or_huge():
    given = [(np.array(["a"]), ("B-X",)), ([], []), (["x" * 10_000] * 10_000, ["O"] * 10_000)]
    corpus = read(iter(given))
    assert [(s.line, len(s.tokens)) for s in corpus.sentences] == [(1, 1), (3, 10_000)]
    assert type(corpus.sentences[0].tokens[0]) is str
    assert gc.isenabled()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ([(["a"], ["O"]), (["a", "b"], ["O"])], "sentence 2: the tokens number 2 and the labels 1"),
        ([("ab", "OO")], "sentence 1: .* is not a pair of lists"),
        ([([1.5], ["O"])], "token 1 is '1.5'"),
        ([], "no labelled sentences"),
        (7, "neither a path nor a list"),
    ],
)
def test_broken_pairs_are_refused(source, message):
    with pytest.raises(KerasCRFError, match=message):
        read(source)


def test_an_unknown_option_value_lists_the_choices():
    with pytest.raises(KerasCRFError, match="BIOES"):
        read(pairs("O"), ReadOptions(scheme="IOBES"))


def test_report_logs_the_reading_and_a_bounded_number_of_problems(monkeypatch):
    lines = []
    for level in ("info", "warning"):
        monkeypatch.setattr(f"kerascrf.data.corpus.log.{level}", lambda text, *values: lines.append(text % values))
    read(pairs(*["B-X I-X O B-X O I-X"] * 30), name="news").report()
    assert lines[0] == "news: 30 sentences, 180 tokens; pairs of tokens and labels; BIO labels"
    assert len(lines) == 7 and "25 more" in lines[-1]


@pytest.mark.parametrize("labels", ["U L L U", "E I I E", "S M L", "B U I I U M B B", "b u e m"])
def test_letters_that_follow_no_scheme_stay_plain(labels):
    corpus = read(pairs(labels))
    assert (corpus.scheme, corpus.sentences[0].labels) == ("plain", labels.split())


@pytest.mark.parametrize("outside", ["OTHER", "Other", "o", "NONE"])
def test_another_name_for_outside_is_known_where_it_is_the_commonest(outside):
    labels = f"PER PER {outside} {outside} {outside}"
    assert read(pairs(labels)).sentences[0].labels == ["B-PER", "I-PER", "O", "O", "O"]
    assert read(pairs(labels), ReadOptions(scheme="plain")).sentences[0].labels == labels.split()
    assert read(pairs(f"en en {outside}")).scheme == "plain"
    assert read(pairs(f"PER PER {outside}"), like="BIO").sentences[0].labels == ["B-PER", "I-PER", "O"]


def test_a_question_mark_among_bare_types_is_reported_and_the_remedy_keeps_it():
    given = pairs("O COMMA O O ?")
    corpus = read(given)
    assert "1 token with an unknown label" in corpus.summary()
    assert "--unknown-label none" in corpus.problems[0].message
    assert read(given, ReadOptions(unknown_label="none")).sentences[0].labels[-1] == "B-?"


def test_a_question_mark_that_training_has_as_a_label_is_one_in_dev_too():
    train = read(pairs("O , O O ?"))
    assert read(pairs("O O ?"), like=train).sentences[0].labels == ["O", "O", "B-?"]


def test_negative_numbers_among_named_ones_are_unknown():
    corpus = read([(["a", "b", "c"], [1, -100, -1])], ReadOptions(label_names="O,B-X"))
    assert corpus.summary().endswith("2 tokens with an unknown label")
