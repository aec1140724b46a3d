import pytest

from kerascrf.data import read
from kerascrf.teacher import augment


def test_copies_are_new_sentences_of_training_words(corpus):
    original = [sentence.tokens for sentence in corpus.sentences]
    copies = augment(corpus, 0, 2)
    assert len(copies) == 2 * len(original)
    assert {x for tokens in copies for x in tokens} <= {x for tokens in original for x in tokens}
    assert sum(a != b for a, b in zip(copies, original * 2, strict=True)) > len(original)


def test_a_seed_gives_the_same_first_copy_however_many_follow(corpus):
    one = augment(corpus, 1, 1)
    assert augment(corpus, 1, 3)[: len(one)] == one != augment(corpus, 2, 1)


def test_an_entity_mostly_gives_way_to_one_of_its_type():
    pairs = [([f"{kind}{n}", "left"], [f"B-{kind}", "O"]) for kind in ("PER", "LOC") for n in range(200)]
    names = [tokens[0] for tokens in augment(read(pairs), 0)[:200]]
    assert 80 < sum(name != f"PER{n}" for n, name in enumerate(names)) < 160
    assert 0 < sum(name.startswith("LOC") for name in names) < 20


@pytest.mark.parametrize(
    "labels", [["DET", "NOUN", "VERB"], ["B", "E", "S"], ["B-PER", "?", "?"], ["B-PER", "I-PER", "B-LOC"]]
)
def test_a_corpus_with_no_label_o_is_altered_too(labels):
    pairs = [([f"a{n}", f"b{n}", f"c{n}"], labels) for n in range(50)]
    copies = augment(read(pairs), 0)
    assert all(copies) and copies != [tokens for tokens, _ in pairs]
