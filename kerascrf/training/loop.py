"""Epochs of training, each scored on the dev sentences, of which the best is kept."""

import logging
import threading
import time
from pathlib import Path
from typing import TextIO

import keras
import numpy as np
from tqdm import tqdm

from kerascrf._system.run_folder import RunFolder
from kerascrf.evaluation.scores import Scores
from kerascrf.model.inheriting import inherit
from kerascrf.model.lexicon import Lexicon
from kerascrf.model.network import Network
from kerascrf.model.pretrained import Pretrained
from kerascrf.model.storage import load_model
from kerascrf.text.encoded_corpus import EncodedCorpus
from kerascrf.training.augmentation import Augmentation
from kerascrf.training.balance import Tagging, balance
from kerascrf.training.feed import Feed
from kerascrf.training.losses import Loss
from kerascrf.training.plan import Plan
from kerascrf.training.records import Records
from kerascrf.training.replicas import Replicas
from kerascrf.training.schedule import Schedule
from kerascrf.training.state import State
from kerascrf.training.steps import Steps

log = logging.getLogger(__name__)
AVERAGINGS = 4  # in an epoch, at most; each copies the whole embedding table


class Diverged(Exception):
    """The loss or its gradient is no longer finite."""


class Trainer:
    """Every worker has one, and all take the same steps and decisions."""

    def __init__(self, plan: Plan, replicas: Replicas) -> None:
        settings, self.plan, self.replicas = plan.settings, plan, replicas
        assert settings.epochs and settings.learning_rate, "the settings must be resolved"
        earlier = load_model(RunFolder(Path(settings.init_from)).best) if settings.init_from else None
        keras.utils.set_random_seed(settings.seed)
        augmentation = Augmentation(settings, plan.examples, plan.tagset)
        more = plan.vectors.characters if plan.vectors else ""
        lexicon = Lexicon(augmentation.text, settings, more, earlier, augmentation.expected_counts)
        with replicas.strategy.scope():
            vectors = Pretrained.of(plan.vectors, lexicon, settings.feature_dim) if plan.vectors else None
            if earlier and any(layer.name == "vectors" for layer in earlier.layers):
                vectors = Pretrained.inherited(earlier.get_layer("vectors"))
            self.network = Network(settings, lexicon, plan.tagset, plan.metadata, vectors)
            self.steps = Steps(settings, self.network, Loss(plan.examples, plan.tagset, settings.head), replicas)
        if earlier:
            inherit(self.network, lexicon, earlier)
        schedule = Schedule(settings.learning_rate, settings.epochs, settings.patience or 0)
        self.state = State(self.network, self.steps.adam, schedule, replicas.packed)
        self.feed = Feed(settings, plan.examples, plan.tagset, augmentation, lexicon, vectors, replicas)
        self.dev_text = EncodedCorpus.of(plan.reference.sentences)
        self.dev_chunks = self.feed.for_decoding(self.dev_text)

    def fit(self, records: Records, terminal: TextIO, stop: threading.Event) -> None:
        """Train to the end, or until any worker's `stop` is set, which then sets them all."""
        state, progress = self.state, self.state.progress
        while progress.epochs < state.schedule.last:
            if not self._train_epoch(records, terminal, stop):
                return
            with state.average.in_place():
                scores, found = self._on_dev()
                if progress.epochs + 1 == state.schedule.last and "O" in self.plan.tagset.states:
                    outside = self.plan.tagset.states.index("O")
                    scores, found = balance(self.network.decoder.bias, outside, self._on_dev, (scores, found))
                    state.average.values = [weight.numpy() for weight in self.network.weights]
            self._judge(scores)
            progress.epochs, progress.tokens, progress.loss = progress.epochs + 1, 0, 0.0
            state.schedule.note(progress.epochs, progress.best_epoch)
            records.epoch(scores, found)

    def tag_dev(self) -> list[list[str]]:
        states = np.zeros(len(self.dev_text.forms), np.int32)
        for chunk in self.dev_chunks:
            states[chunk.arrays["slots"]] = self.steps.decode(chunk)
        return self.plan.tagset.decode(self.replicas.sum(states[1:]), self.dev_text.lengths.tolist())

    def _train_epoch(self, records: Records, terminal: TextIO, stop: threading.Event) -> bool:
        """Whether it came to its end."""
        state, progress, total = self.state, self.state.progress, self.feed.tokens
        began, first, name = time.perf_counter(), progress.tokens, f"epoch {progress.epochs + 1}/{state.schedule.last}"
        style = {"unit": " tokens", "unit_scale": True, "leave": False, "disable": None}
        with tqdm(desc=name, total=total, initial=first, file=terminal, **style) as bar:
            for chunk in self.feed.epoch(progress.epochs + 1, first):
                before, tokens = progress.tokens, int(chunk.tokens.sum())
                rates = state.schedule.rates(progress.epochs + (before + chunk.tokens.cumsum() - chunk.tokens) / total)
                losses, norms = self.steps.train(chunk, rates, progress.step)
                if not (finite := np.isfinite(losses) & np.isfinite(norms)).all():
                    raise Diverged(
                        f"The loss or its gradient stopped being finite at step {progress.step + finite.argmin() + 1}, "
                        f"in epoch {progress.epochs + 1}. The usual cause is too high a learning_rate "
                        f"({self.plan.settings.learning_rate:g})."
                    )
                progress.step, progress.tokens = progress.step + len(rates), before + tokens
                progress.loss += float(losses.sum())
                if AVERAGINGS * progress.tokens // total > AVERAGINGS * before // total:
                    state.average.update(progress.step)
                records.steps(losses.sum(), tokens, norms, rates[-1])
                bar.update(tokens)
                if self.replicas.any(stop.is_set()):
                    stop.set()
                    return False
        if progress.tokens > first:
            records.speed((progress.tokens - first) / (time.perf_counter() - began))
        return True

    def _on_dev(self) -> Tagging:
        found = self.plan.reference.align(self.tag_dev())
        return self.plan.reference.score(found), found

    def _judge(self, scores: Scores) -> None:
        state, progress, scheme = self.state, self.state.progress, self.plan.tagset.scheme
        # Of equal epochs the later is kept: it has seen more, and a dev set without entities ties them all.
        if better := scores.f1 >= progress.best_f1:
            progress.best_epoch, progress.best_f1, state.best = progress.epochs + 1, scores.f1, state.average.values
        log.info(
            "epoch %d/%d  loss %.4f  dev %s %.2f%s",
            *(progress.epochs + 1, state.schedule.last, progress.loss / self.feed.tokens),
            *("accuracy" if scheme == "plain" else "F1", 100 * scores.f1, "  best" * better),
        )
