import re
from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf

from kerascrf.layers import CRF, recurrent
from kerascrf.model import lexicon
from kerascrf.model.network import describe_model
from kerascrf.model.storage import load_model, save_model
from kerascrf.settings import Settings
from kerascrf.text.codepoints import pad
from kerascrf.text.encoded_corpus import TeacherTargets
from kerascrf.text.packing import StepShape
from kerascrf.training import feed as feed_module
from kerascrf.training.batches import Batcher
from kerascrf.training.loop import Trainer
from kerascrf.training.preparing import prepare, with_vectors
from kerascrf.training.replicas import Replicas
from kerascrf.training.splits import DEMO
from kerascrf.training.state import trained_weights

CALM = {"dropout": 0, "word_dropout": 0, "bigram_dropout": 0, "rare_dropout": 0, "swap_entities": 0}
CALM |= {"case_augmentation": 0, "punctuation_augmentation": 0}


def make_trainer(on_gpu=False, cores=2, train=DEMO / "dev.txt", **given):
    small = {"epochs": 1, "units": 8, "feature_dim": 8, "char_filters": 8}
    settings = Settings(train=train, **{"dev": train} | small | given)
    replicas = Replicas()
    replicas.on_gpu, replicas.cores = on_gpu, cores
    return Trainer(with_vectors(prepare(settings, {}).plan, settings.vectors), replicas)


@pytest.fixture
def always_compiling(monkeypatch):
    monkeypatch.setattr(feed_module, "MIN_COMPILED_TIME_STEPS", 0)
    monkeypatch.setattr(feed_module, "MIN_COMPILED_DECODED_TOKENS", 0)


def losses(trainer):
    """Of one epoch, without learning."""
    chunks = trainer.feed.epoch(1)
    return sum(trainer.steps.train(chunk, np.zeros(len(chunk.tokens)), 0)[0].sum() for chunk in chunks)


def test_swapped_entities_keep_the_small_steps_of_a_small_corpus_in_the_compiled_shape(always_compiling):
    feed = make_trainer(swap_entities=1.0, batch_size=4).feed
    chunks = [chunk for epoch in range(1, 30) for chunk in feed.epoch(epoch)]
    assert all(chunk.compiled for chunk in chunks if chunk.arrays["slots"].shape[3] == feed.batcher.layout.width)


@pytest.fixture
def vectors(tmp_path):
    words = ["the", "IN", "to", "的", "在", "今年", "公司", "的公司", "研究人员", "新", "年的"]
    rng = np.random.default_rng(0)
    (tmp_path / "v.txt").write_text("".join(f"{w} {' '.join(map(str, rng.normal(size=5)))}\n" for w in words), "utf-8")
    return tmp_path / "v.txt"


