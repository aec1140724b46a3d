"""The training loop: it runs the epochs, scores each on the dev sentences, and keeps the best or the last."""

import logging
import random
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TextIO

import numpy as np
from tqdm import tqdm

from kerascrf._system.run_folder import RunFolder
from kerascrf.layers.tagger_model import TaggerModel
from kerascrf.model.lexicon import Lexicon
from kerascrf.model.network import build_model
from kerascrf.model.storage import load_model
from kerascrf.settings import Settings
from kerascrf.training.augmentation import Augmentation
from kerascrf.training.batches import Chunk
from kerascrf.training.calibration import DevResult, tune_entity_bonus
from kerascrf.training.dev_scoring import DevScorer
from kerascrf.training.feed import Feed
from kerascrf.training.plan import Plan
from kerascrf.training.records import Recorder
from kerascrf.training.replicas import Replicas
from kerascrf.training.schedule import Schedule
from kerascrf.training.state import TrainingState, copy_rows, trained_weights
from kerascrf.training.steps import Steps

log = logging.getLogger(__name__)
AVERAGE_UPDATES_PER_EPOCH = 4  # at most; each copies the whole embedding table


class Diverged(Exception):
    """The loss or its gradient is no longer finite."""


class Trainer:
    """Builds the model of one stage of a plan, and trains it. Every worker has one, and all take the same decisions.

    A trial has its own model, with its own vocabulary. But its weights are trained inside the final stage's model,
    whose tables are larger, so that the steps are traced and compiled once for the whole run.

    Args:
        plan: the resolved settings and the data.
        replicas: the devices and workers that share each step.
        final: for a trial, the trainer of the final stage, which has not begun.
    """

    def __init__(self, plan: Plan, replicas: Replicas, final: "Trainer | None" = None) -> None:
        self.plan, self.replicas = plan, replicas
        settings = plan.settings
        assert settings.epochs and settings.learning_rate, "the settings must be resolved"
        self.earlier: TaggerModel | None = final.earlier if final else load_earlier_model(settings)
        augmentation = Augmentation(settings, plan.examples, plan.tagset)
        vector_characters = plan.vectors.characters if plan.vectors else ""
        # Keras' initializers draw their seeds from Python's generator, and nothing else here uses a global one.
        # Seeding TensorFlow too would restart the random operators of the program that hosts the run.
        random.seed(settings.seed)
        lexicon = Lexicon(augmentation.text, settings, vector_characters, self.earlier, augmentation.expected_counts)

        with replicas.strategy.scope():
            self.model = self._build_model(lexicon, final)
            if final and final.steps.can_train(self.model):
                self.steps: Steps = final.steps
                copy_rows(trained_weights(self.model), trained_weights(self.steps.model))
            else:
                self.steps = Steps(settings, self.model, plan.examples, replicas, self.earlier)
        schedule = Schedule(settings.learning_rate, settings.epochs, settings.patience or 0)
        self.state = TrainingState(self.steps.weights, self.steps.adam, schedule)

        like = final.feed.batcher if final else None
        word_vectors, stages = self.model.word_vectors, len(plan.stages())
        self.feed: Feed = Feed(
            settings, plan.examples, plan.tagset, augmentation, lexicon, word_vectors, replicas, stages, like
        )
        self.dev = DevScorer(plan.dev.reference, plan.tagset, self.feed, self.steps) if plan.dev else None

    def _build_model(self, lexicon: Lexicon, final: "Trainer | None") -> TaggerModel:
        """Build the untrained model. A trial shares the final model's pretrained vectors, which are large."""
        plan = self.plan
        if not final:
            return build_model(plan.settings, lexicon, plan.tagset, plan.metadata, plan.vectors, self.earlier)
        final.state.rewind()
        model = build_model(plan.settings, lexicon, plan.tagset, plan.metadata, None, self.earlier)
        return TaggerModel.from_layers(replace(model.parts, word_vectors=final.model.word_vectors))

    def trace(self) -> None:
        """Trace the graphs that an epoch starts and ends with, after which training needs little of Python."""
        self.steps.trace(next(self.feed.epoch(1)), training=True)
        if self.dev:
            self.dev.trace()

    @contextmanager
    def best_model(self) -> Iterator[TaggerModel]:
        """Provide the stage's model with the weights of the epoch that is kept."""
        with self.state.average.swapped_in(self.state.best):
            if self.model is not self.steps.model:
                copy_rows(trained_weights(self.steps.model), trained_weights(self.model))
            yield self.model

    def fit(self, recorder: Recorder, terminal: TextIO, stop: threading.Event, name: str = "") -> None:
        """Train to the last epoch, or until stopped.

        Args:
            recorder: is told of every chunk of steps and every epoch.
            terminal: shows the progress bar.
            stop: ends training after the current chunk. Setting any worker's sets them all.
            name: the stage's, for the progress lines.

        Raises:
            Diverged: the loss or its gradient is no longer finite.
        """
        state, progress = self.state, self.state.progress
        while progress.epochs < state.schedule.last:
            title = f"{name}  epoch {progress.epochs + 1}/{state.schedule.last}".strip()
            if not self._train_epoch(recorder, terminal, stop, title):
                return
            result, entity_bonus = self._score_average(self.dev) if self.dev else (None, 0.0)
            is_kept = self._keep_if_best(result, entity_bonus)
            self._log_epoch(title, result, is_kept)
            progress.epochs += 1
            progress.tokens, progress.loss = 0, 0.0
            state.schedule.end_epoch(progress.epochs, progress.best_epoch)
            recorder.on_epoch(result)

    def _train_epoch(self, recorder: Recorder, terminal: TextIO, stop: threading.Event, title: str) -> bool:
        """Train on what is left of the current epoch, and tell whether it came to its end."""
        progress = self.state.progress
        epoch, resumed_at, began = progress.epochs + 1, progress.tokens, time.perf_counter()
        epoch_tokens = self.feed.tokens_in(epoch)
        style = {"unit": " tokens", "unit_scale": True, "leave": False, "disable": None}
        with tqdm(desc=title, total=epoch_tokens, initial=resumed_at, file=terminal, **style) as bar:
            for chunk in self.feed.epoch(epoch, resumed_at):
                self._train_chunk(chunk, epoch_tokens, recorder)
                bar.update(int(chunk.tokens.sum()))
                if self.replicas.any(stop.is_set()):
                    stop.set()
                    return False
        if progress.tokens > resumed_at:
            recorder.on_speed((progress.tokens - resumed_at) / (time.perf_counter() - began))
        return True

    def _train_chunk(self, chunk: Chunk, epoch_tokens: int, recorder: Recorder) -> None:
        state, progress = self.state, self.state.progress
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

    def _score_average(self, dev: DevScorer) -> tuple[DevResult, float]:
        """Score the averaged weights on dev. After the last epoch, first tune their entity bonus for recall.

        Returns:
            The result, and that bonus.
        """
        average, states = self.state.average, self.plan.tagset.states
        is_last_epoch = self.state.progress.epochs + 1 == self.state.schedule.last
        with average.swapped_in():
            result = dev.score()
            # A bonus that suits a warm start's new sentences would not suit the earlier types.
            if not is_last_epoch or "O" not in states or (self.earlier and self.plan.settings.rehearse):
                return result, 0.0
            result, entity_bonus = tune_entity_bonus(self.steps.model.head.bias, states, dev.score, result)
            average.values = average.read_weights()
            return result, entity_bonus

    def _keep_if_best(self, result: DevResult | None, entity_bonus: float) -> bool:
        """Keep the averaged weights, unless the best epoch is wanted and another has scored higher."""
        state, progress = self.state, self.state.progress
        f1 = result.scores.f1 if result else progress.best_f1
        # Of equal epochs the later is kept: it has seen more, and a dev set without entities ties them all.
        if self.plan.settings.keep_best_epoch and f1 < progress.best_f1:
            return False
        progress.best_epoch, progress.best_step = progress.epochs + 1, progress.step
        progress.best_f1, progress.entity_bonus = f1, entity_bonus
        state.best = state.average.values
        return True

    def _log_epoch(self, title: str, result: DevResult | None, is_kept: bool) -> None:
        line = f"{title}  loss {self.state.progress.loss / self.state.progress.tokens:.4f}"
        if result:
            line += f"  dev {'accuracy' if self.plan.tagset.scheme == 'plain' else 'F1'} {result.scores.estimate()}"
            line += "  best" if is_kept and self.plan.settings.keep_best_epoch else ""
        log.info("%s", line)


def load_earlier_model(settings: Settings) -> TaggerModel | None:
    """Load the model that `init_from` names, if it names one."""
    return load_model(RunFolder(Path(settings.init_from)).best) if settings.init_from else None
