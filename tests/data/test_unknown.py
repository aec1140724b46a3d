import itertools

import pytest

from kerascrf import KerasCRFError
from kerascrf.data import ReadOptions, read
from kerascrf.data.characters import split_into_characters
from kerascrf.data.constraints import allowed_transitions
from kerascrf.data.label_spelling import UNKNOWN
from kerascrf.data.tagset import learn_tagset
from kerascrf.data.writing import write
from kerascrf.evaluation.scores import score


def pairs(*rows):
    return [([f"w{place}" for place, _ in enumerate(row.split())], row.split()) for row in rows]


def shown(sentence):
    return " ".join(sentence.labels).replace(UNKNOWN, "?")


def paths(corpus):
    """Every path of states that the first sentence allows."""
    tagset = learn_tagset(corpus)
    rules, allowed = (
        allowed_transitions(tagset.states, tagset.inner_scheme),
        tagset.allowed([corpus.sentences[0].labels]),
    )
    return {
        " ".join(tagset.states[state] for state in path)
        for path in itertools.product(*(row.nonzero()[0] for row in allowed))
        if rules.first[path[0]] and rules.last[path[-1]] and all(rules.pairs[pair] for pair in itertools.pairwise(path))
    }


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (["B-X ? O", "B-X I-X"], {"S-X O O", "S-X S-X O", "B-X E-X O"}),
        (["? I-X O", "B-X I-X"], {"B-X E-X O"}),
        (["B-X ? O", "B-X E-X S-X"], {"B-X E-X O"}),
        (["? I-X O", "O I-X I-X O I-X"], {"O S-X O", "S-X S-X O", "B-X E-X O"}),
        (["? ?", "B-X"], {"O O", "O S-X", "S-X O", "S-X S-X", "B-X E-X"}),
        (["DET ?", "NOUN VERB"], {"DET DET", "DET NOUN", "DET VERB"}),
    ],
)
def test_an_unknown_label_leaves_every_legal_path_open(rows, expected):
    corpus = read(pairs(*rows))
    assert paths(corpus) == expected
    assert not corpus.problems


@pytest.mark.parametrize("mark", ["?", "_", "UNK"])
def test_a_file_of_mostly_unknown_labels_reads_and_converts(tmp_path, mark):
    text = "Ada NNP B-PER\nleft VBD ?\nfor IN ?\n# SYM ?\n\nOslo NNP B-LOC\nis VBZ ?\nfar JJ O\n? . ?\n"
    (tmp_path / "in.txt").write_text(text.replace(" ?\n", f" {mark}\n"))
    corpus = read(tmp_path / "in.txt", ReadOptions(unknown_label=mark))
    assert list(map(shown, corpus.sentences)) == ["B-PER ? ? ?", "B-LOC ? O ?"]
    for name in ("out.txt", "out.jsonl"):
        write(corpus, tmp_path / name)
        assert UNKNOWN not in (tmp_path / name).read_text()
        assert [s.labels for s in read(tmp_path / name).sentences] == [s.labels for s in corpus.sentences]


def test_segmentation_stays_segmentation():
    corpus = read(pairs("B M E S", "B ? ? S"))
    assert (corpus.task, corpus.scheme, shown(corpus.sentences[1])) == ("segmentation", "BMES", "B ? ? S")


def test_a_question_mark_may_be_its_own_tag():
    assert learn_tagset(read([(["Why", "?"], ["WRB", "?"])])).states == ("?", "WRB")


def test_characters_of_an_unknown_word_are_unknown():
    corpus = read([(["北京", "很大", "啊"], ["B-LOC", "?", "O"])])
    assert shown(split_into_characters(corpus).sentences[0]) == "B-LOC I-LOC ? ? O"
    corpus = read([(["上海", "市区"], ["?", "I-LOC"]), (["北", "京"], ["B-LOC", "I-LOC"])])
    assert shown(split_into_characters(corpus).sentences[0]) == "? ? I-LOC I-LOC"


def test_another_scheme_invents_no_boundary():
    assert shown(read(pairs("B-X I-X ? O", "B-X O"), like="BIOES").sentences[0]) == "B-X ? ? O"


def test_a_span_may_be_unknown(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"text": "Ada Byron left Oslo", "label": [[0, 9, "?"], [15, 19, "LOC"]]}')
    assert shown(read(tmp_path / "a.jsonl").sentences[0]) == "? ? O B-LOC"


def test_a_file_without_one_known_label_joins_any_task():
    assert read(pairs("? ?"), like=read(pairs("B-X O"))).task == "entities"


def test_labels_that_no_filling_makes_legal_are_refused():
    with pytest.raises(KerasCRFError, match="sentence 1: this sentence is illegal"):
        learn_tagset(read(pairs("B-X ? E-Y", "B-X E-X S-Y")))


def test_nothing_is_right_or_wrong_where_the_label_is_unknown():
    gold = [["B-X", UNKNOWN, UNKNOWN, "O", "B-Y"]]
    scores = score(gold, [["B-X", "I-X", "B-Y", "O", "O"]], "BIO")
    assert (scores.correct, scores.found, scores.support, scores.accuracy) == (1, 1, 2, 2 / 3)
