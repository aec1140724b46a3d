import keras
import numpy as np
import pytest

from kerascrf.evaluation.scores import score
from kerascrf.layers import EntityF1
from kerascrf.layers.masking import attach_mask


@pytest.mark.parametrize(
    ("scheme", "labels"),
    [
        ("BIO", ["O", "B-X", "I-X", "B-Y", "I-Y"]),
        ("BIOES", ["B-X", "I-X", "E-X", "S-X", "O", "B-Y", "E-Y"]),
        ("BMES", ["B", "M", "E", "S"]),
        ("plain", ["NOUN", "VERB", "DET"]),
    ],
)
def test_f1_adds_up_over_batches_as_the_scorer_counts(scheme, labels):
    random, metric, sentences = np.random.default_rng(0), EntityF1(labels), ([], [])
    for _ in range(3):
        gold, noise = random.integers(len(labels), size=(2, 16, 12))
        found, mask = np.where(random.random(gold.shape) < 0.2, noise, gold), random.random(gold.shape) < 0.8
        weights, one_hot = random.integers(3, size=16), keras.ops.one_hot(found, len(labels))
        one_hot = attach_mask(one_hot, keras.ops.convert_to_tensor(mask))
        metric.update_state(gold, one_hot, weights)
        for side, tags in zip(sentences, (gold, found), strict=True):
            side += [[labels[tag] for tag in tags[row, mask[row]]] for row in np.repeat(range(16), weights)]
    assert float(metric.result()) == pytest.approx(score(*sentences, scheme).f1)
    metric.reset_state()
    assert float(metric.result()) == 0


def test_negative_gold_tags_are_skipped():
    assert float(EntityF1(["O", "B", "I"])(np.array([[1, -100, 2, -100]]), np.array([[1, 0, 2, 1]]))) == 1


def test_scores_for_other_labels_are_refused():
    with pytest.raises(ValueError, match=r"\[batch, tokens, 3\], but got shapes \(1, 2\) and \(1, 2, 4\)"):
        EntityF1(["O", "B", "I"])(np.zeros((1, 2)), np.zeros((1, 2, 4)))


@pytest.mark.parametrize("labels", [[], "BIO", [0, 1], {"O", "B"}, frozenset("OB"), {"B-X": 1, "O": 0}])
def test_labels_are_ordered_names(labels):
    with pytest.raises(ValueError, match="labels: expected a list of names by id"):
        EntityF1(labels)
