import itertools

import pytest

from kerascrf.data.constraints import allowed_transitions, read_labels
from kerascrf.data.schemes import PREFIXES, convert_scheme


def labels_of(scheme, kinds):
    prefixes = sorted(set(PREFIXES["BIO" if scheme == "IOB1" else scheme]))
    return ["O", *(prefix + kind for kind in kinds for prefix in prefixes)]


@pytest.mark.parametrize("kinds", [["-PER", "-LOC"], [""]])
@pytest.mark.parametrize("scheme", PREFIXES)
def test_the_legal_paths_are_those_that_need_no_repair(scheme, kinds):
    labels = labels_of(scheme, kinds)
    pairs, first, last = allowed_transitions(labels, scheme)
    for length in (1, 2, 3):
        for path in itertools.product(range(len(labels)), repeat=length):
            names = [labels[tag] for tag in path]
            allowed = first[path[0]] and last[path[-1]] and all(pairs[step] for step in itertools.pairwise(path))
            assert allowed == (convert_scheme(names, scheme) == names), names


@pytest.mark.parametrize(
    ("labels", "scheme"),
    [
        *((labels_of(scheme, ["-PER"]), scheme) for scheme in ("IO", "BIO", "BIOES", "BMES", "BILOU")),
        (list("BMES"), "BMES"),
        (["O", "PER-B", "PER-I"], "BIO"),
        (["<pad>", "O", "B-PER", "I-PER"], "BIO"),
        (["[PAD]", "[CLS]", "[SEP]", "O", "B-PER", "I-PER"], "BIO"),
        ([*"BMES", "<pad>"], "BMES"),
        (["B", "I", "O", "<pad>"], "BIO"),
        (["O", "S-PER", "S-LOC"], "BIOES"),
        (["NOUN", "VERB", "O"], "plain"),
        (["S", "M", "L"], "plain"),
        (["E", "I"], "plain"),
        (list("ACGT"), "plain"),
        (list("HBEGITS"), "plain"),
    ],
)
def test_the_scheme_is_recognised_from_the_names(labels, scheme):
    assert read_labels(labels)[0] == scheme


def test_further_pairs_can_be_forbidden():
    pairs, first, last = allowed_transitions(["DET", "NOUN"], forbid=[("DET", "DET")])
    assert (pairs.tolist(), first.all(), last.all()) == ([[False, True], [True, True]], True, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((["O", "O"],), "labels: expected distinct names"),
        ((["O", "B-X", "I-X", "S-Y"],), "are of no scheme"),
        ((["O", "B-X"], "BOI"), "scheme: expected one of"),
        ((["O", "S-X"], "BIO"), "labels: expected labels of the scheme BIO"),
        ((["O", "B-X"], None, [("O", "B-Y")]), "forbid: expected pairs"),
        ((["O", "B-X"], None, ("O", "B-X")), "forbid: expected pairs"),
    ],
)
def test_a_mistake_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        allowed_transitions(*arguments)
