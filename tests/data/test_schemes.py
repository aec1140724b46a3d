from itertools import pairwise, product

import pytest
from seqeval.metrics.sequence_labeling import get_entities

from kerascrf.data.schemes import (
    continues_entity,
    entities,
    entity_type,
    in_one_entity,
    recognise_scheme,
    spans_to_labels,
)

FOUND = [(0, 3, "PER"), (3, 4, "PER"), (5, 7, "LOC")]
SPELT = {
    "BIO": "B-PER I-PER I-PER B-PER O B-LOC I-LOC",
    "IOB1": "I-PER I-PER I-PER B-PER O I-LOC I-LOC",
    "BIOES": "B-PER I-PER E-PER S-PER O B-LOC E-LOC",
    "BILOU": "B-PER I-PER L-PER U-PER O B-LOC L-LOC",
    "BMES": "B-PER M-PER E-PER S-PER O B-LOC E-LOC",
}


@pytest.mark.parametrize("scheme", SPELT)
def test_each_scheme_is_spelt_read_and_recognised(scheme):
    labels = SPELT[scheme].split()
    assert spans_to_labels(FOUND, 7, scheme) == labels
    assert entities(labels) == FOUND
    assert recognise_scheme([labels]) == scheme


def test_every_short_sequence_is_read_as_conlleval_reads_it():
    for labels in product(["O", "B-A", "I-A", "E-A", "S-A", "I-B", "E-B"], repeat=4):
        assert entities(labels) == [(start, last + 1, kind) for kind, start, last in get_entities(list(labels))]


def test_words_have_no_type_and_no_dash():
    assert spans_to_labels([(0, 3, ""), (3, 4, "")], 4, "BMES") == list("BMES")
    assert entities(list("BIB")) == [(0, 2, ""), (2, 3, "")]


@pytest.mark.parametrize(
    ("labels", "scheme"),
    [
        ("I-PER I-PER O I-LOC", "IO"),
        ("PER O O LOC O", "IO"),
        ("O O", "BIO"),
        ("B E S", "BMES"),
        ("b m e s", "BMES"),
        ("B I B", "BIO"),
        ("B-X I-X O B-X O I-X", "BIO"),
        ("PER-B PER-E O LOC-S", "BIOES"),
        ("-LRB- NNP -RRB- VBD . PRP$", "plain"),
        ("I S V A S", "plain"),
        ("N V N O V ^", "plain"),
        ("NN-TL NP-TL AT JJ-HL", "plain"),
        ("n v b m u e s n v", "plain"),
    ],
)
def test_recognise(labels, scheme):
    assert recognise_scheme([labels.split()]) == scheme


@pytest.mark.parametrize("scheme", ["BIO", "BIOES", "BMES", "BILOU"])
def test_a_prefix_says_whether_its_token_continues_an_entity(scheme):
    labels = spans_to_labels([(0, 3, "X"), (3, 4, "X"), (5, 7, "Y")], 7, scheme)
    continues = [False, True, True, False, False, False, True]
    assert [continues_entity(label, scheme) for label in labels] == continues
    assert [in_one_entity(*pair, scheme) for pair in pairwise(["O", *labels])] == continues
    assert [entity_type(label, scheme) for label in labels] == [*"XXXX", None, *"YY"]


def test_an_illegal_pair_or_a_pair_of_plain_labels_is_not_one_entity():
    assert not any(in_one_entity(before, "I-X", "BIOES") for before in ("O", "B-Y", "E-X", "S-X"))
    assert not in_one_entity("IN", "IN", "plain") and not continues_entity("IN", "plain")
    assert entity_type("O", "plain") == "O"
