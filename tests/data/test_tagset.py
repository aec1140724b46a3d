import pytest

from kerascrf import KerasCRFError
from kerascrf.data import read
from kerascrf.data.tagset import learn_tagset


def corpus(*sentences):
    return read([(["w"] * len(labels.split()), labels.split()) for labels in sentences])


@pytest.mark.parametrize(
    ("labels", "back"),
    [
        ("B-X I-X I-X O B-X", "B-X I-X I-X O B-X"),
        ("I-X I-X I-X O I-X", "B-X I-X I-X O B-X"),
        ("B-X I-X E-X O S-X", "B-X I-X E-X O S-X"),
        ("B-X I-X L-X O U-X", "B-X I-X L-X O U-X"),
        ("B-X M-X E-X O S-X", "B-X M-X E-X O S-X"),
    ],
)
def test_every_span_scheme_is_bioes_inside_and_comes_back_as_it_came(labels, back):
    training = corpus(labels)
    tagset = learn_tagset(training)
    states = tagset.encode([training.sentences[0].labels])
    assert [tagset.states[state] for state in states] == ["B-X", "I-X", "E-X", "O", "S-X"]
    assert [tagset.state_labels[state] for state in states] == back.split()


def test_plain_labels_are_their_own_states():
    tagset = learn_tagset(corpus("NOUN VERB DET NOUN"))
    assert (tagset.scheme, tagset.labels, tagset.continues) == ("plain", ["DET", "NOUN", "VERB"], [False] * 3)


def test_a_forbidden_pair_covers_every_state_of_its_labels():
    tagset = learn_tagset(corpus("B-X I-X O B-Y"), ["I-X B-Y"])
    assert tagset.forbidden_states == [("I-X", "S-Y"), ("E-X", "S-Y")]


@pytest.mark.parametrize(
    ("sentences", "forbid", "message"),
    [
        (["B-PER O"], ["B-PRE O"], "Is it 'B-PER'"),
        (["B-PER O"], ["B-PER"], "two labels"),
        (["O O", "B-PER O"], ["B-PER O"], "sentence 2"),
        (["NOUN VERB"], ["NOUN NOUN", "VERB VERB", "VERB NOUN"], "sentence of 3 tokens"),
    ],
)
def test_a_bad_forbid_is_refused(sentences, forbid, message):
    with pytest.raises(KerasCRFError, match=message):
        learn_tagset(corpus(*sentences), forbid)
