import numpy as np
import pytest

from kerascrf.data.tagset import Tagset
from kerascrf.inference.pins import Pinner
from kerascrf.text.documents import Matches

ENTITY_STATES = ("O", "B-PER", "I-PER", "E-PER", "S-PER", "S-DAY")


def pinned_and_labelled(scheme, states, spans, decoded):
    """The state that each token is pinned to, or -, and its label once the model has given `decoded`."""
    labels = Tagset(scheme, states).labels
    firsts, afters, types = zip(*spans, strict=True)
    matches = Matches(np.array(firsts), np.array(afters), np.array(types, object))
    pinner = Pinner({"scheme": scheme, "states": states, "labels": labels}, types)
    matched = pinner.matched_tokens(matches)
    tags, _ = pinner.label(matched, np.array([labels.index(label) for label in decoded.split()]))
    pins = [("-", *states)[pin] for pin in pinner.pins(matched, len(tags))]
    return " ".join(pins), " ".join(pinner.labels.names[tags])


@pytest.mark.parametrize(
    ("span", "pins", "labels"),
    [
        ((0, 3, "PER"), "B-PER I-PER E-PER -", "B-PER I-PER I-PER O"),
        ((1, 2, "DAY"), "- S-DAY - -", "O B-DAY O O"),
        ((1, 3, "DAY"), "- O O -", "O B-DAY I-DAY O"),
        ((2, 4, "DRUG"), "- - O O", "O O B-DRUG I-DRUG"),
        ((0, 2, "O"), "O O - -", "O O O O"),
        ((0, 1, "per"), "S-PER - - -", "B-PER O O O"),
        ((0, 1, "B-PER"), "S-PER - - -", "B-PER O O O"),
    ],
)
def test_a_match_is_pinned_to_its_states_or_else_as_o(span, pins, labels):
    assert pinned_and_labelled("BIO", ENTITY_STATES, [span], "O O O O") == (pins, labels)


@pytest.mark.parametrize(
    ("scheme", "decoded", "labels"),
    [
        ("BIO", "B-PER I-PER I-PER I-PER I-PER", "B-PER B-X B-X B-PER I-PER"),
        ("BILOU", "B-PER I-PER I-PER I-PER L-PER", "U-PER U-X U-X B-PER L-PER"),
    ],
)
def test_where_the_decoder_gave_up_a_pin_its_entity_ends_at_the_match(scheme, decoded, labels):
    assert pinned_and_labelled(scheme, ENTITY_STATES, [(1, 2, "X"), (2, 3, "X")], decoded)[1] == labels


def test_a_segmenter_pins_words_and_leaves_what_is_no_word_to_the_model():
    spans = [(0, 3, ""), (3, 5, "O")]
    assert pinned_and_labelled("BMES", ("B", "I", "E", "S"), spans, "B M E B E") == ("B I E - -", "B M E B E")


def test_a_plain_label_goes_to_each_token_and_one_that_the_model_lacks_is_not_pinned():
    spans = [(0, 2, "NOUN"), (2, 3, "SYM"), (3, 4, "O")]
    found = pinned_and_labelled("plain", ("NOUN", "VERB"), spans, "NOUN NOUN NOUN VERB")
    assert found == ("NOUN NOUN - -", "NOUN NOUN SYM VERB")