@pytest.mark.parametrize("compiled", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_steps_compute_what_the_saved_model_computes(vectors, tmp_path, compiled, request):
    if compiled:
        request.getfixturevalue("always_compiling")
    lines = (DEMO / "dev.txt").read_text("utf-8").splitlines()
    characters = tmp_path / "characters.txt"
    characters.write_text("".join(re.sub(r"^(.)[^\t]*", r"\1", line) + "\n" for line in lines) + "long\tO\n", "utf-8")
    trainer = make_trainer(layers=1 + compiled, vectors=vectors, train=characters, **CALM)
    plan, rng = trainer.plan, np.random.default_rng(0)
    for weight in trainer.model.trainable_weights:
        weight.assign(rng.normal(scale=0.5, size=weight.shape))
    save_model(trainer.model, tmp_path / "model.keras")
    model = load_model(tmp_path / "model.keras")
    assert len(model.word_vectors.tables) == len(trainer.model.word_vectors.trainable_weights) == 2
    inputs = pad([sentence.tokens for sentence in plan.dev.corpus.sentences], plan.settings.max_chars)
    mask = np.arange(inputs["tokens"].shape[1]) < inputs["lengths"][:, None]
    tags = np.zeros(mask.shape, np.int32)
    tags[mask] = plan.examples.tags[1:]
    emissions, _ = model.emissions(inputs)
    np.testing.assert_allclose(trainer.model.emissions(inputs)[0], emissions, atol=1e-4)
    np.testing.assert_allclose(losses(trainer), np.sum(CRF.loss(model.head, emissions, tags, mask)), rtol=1e-4)
    labels = np.array(model.labels)[np.asarray(model(inputs)["tags"])]
    dev_labels, dev_loss = trainer.dev.tag()
    assert dev_labels == [row[real].tolist() for row, real in zip(labels, mask, strict=True)]
    np.testing.assert_allclose(dev_loss * mask.sum(), np.sum(CRF.loss(model.head, emissions, tags, mask)), rtol=1e-4)


@pytest.mark.slow
def test_the_dev_loss_leaves_out_labels_that_are_unknown_or_that_the_model_lacks(tmp_path):
    (tmp_path / "dev.txt").write_text("Ada B-PER\nsaw ?\nRex B-DOG\n\nOslo B-LOC\n")
    trainer = make_trainer(dev=tmp_path / "dev.txt")
    uniform_loss = np.log(len(trainer.plan.tagset.states))
    assert trainer.dev.is_labelled.tolist() == [False, True, False, False, True]
    assert 0 < trainer.dev.tag()[1] < 2 * uniform_loss


@pytest.mark.slow
def test_a_teacher_that_is_sure_of_the_labels_doubles_the_loss():
    untaught = make_trainer(**CALM)
    plan, states = untaught.plan, len(untaught.plan.tagset.states)
    emissions = (30 * np.eye(states)[plan.examples.tags]).astype("float16")
    rules = untaught.model.head.chain(np.zeros((1, 1, states)), np.ones((1, 1), bool))
    teacher = TeacherTargets(emissions, *map(np.asarray, (rules.transitions, rules.start, rules.end)))
    taught = Trainer(replace(plan, examples=replace(plan.examples, teacher_targets=teacher)), untaught.replicas)
    assert losses(taught) == pytest.approx(2 * losses(untaught), rel=1e-3)


def test_checkpoints_hold_every_trainable_weight_in_the_stored_order(vectors):
    model = make_trainer(vectors=vectors).model
    weights = trained_weights(model)
    assert sorted(map(id, weights)) == sorted(map(id, model.trainable_weights))
    char_cnn, lstm = ["embeddings", "kernel", "bias"], ["kernel", "recurrent_kernel", "bias"]
    head = ["kernel", "bias", "transitions", "start", "end"]
    assert [weight.name for weight in weights] == ["embeddings", *char_cnn, *lstm, *lstm, *head, "projection_1"]


def test_the_description_names_each_layer_and_adds_up_to_the_models_parameters(vectors):
    trainer = make_trainer(vectors=vectors, layers=2, cell="gru")
    heading, *lines = describe_model(trainer.model, trainer.plan.settings, trainer.replicas.describe()).splitlines()
    total = sum(weight.numpy().size for weight in trainer.model.trainable_weights)
    assert re.fullmatch(f"Network: {total:,} trainable parameters, on the [CG]PU", heading)
    assert [line.split()[0] for line in lines] == ["Embedding", "Character", "Pretrained", "BiGRU:", "BiGRU:", "CRF:"]
    assert sum(int(line.split()[-1].replace(",", "")) for line in lines) == total


def test_the_seed_alone_decides_the_initial_weights_and_tensorflows_generators_are_left_alone():
    def second_draw(between):
        tf.random.set_seed(7)
        tf.random.uniform((), seed=1)
        between()
        return float(tf.random.uniform((), seed=1))

    models = []
    assert second_draw(lambda: models.append(make_trainer(seed=1).model)) == second_draw(lambda: None)
    first, same, other = (model.get_weights() for model in (*models, *(make_trainer(seed=n).model for n in (1, 2))))
    np.testing.assert_equal(first, same)
    assert not all(map(np.array_equal, first, other))


@pytest.mark.slow
def test_mixed_precision_is_close_and_stays_out_model_settings():
    trainer = make_trainer(mixed_precision=True, **CALM)
    exact, mixed = losses(make_trainer(**CALM)), losses(trainer)
    assert mixed != exact and mixed == pytest.approx(exact, rel=0.01)
    assert "bfloat16" not in trainer.model.to_json()


def test_an_epoch_in_blocks_has_each_token_once_and_goes_on_from_any_chunk(monkeypatch):
    monkeypatch.setattr(lexicon, "BLOCK_TOKENS", 300)
    feed = make_trainer(batch_size=4, **CALM).feed
    chunks = list(feed.epoch(1))
    seen = np.concatenate([chunk.arrays["features"][chunk.arrays["slots"] > 0] for chunk in chunks])
    assert len(chunks) > 3 and sorted(seen.tolist()) == sorted(feed.lexicon.embedding_rows(feed.text)[1:].tolist())
    for skipped in range(len(chunks) + 1):
        rest = feed.epoch(1, sum(chunk.tokens.sum() for chunk in chunks[:skipped]))
        np.testing.assert_equal([chunk.arrays for chunk in rest], [chunk.arrays for chunk in chunks[skipped:]])


def test_an_augmented_epoch_has_the_tokens_that_the_feed_counts():
    feed = make_trainer(punctuation_augmentation=0.5).feed
    assert sum(chunk.tokens.sum() for chunk in feed.epoch(1)) == feed.tokens_in(1) != feed.text.lengths.sum()


def test_workers_get_about_equal_numbers_of_tokens():
    feed = make_trainer(batch_size=30).feed
    shares = []
    for rank in range(3):
        replicas = Replicas()
        replicas.count, replicas.rank = 3, rank
        batcher = Batcher(feed.batcher.layout, replicas, True, True, feed.text)
        groups = batcher.group(feed.text, np.random.default_rng(0))
        shares.append(sum(np.count_nonzero(batcher.chunk(feed.text, x, {}).arrays["slots"]) for x in groups))
    assert sum(shares) == feed.text.lengths.sum() and max(shares) < 1.3 * min(shares)


@pytest.mark.parametrize(("epochs", "compiled"), [(3, False), (100, True)])
def test_only_a_run_that_is_long_enough_is_compiled(epochs, compiled):
    assert any(chunk.compiled for chunk in make_trainer(epochs=epochs).feed.epoch(1)) == compiled


@pytest.mark.parametrize(
    ("cores", "rows", "width", "shards"),
    [(1, 8, 60, 1), (2, 8, 60, 2), (6, 8, 60, 4), (8, 8, 60, 8), (64, 8, 60, 8), (8, 16, 8, 2), (16, 128, 30, 16)],
)
def test_a_step_has_a_shard_for_each_core_that_its_rows_can_feed(cores, rows, width, shards):
    replicas = Replicas()
    replicas.cores = cores
    total, own = replicas.share_out(StepShape(rows, width, rows * width))
    assert total == shards and own.tolist() == list(range(shards))


@pytest.mark.slow
def test_weights_and_dev_loss_are_the_same_plain_or_compiled_on_any_cores_and_on_a_gpus_path(
    monkeypatch, request, vectors
):
    def weights_after_an_epoch(**machine):
        trainer = make_trainer(**machine, batch_size=32, vectors=vectors)  # with R-Drop and a language model
        chunks = list(trainer.feed.epoch(1))
        for chunk in chunks:
            trainer.steps.train(chunk, np.full(len(chunk.tokens), 0.01), 0)
        shards = max(chunk.arrays["slots"].shape[1] for chunk in chunks)
        steps_in_a_call = max(len(chunk.tokens) for chunk in chunks if chunk.compiled == trainer.feed.batcher.compiled)
        assert steps_in_a_call > 1
        _, dev_loss = trainer.dev.tag()
        return shards, np.concatenate([*trainer.model.get_weights(), dev_loss], axis=None)

    _, plain = weights_after_an_epoch()
    request.getfixturevalue("always_compiling")
    shards, on_four_cores = weights_after_an_epoch(cores=4)
    assert shards == 4
    np.testing.assert_allclose(on_four_cores, plain, atol=1e-4)
    monkeypatch.setattr(recurrent, "_takes_cudnn", lambda: True)  # Keras' own layers, which call cuDNN on a GPU
    _, as_on_a_gpu = weights_after_an_epoch(on_gpu=True, cores=1)
    np.testing.assert_allclose(as_on_a_gpu, plain, atol=1e-4)
