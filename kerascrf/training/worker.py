"""Running one process's part in a run, from joining the other workers to the last step."""

import logging
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import TextIO

import tensorflow as tf

from kerascrf._system import stopping
from kerascrf._system.children import ProcessLost
from kerascrf._system.machine import warn_of_idle_gpu
from kerascrf._system.run_folder import RunFolder
from kerascrf.layers.tagger_model import TaggerModel
from kerascrf.model.network import describe_model
from kerascrf.model.storage import disk_errors
from kerascrf.training.checkpoints import Checkpoints, parse
from kerascrf.training.cluster import Member
from kerascrf.training.host import keras_defaults
from kerascrf.training.loop import Diverged, Trainer
from kerascrf.training.plan import Outcome, Plan
from kerascrf.training.records import ChiefRecorder, Recorder
from kerascrf.training.replicas import Replicas
from kerascrf.training.state import Progress, stored_stages

log = logging.getLogger(__name__)
OnStart = Callable[[TaggerModel], None]
_CONNECTION_ERRORS = (
    tf.errors.UnavailableError | tf.errors.AbortedError | tf.errors.CancelledError | tf.errors.DeadlineExceededError
)


@keras_defaults()
def work(
    plan: Plan, folder: RunFolder | None, member: Member | None, terminal: TextIO, on_start: OnStart | None = None
) -> Outcome:
    """Train each stage of the plan, from the newest checkpoint if there is one.

    Args:
        plan: the resolved settings and the data.
        folder: where checkpoints, logs and the best model go. Only the chief has one.
        member: this worker's place in a cluster, if it is in one.
        terminal: shows the progress bar.
        on_start: is given the final stage's network, once the first steps are traced and about to run.

    Returns:
        The figures for metrics.json, and the reason if training diverged.
    """
    replicas = Replicas(plan.settings.strategy, member, plan.settings.workers)
    if not tf.config.list_physical_devices("GPU"):
        warn_of_idle_gpu()
    try:
        with disk_errors():
            return _train(plan, folder, replicas, terminal, on_start)
    except tf.errors.OpError as error:
        lost_a_worker = isinstance(error, _CONNECTION_ERRORS) or "Collective ops is aborted" in error.message
        if replicas.workers == 1 or not lost_a_worker:
            raise
        traceback.print_exc()
        raise ProcessLost(
            "Another worker has died or cannot be reached, so this one stops. Start all of them again with --resume."
        ) from error


def _train(
    plan: Plan, folder: RunFolder | None, replicas: Replicas, terminal: TextIO, on_start: OnStart | None = None
) -> Outcome:
    replicas.check_agreement(plan.settings.model_settings() | plan.inputs)
    final = Trainer(plan, replicas)
    log.info("%s", describe_model(final.model, plan.settings, replicas.describe()))
    checkpoints = Checkpoints(folder) if folder else None
    content = replicas.broadcast(checkpoints.read_newest() if checkpoints else b"")
    snapshot = parse(content) if content else None
    done = stored_stages(snapshot[0]) if snapshot else []

    resumed_from_step, failure = 0, ""
    with stopping.deferred() as stop:
        while len(done) <= len(plan.trials):
            trainer = _begin_stage(final, done)
            if snapshot:
                trainer.state.restore(*snapshot)
                snapshot, resumed_from_step = None, trainer.state.steps_in_run
                log.info("Resuming after step %d.", resumed_from_step)
            if on_start:
                trainer.trace()
                on_start(final.model)
                on_start = None
            recorder = Recorder()
            if folder and checkpoints:
                recorder = ChiefRecorder(folder, checkpoints, plan, trainer.state, trainer.best_model)
            failure = _fit(trainer, recorder, terminal, stop, plan.stage_name(len(done)))
            done.append(trainer.state.progress)
            if trainer.state.progress.epochs < trainer.state.schedule.last:  # stopped, or diverged
                break
        with suppress(tf.errors.OpError):  # none leaves while another still reads its last message
            replicas.any(False)

    exported = done[-1]
    if failure:
        exported = done[plan.dev_stage] if plan.dev_stage < len(done) else Progress()
    figures = {
        "train_seconds": sum(stage.seconds for stage in done),
        "train_tokens_per_s": max(stage.tokens_per_s for stage in done),
        "workers": replicas.workers * plan.settings.workers,  # a cluster's, or else the local ones
        "replicas": replicas.count,
        "resumed_from_step": resumed_from_step,
        "best_epoch": exported.best_epoch,
        "best_step": exported.best_step,
        "epochs": exported.epochs,
    }
    return Outcome(figures, failure, [stage.entity_bonus for stage in done[: len(plan.trials)]])


def _begin_stage(final: Trainer, done: list[Progress]) -> Trainer:
    """Give the trainer of the stage that follows those that are done, with untrained weights."""
    plan, trainer = final.plan, final
    if len(done) < len(plan.trials):
        trainer = Trainer(plan.stages()[len(done)], final.replicas, final)
    elif done:
        final.state.rewind()
        if not plan.dev:  # a refit trains for as long as its trials have found best
            final.state.schedule.last = max(stage.best_epoch for stage in done)
    trainer.state.earlier_stages = list(done)
    return trainer


def _fit(trainer: Trainer, recorder: Recorder, terminal: TextIO, stop: threading.Event, name: str) -> str:
    """Train one stage until it ends or is stopped, and save it. Give the reason if it diverged, and else ""."""
    failure = ""
    try:
        trainer.fit(recorder, terminal, stop, name)
    except Diverged as error:
        failure = str(error)
    if trainer.state.progress.tokens and not failure:  # it was stopped within an epoch
        recorder.checkpoint()
        log.info("Step %d is saved.", trainer.state.steps_in_run)
    recorder.close()
    return failure
