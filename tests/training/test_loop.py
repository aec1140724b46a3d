import re
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf

from kerascrf.model import lexicon
from kerascrf.settings import Settings
from kerascrf.text.codepoints import pad
from kerascrf.training.batches import Batcher
from kerascrf.training.loop import Trainer
from kerascrf.training.preparing import prepare, with_vectors
from kerascrf.training.replicas import Replicas
from kerascrf.training.splits import DEMO

CALM = {"dropout": 0, "word_dropout": 0, "bigram_dropout": 0, "rare_dropout": 0, "swap_entities": 0}
CALM |= {"case_augmentation": 0, "punctuation_augmentation": 0}


def make_trainer(packed=None, train=DEMO / "dev.txt", **given):
    small = {"units": 8, "feature_dim": 8, "char_filters": 8}
    settings = Settings(train=train, dev=train, **small | given)
    replicas = Replicas()
    replicas.packed = replicas.packed if packed is None else packed
    return Trainer(with_vectors(prepare(settings, {}).plan, settings.vectors), replicas)


def losses(trainer):
    """Of one epoch, without learning."""
    chunks = trainer.feed.epoch(1)
    return sum(trainer.steps.train(chunk, np.zeros(len(chunk.tokens)), 0)[0].sum() for chunk in chunks)


def test_swapped_entities_keep_the_small_steps_of_a_small_corpus_in_the_compiled_shape():
    feed = make_trainer(swap_entities=1.0, batch_size=4).feed
    chunks = [chunk for epoch in range(1, 30) for chunk in feed.epoch(epoch)]
    assert all(chunk.usual for chunk in chunks if chunk.arrays["slots"].shape[3] == feed.batcher.layout.width)


@pytest.fixture
def vectors(tmp_path):
    words = ["the", "IN", "to", "的", "在", "今年", "公司", "的公司", "研究人员", "新", "年的"]
    rng = np.random.default_rng(0)
    (tmp_path / "v.txt").write_text("".join(f"{w} {' '.join(map(str, rng.normal(size=5)))}\n" for w in words), "utf-8")
    return tmp_path / "v.txt"


@pytest.mark.parametrize("packed", [True, False])
def test_steps_compute_what_the_saved_model_computes(vectors, tmp_path, packed):
    lines = (DEMO / "dev.txt").read_text("utf-8").splitlines()
    characters = tmp_path / "characters.txt"
    characters.write_text("".join(re.sub(r"^(.)[^\t]*", r"\1", line) + "\n" for line in lines) + "long\tO\n", "utf-8")
    trainer = make_trainer(packed, layers=1 + packed, vectors=vectors, train=characters, **CALM)
    model, decoder, plan = trainer.network.model, trainer.network.decoder, trainer.plan
    rng = np.random.default_rng(0)
    for weight in trainer.network.weights:
        weight.assign(rng.normal(scale=0.5, size=weight.shape))
    trainer.network.vectors.project()
    assert len(trainer.network.vectors.tables) == 2
    inputs = pad([sentence.tokens for sentence in plan.dev.sentences], plan.settings.max_chars)
    mask = np.arange(inputs["tokens"].shape[1]) < inputs["lengths"][:, None]
    tags = np.zeros(mask.shape, np.int32)
    tags[mask] = plan.examples.tags[1:]
    hidden = tf.keras.Model(model.input, trainer.network.recurrent[-1].output)(inputs)
    np.testing.assert_allclose(
        losses(trainer), np.sum(decoder.loss(decoder.emissions(hidden, mask), tags, mask)), rtol=1e-4
    )
    labels = np.array(plan.tagset.labels)[np.asarray(model(inputs)["tags"])]
    assert trainer.tag_dev() == [row[real].tolist() for row, real in zip(labels, mask, strict=True)]


def test_mixed_precision_is_close_and_stays_out_of_the_model():
    trainer = make_trainer(mixed_precision=True, **CALM)
    exact, mixed = losses(make_trainer(**CALM)), losses(trainer)
    assert mixed != exact and mixed == pytest.approx(exact, rel=0.01)
    assert "bfloat16" not in trainer.network.model.to_json()


def test_an_epoch_in_blocks_has_each_token_once_and_goes_on_from_any_chunk(monkeypatch):
    monkeypatch.setattr(lexicon, "BLOCK_TOKENS", 300)
    feed = make_trainer(batch_size=4, **CALM).feed
    chunks = list(feed.epoch(1))
    seen = np.concatenate([chunk.arrays["features"][chunk.arrays["slots"] > 0] for chunk in chunks])
    assert len(chunks) > 3 and sorted(seen.tolist()) == sorted(feed.lexicon.rows(feed.text)[1:].tolist())
    for skipped in range(len(chunks) + 1):
        rest = feed.epoch(1, sum(chunk.tokens.sum() for chunk in chunks[:skipped]))
        np.testing.assert_equal([chunk.arrays for chunk in rest], [chunk.arrays for chunk in chunks[skipped:]])


def test_workers_get_about_equal_numbers_of_tokens():
    feed = make_trainer(batch_size=30).feed
    shares = []
    for rank in range(3):
        replicas = SimpleNamespace(shards=6, own=[rank, rank + 3])
        batcher = Batcher(feed.batcher.layout, replicas, True, feed.text)
        groups = batcher.group(feed.text, np.random.default_rng(0))
        shares.append(sum(np.count_nonzero(batcher.chunk(feed.text, x, {}).arrays["slots"]) for x in groups))
    assert sum(shares) == feed.tokens and max(shares) < 1.3 * min(shares)
