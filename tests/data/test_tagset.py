import json
import zipfile
from pathlib import Path

import pytest

from kerascrf import KerasCRFError
from kerascrf.data import read
from kerascrf.data.tagset import Tagset, learn_tagset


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


def test_a_tagset_comes_back_from_json_with_the_repr_that_a_run_digests():
    tagset = learn_tagset(corpus("I-X I-X O I-Y"), ["I-X B-Y"])
    back = Tagset.from_dict(json.loads(json.dumps(tagset.to_dict())))
    assert back.open_starts
    assert (
        repr(back) == "Tagset(scheme='BIO', states=('O', 'B-X', 'I-X', 'E-X', 'S-X', 'S-Y'), forbid=(('I-X', 'B-Y'),))"
    )


def test_a_tagset_is_read_as_keras_wraps_it():
    def wrapped(*items):
        return {"class_name": "__tuple__", "config": {"value": list(items)}}

    stored = {"scheme": "plain", "states": wrapped("N", "V"), "forbid": wrapped(wrapped("V", "V"))}
    assert Tagset.from_dict(stored) == Tagset("plain", ("N", "V"), (("V", "V"),))


def test_the_tagset_of_a_stored_model_is_read_without_keras():
    model = next((Path(__file__).parents[1] / "stored" / "format-1").rglob("*.keras"))
    with zipfile.ZipFile(model) as archive:
        layers = json.loads(archive.read("config.json"))["config"]["layers"]
    [head] = (layer["config"] for layer in layers if layer["name"] == "crf")
    assert Tagset.from_dict(head["tagset"]).labels == head["metadata"]["labels"]
