"""The training loop: it runs the epochs, scores each on the dev sentences, and keeps the best."""

import logging
import random
import threading
import time
from pathlib import Path
from typing import TextIO

import numpy as np
from tqdm import tqdm

from kerascrf._system.run_folder import RunFolder
from kerascrf.evaluation.scores import Scores
from kerascrf.model.lexicon import Lexicon
from kerascrf.model.network import build_model
from kerascrf.model.storage import load_model
from kerascrf.text.encoded_corpus import EncodedCorpus
from kerascrf.training.augmentation import Augmentation
from kerascrf.training.batches import Chunk
from kerascrf.training.calibration import DevResult, tune_outside_bias
from kerascrf.training.feed import Feed
from kerascrf.training.plan import Plan
from kerascrf.training.records import Recorder
from kerascrf.training.replicas import Replicas
from kerascrf.training.schedule import Schedule
from kerascrf.training.state import TrainingState
from kerascrf.training.steps import Steps

log = logging.getLogger(__name__)
AVERAGE_UPDATES_PER_EPOCH = 4  # at most; each copies the whole embedding table


class Diverged(Exception):
    """The loss or its gradient is no longer finite."""


class Trainer:
    """Builds the model of a plan, and trains it. Every worker has one, and all take the same steps and decisions.

    Args:
        plan: the resolved settings and the data.
        replicas: the devices and workers that share each step.
    """

    def __init__(self, plan: Plan, replicas: Replicas) -> None:
        self.plan, self.replicas = plan, replicas
        settings = plan.settings
        assert settings.epochs and settings.learning_rate, "the settings must be resolved"
        earlier = load_model(RunFolder(Path(settings.init_from)).best) if settings.init_from else None
        augmentation = Augmentation(settings, plan.examples, plan.tagset)
        vector_characters = plan.vectors.characters if plan.vectors else ""
        # Keras' initializers draw their seeds from Python's generator, and nothing else here uses a global one.
        # Seeding TensorFlow too would restart the random operators of the program that hosts the run.
        random.seed(settings.seed)
        lexicon = Lexicon(augmentation.text, settings, vector_characters, earlier, augmentation.expected_counts)
        with replicas.strategy.scope():
            self.model = build_model(settings, lexicon, plan.tagset, plan.metadata, plan.vectors, earlier)
            self.steps = Steps(settings, self.model, plan.examples, replicas)
        schedule = Schedule(settings.learning_rate, settings.epochs, settings.patience or 0)
        self.state = TrainingState(self.model, self.steps.adam, schedule, replicas.packed)
        self.feed = Feed(settings, plan.examples, plan.tagset, augmentation, lexicon, self.model.word_vectors, replicas)
        self.dev_text = EncodedCorpus.of(plan.reference.sentences)
        self.dev_chunks = self.feed.for_decoding(self.dev_text)

    def fit(self, recorder: Recorder, terminal: TextIO, stop: threading.Event) -> None:
        """Train to the last epoch, or until stopped.

        Args:
            recorder: is told of every chunk of steps and every epoch.
            terminal: shows the progress bar.
            stop: ends training after the current chunk. Setting any worker's sets them all.

        Raises:
            Diverged: the loss or its gradient is no longer finite.
        """
        state, progress = self.state, self.state.progress
        while progress.epochs < state.schedule.last:
            if not self._train_epoch(recorder, terminal, stop):
                return
            result = self._score_average()
            self._keep_if_best(result.scores)
            progress.epochs += 1
            progress.tokens, progress.loss = 0, 0.0
            state.schedule.end_epoch(progress.epochs, progress.best_epoch)
            recorder.on_epoch(result)

    def tag_dev(self) -> list[list[str]]:
        """Predict the labels of the dev sentences with the weights as they stand. Every worker must call it."""
        states = np.zeros(len(self.dev_text.forms), np.int32)
        for chunk in self.dev_chunks:
            states[chunk.arrays["slots"]] = self.steps.decode(chunk)
        all_states = self.replicas.sum(states[1:])  # each worker has decoded its own shards
        return self.plan.tagset.decode(all_states, self.dev_text.lengths.tolist())

    def _train_epoch(self, recorder: Recorder, terminal: TextIO, stop: threading.Event) -> bool:
        """Train on what is left of the current epoch, and tell whether it came to its end."""
        progress = self.state.progress
        epoch, resumed_at, began = progress.epochs + 1, progress.tokens, time.perf_counter()
        title = f"epoch {epoch}/{self.state.schedule.last}"
        style = {"unit": " tokens", "unit_scale": True, "leave": False, "disable": None}
        with tqdm(desc=title, total=self.feed.tokens, initial=resumed_at, file=terminal, **style) as bar:
            for chunk in self.feed.epoch(epoch, resumed_at):
                self._train_chunk(chunk, recorder)
                bar.update(int(chunk.tokens.sum()))
                if self.replicas.any(stop.is_set()):
                    stop.set()
                    return False
        if progress.tokens > resumed_at:
            recorder.on_speed((progress.tokens - resumed_at) / (time.perf_counter() - began))
        return True

    def _train_chunk(self, chunk: Chunk, recorder: Recorder) -> None:
        state, progress, epoch_tokens = self.state, self.state.progress, self.feed.tokens
        tokens_before_step = progress.tokens + chunk.tokens.cumsum() - chunk.tokens
        rates = state.schedule.rates(progress.epochs + tokens_before_step / epoch_tokens)
        losses, norms = self.steps.train(chunk, rates, progress.step)
        is_finite = np.isfinite(losses) & np.isfinite(norms)
        if not is_finite.all():
            raise Diverged(
                f"The loss or its gradient stopped being finite at step {progress.step + is_finite.argmin() + 1}, "
                f"in epoch {progress.epochs + 1}. The usual cause is too high a learning_rate "
                f"({self.plan.settings.learning_rate:g})."
            )
        tokens = int(chunk.tokens.sum())
        updates_done = AVERAGE_UPDATES_PER_EPOCH * progress.tokens // epoch_tokens
        progress.step += len(rates)
        progress.tokens += tokens
        progress.loss += float(losses.sum())
        updates_due = AVERAGE_UPDATES_PER_EPOCH * progress.tokens // epoch_tokens
        if updates_due > updates_done:
            state.average.update(progress.step)
        recorder.on_steps(losses.sum(), tokens, norms, rates[-1])

    def _score_average(self) -> DevResult:
        """Score the averaged weights on dev. After the last epoch, first tune their bias for recall."""
        average, states = self.state.average, self.plan.tagset.states
        is_last_epoch = self.state.progress.epochs + 1 == self.state.schedule.last
        with average.swapped_in():
            result = self._score_dev()
            if is_last_epoch and "O" in states:
                result = tune_outside_bias(self.model.head.bias, states.index("O"), self._score_dev, result)
                average.values = average.read_weights()
        return result

    def _score_dev(self) -> DevResult:
        predicted = self.plan.reference.align(self.tag_dev())
        return DevResult(self.plan.reference.score(predicted), predicted)

    def _keep_if_best(self, scores: Scores) -> None:
        """Keep the averaged weights if no epoch has scored higher, and log the epoch's line."""
        state, progress = self.state, self.state.progress
        epoch = progress.epochs + 1
        # Of equal epochs the later is kept: it has seen more, and a dev set without entities ties them all.
        is_best = scores.f1 >= progress.best_f1
        if is_best:
            progress.best_epoch, progress.best_f1 = epoch, scores.f1
            state.best = state.average.values
        log.info(
            "epoch %d/%d  loss %.4f  dev %s %.2f%s",
            epoch,
            state.schedule.last,
            progress.loss / self.feed.tokens,
            "accuracy" if self.plan.tagset.scheme == "plain" else "F1",
            100 * scores.f1,
            "  best" if is_best else "",
        )
