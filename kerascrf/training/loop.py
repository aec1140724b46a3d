"""Epochs of training, each scored on the dev sentences, of which the best is kept."""

import logging
import time
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TextIO

import keras
import numpy as np
import tensorflow as tf
from tqdm import tqdm

from kerascrf.data import Corpus, packing
from kerascrf.data.tagset import Tagset
from kerascrf.evaluation.scores import Scores, score
from kerascrf.model.lexicon import Lexicon
from kerascrf.model.network import Network
from kerascrf.model.storage import save_model
from kerascrf.run_folder import RunFolder
from kerascrf.settings import Settings
from kerascrf.training.average import Average
from kerascrf.training.batches import Batcher
from kerascrf.training.board import Board
from kerascrf.training.calibration import calibrate
from kerascrf.training.noise import Noise
from kerascrf.training.schedule import Schedule
from kerascrf.training.steps import Steps
from kerascrf.training.strategy import make_strategy

log = logging.getLogger(__name__)
CHECKPOINT_SECONDS = 30  # a better epoch goes to disk no more often than this
AVERAGINGS = 4  # in an epoch, at most; each copies the whole embedding table


class Diverged(Exception):
    """The loss or its gradient is no longer finite."""


@dataclass
class Best:
    epoch: int
    scores: Scores
    found: list[list[str]]
    weights: list[np.ndarray]


class Trainer:
    def __init__(
        self, settings: Settings, train: Corpus, dev: Corpus, tagset: Tagset, metadata: dict[str, Any]
    ) -> None:
        strategy = make_strategy(settings.strategy)
        packed = not tf.config.list_logical_devices("GPU")  # cuDNN takes one sentence a row
        shards = max(2 if packed else 1, strategy.num_replicas_in_sync)
        assert settings.features and settings.batch_size and settings.epochs, "the settings must be resolved"
        self.settings, self.dev, self.tagset = settings, dev, tagset
        self.tags = np.pad(tagset.encode([sentence.labels for sentence in train.sentences]), (1, 0))
        self.schedule = Schedule(settings.learning_rate, settings.epochs, settings.patience or 0)
        self.epoch, self.step, self.seconds, self.tokens_per_s = 0, 0, 0.0, 0.0
        self.best: Best | None = None

        keras.utils.set_random_seed(settings.seed)
        with strategy.scope():
            sentences = [sentence.tokens for sentence in train.sentences]
            lexicon = Lexicon(sentences, settings.features, settings.max_chars, settings.max_vocabulary)
            self.network = Network(settings, lexicon, tagset, metadata)
            self.steps = Steps(settings, self.network, shards, packed)
        self.average = Average(self.network.model.trainable_weights)
        self.noise = Noise(settings, lexicon, tagset, self.tags[1:])
        spelt = bool(settings.char_filters)
        self.batcher = Batcher(packing.plan(lexicon.training_text.lengths, settings.batch_size, packed), shards, spelt)

        self.dev_text = lexicon.describe([sentence.tokens for sentence in dev.sentences])
        batcher = Batcher(packing.plan_decoding(self.dev_text.lengths, packed), shards, spelt)
        groups = batcher.group(self.dev_text, np.random.default_rng(0))
        self.dev_chunks = list(batcher.chunks(self.dev_text, groups, features=lexicon.rows(self.dev_text)))

    def fit(self, folder: RunFolder, terminal: TextIO) -> None:
        """Train, and leave the best epoch in the network and in the folder, even if a later one diverges."""
        began = saved = time.perf_counter()
        with Board(folder.logs, self.settings) as board:
            try:
                while self.epoch < self.schedule.last:
                    epoch = self.epoch = self.epoch + 1
                    loss = self._train_epoch(epoch, board, terminal)
                    with self.average.in_place():
                        board.epoch(self.step, self._judge(epoch, loss))
                        assert self.best
                        if self.best.epoch == epoch and time.perf_counter() - saved > CHECKPOINT_SECONDS:
                            self._keep(folder, board)
                            saved = time.perf_counter()
                    self.schedule.note(epoch, self.best.epoch)
            finally:
                self.seconds = time.perf_counter() - began
                if self.best:
                    self.average.load(self.best.weights)
                    calibrate(self.network.model, self.dev.sentences)
                    self._keep(folder, board)
                    board.best(self.best.scores)
                    folder.checkpoint.replace(folder.keras)

    def tag_dev(self) -> list[list[str]]:
        states = np.zeros(len(self.dev_text.forms), np.int32)
        for chunk in self.dev_chunks:
            states[chunk.arrays["slots"]] = self.steps.decode(chunk)
        labels = np.array(self.tagset.state_labels, object)[states[1:]].tolist()
        return [labels[start:end] for start, end in pairwise([0, *self.dev_text.lengths.cumsum().tolist()])]

    def _train_epoch(self, epoch: int, board: Board, terminal: TextIO) -> float:
        """Gives the mean loss of a token."""
        began, rng = time.perf_counter(), np.random.default_rng([self.settings.seed, epoch])
        text, features = self.noise.vary(rng)
        seeds = rng.integers(2**32, size=len(features), dtype=np.uint32)
        groups = self.batcher.group(text, rng)
        first, count, total, tokens = self.step, sum(map(len, groups)), 0.0, len(features) - 1
        name = f"epoch {epoch}/{self.schedule.last}"
        with tqdm(
            desc=name, total=tokens, unit=" tokens", unit_scale=True, leave=False, file=terminal, disable=None
        ) as bar:
            for chunk in self.batcher.chunks(text, groups, features=features, tags=self.tags, seeds=seeds):
                places = self.step - first + np.arange(len(chunk.arrays["slots"]))
                rates = self.schedule.rates(epoch - 1 + places / count)
                losses, norms = self.steps.train(chunk, rates, self.step)
                if not (finite := np.isfinite(losses) & np.isfinite(norms)).all():
                    raise Diverged(
                        f"The loss or its gradient stopped being finite at step {self.step + finite.argmin() + 1}, in "
                        f"epoch {epoch}. The usual cause is too high a learning_rate ({self.settings.learning_rate:g})."
                    )
                self.step, total = self.step + len(rates), total + float(losses.sum())
                board.steps(self.step, losses.sum(), chunk.tokens, norms, rates[-1])
                bar.update(chunk.tokens)
                if self.step - self.average.step >= count / AVERAGINGS or self.step == first + count:
                    self.average.update(self.step)
        speed = tokens / (time.perf_counter() - began)
        self.tokens_per_s = max(self.tokens_per_s, speed)
        board.speed(self.step, speed)
        return total / tokens

    def _judge(self, epoch: int, loss: float) -> Scores:
        found = self.tag_dev()
        scores = score([sentence.labels for sentence in self.dev.sentences], found, self.tagset.scheme)
        # Of equal epochs the later is kept: it has seen more, and a dev set without entities ties them all.
        better = not self.best or scores.f1 >= self.best.scores.f1
        if better:
            self.best = Best(epoch, scores, found, self.average.values)
        measure = "accuracy" if self.tagset.scheme == "plain" else "F1"
        log.info(
            "epoch %d/%d  loss %.4f  dev %s %.2f%s",
            *(epoch, self.schedule.last, loss, measure, 100 * scores.f1, "  best" * better),
        )
        return scores

    def _keep(self, folder: RunFolder, board: Board) -> None:
        """Save the network, which holds the best weights, and show its transitions and mistakes."""
        assert self.best
        save_model(self.network.model, folder.checkpoint)
        board.mistakes(self.step, self.dev, self.best.found)
        if self.settings.head == "crf":
            board.transitions(self.step, self.network.decoder.transitions.numpy(), self.tagset)
