from collections import Counter

import numpy as np
import pytest

from kerascrf.data import read
from kerascrf.data.tagset import learn_tagset
from kerascrf.model.lexicon import FeaturizedText
from kerascrf.settings import Settings
from kerascrf.text.encoded_corpus import EncodedCorpus, Examples
from kerascrf.text.packing import cut
from kerascrf.training.augmentation import ADDED, Augmentation

PAIRS = [
    (["Fly", "to", "New", "York"], ["O", "O", "B-LOC", "I-LOC"]),
    (["Ada", "left", "."], ["B-PER", "O", "O"]),
] * 500


def augmenting(case=0, punctuation=0):
    corpus = read(PAIRS)
    tagset, numbered = learn_tagset(corpus), EncodedCorpus.of([sentence.tokens for sentence in corpus.sentences])
    tags = np.pad(tagset.encode(sentence.labels for sentence in corpus.sentences), (1, 0))
    settings = Settings(case_augmentation=case, punctuation_augmentation=punctuation)
    text = FeaturizedText(numbered.lengths, numbered.forms, np.zeros(0), np.zeros(0))
    return Augmentation(settings, Examples(numbered, tags), tagset), text


def lines(augmentation, text):
    words = [augmentation.text.spellings[form] for form in text.forms[1:]]
    return Counter(map(" ".join, cut(words, np.pad(text.lengths.cumsum(), (1, 0)))))


def test_whole_sentences_are_recased_at_the_rate():
    augmentation, text = augmenting(case=0.25)
    found = lines(augmentation, augmentation.recase(text, np.random.default_rng(0)))
    assert {line for line in found if "." in line} == {"Ada left .", "ada left .", "ADA LEFT .", "Ada Left ."}
    assert found["Ada left ."] + found["Fly to New York"] == pytest.approx(750, abs=40)


def test_marks_come_and_go_outside_entities_and_every_epoch_has_as_many_tokens():
    augmentation, text = augmenting(punctuation=0.2)
    epochs = [augmentation.draw_punctuation(np.random.default_rng(seed)) for seed in range(3)]
    changed = [epoch.apply(text, np.arange(len(text.forms))) for epoch in epochs]
    assert len({len(numbers) for _, numbers in changed}) == 1
    (first, numbers), (second, _), _ = changed
    found = lines(augmentation, first)
    assert found != lines(augmentation, second)
    assert {"Fly to New York ?", "Fly to , New York", "Ada left", "Ada left ?"} <= found.keys()
    assert not any("New ," in line for line in found)
    assert (first.forms[numbers != ADDED] == text.forms[numbers[numbers != ADDED]]).all()


def test_without_augmentation_the_text_stays_as_it_is():
    augmentation, text = augmenting()
    rng = np.random.default_rng(0)
    changed, _ = augmentation.draw_punctuation(rng).apply(augmentation.recase(text, rng), np.arange(len(text.forms)))
    assert lines(augmentation, changed) == {"Fly to New York": 500, "Ada left .": 500}
