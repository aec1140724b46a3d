from dataclasses import replace

import numpy as np

from kerascrf.data.tagset import Tagset
from kerascrf.model.lexicon import Lexicon
from kerascrf.model.network import build_model
from kerascrf.settings import Settings
from kerascrf.text.codepoints import pad
from kerascrf.text.encoded_corpus import EncodedCorpus

SETTINGS = Settings(features=("word", "shape", "left", "right"), feature_dim=4, char_filters=4, units=4)
TAGSET = Tagset("BIO", ("O", "S-PER"))


def test_a_warm_start_takes_the_words_and_shapes_that_only_augmentation_brings_for_unknown():
    earlier = build_model(SETTINGS, Lexicon(EncodedCorpus.of([["ada", "left"]]), SETTINGS), TAGSET, {})
    text = EncodedCorpus.of([["ada", "came"]])
    text = replace(text, spellings=[*text.spellings, "ADA", "?"])
    lexicon = Lexicon(text, SETTINGS, earlier=earlier, augmented_counts=np.array([0, 0, 0, 5, 5]))
    model = build_model(SETTINGS, lexicon, TAGSET, {}, earlier=earlier)

    tokens = ["ADA", "came", "?"]
    rows = lexicon.embedding_rows(lexicon.featurize(EncodedCorpus.of([tokens])))
    assert min(rows[1, 1], rows[3, 0]) >= earlier.embedding.input_dim  # the shape of ADA, and the word ?
    inputs = pad([tokens], SETTINGS.max_chars)
    np.testing.assert_allclose(model.emissions(inputs)[0], earlier.emissions(inputs)[0], atol=1e-6)
