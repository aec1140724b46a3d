import io
import subprocess
import sys

import numpy as np
import tensorflow as tf

from kerascrf.data import read
from kerascrf.data.codepoints import pad
from kerascrf.data.tagset import learn_tagset
from kerascrf.defaults import resolve
from kerascrf.job import DEMO
from kerascrf.run_folder import RunFolder
from kerascrf.settings import Settings
from kerascrf.training.loop import Trainer

CORPUS = read(DEMO / "dev.txt")


def make_trainer(**given):
    settings = resolve(Settings(units=8, feature_dim=8, char_filters=8, **given), CORPUS)
    return Trainer(settings, CORPUS, CORPUS, learn_tagset(CORPUS), {})


def test_packed_steps_compute_what_the_saved_model_computes():
    trainer = make_trainer(dropout=0, layers=2)
    model, decoder = trainer.network.model, trainer.network.decoder
    rng = np.random.default_rng(0)
    for weight in model.trainable_weights:
        weight.assign(rng.normal(scale=0.5, size=weight.shape))
    inputs = pad([sentence.tokens for sentence in CORPUS.sentences], trainer.settings.max_chars)
    mask = np.arange(inputs["tokens"].shape[1]) < inputs["lengths"][:, None]
    tags = np.zeros(mask.shape, np.int32)
    tags[mask] = trainer.tags[1:]
    hidden = tf.keras.Model(model.input, trainer.network.recurrent[-1].output)(inputs)
    expected = np.sum(decoder.loss(decoder.emissions(hidden, mask), tags, mask))

    text = trainer.noise.text
    columns = {"features": trainer.noise.lexicon.rows(text), "tags": trainer.tags}
    chunks = trainer.batcher.chunks(text, trainer.batcher.group(text, rng), **columns)
    losses = [trainer.steps.train(chunk, np.zeros(len(chunk.arrays["slots"])), 0)[0].sum() for chunk in chunks]
    np.testing.assert_allclose(sum(losses), expected, rtol=1e-5)
    labels = np.array(trainer.tagset.labels)[np.asarray(model(inputs)["tags"])]
    assert trainer.tag_dev() == [row[real].tolist() for row, real in zip(labels, mask, strict=True)]


def test_two_mirrored_replicas_reach_the_weights_of_one(tmp_path):
    subprocess.run([sys.executable, __file__, tmp_path / "two"], check=True)
    one = make_trainer(epochs=2)
    one.fit(RunFolder.create(tmp_path / "one"), io.StringIO())
    two = np.load(tmp_path / "two" / "weights.npz")
    assert two["replicas"] == 2
    for index, weight in enumerate(one.network.model.trainable_weights):
        np.testing.assert_allclose(two[f"arr_{index}"], weight, atol=1e-4)


if __name__ == "__main__":  # a fresh process, in which the CPU can still be split into two devices
    from pathlib import Path

    trainer = make_trainer(epochs=2, strategy="mirrored")
    trainer.fit(RunFolder.create(Path(sys.argv[1])), io.StringIO())
    copies = [weight.value.values[1] for weight in trainer.network.model.trainable_weights]
    np.savez(Path(sys.argv[1], "weights.npz"), *copies, replicas=trainer.steps.strategy.num_replicas_in_sync)
