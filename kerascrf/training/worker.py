"""One process's part in a run, from joining the others to the last step."""

import logging
import traceback
from contextlib import suppress
from typing import TextIO

import tensorflow as tf

from kerascrf._system import stopping
from kerascrf._system.children import Lost
from kerascrf._system.run_folder import RunFolder
from kerascrf.model.storage import disk_errors
from kerascrf.training.checkpoints import Checkpoints, parse
from kerascrf.training.cluster import Member
from kerascrf.training.host import keras_defaults
from kerascrf.training.loop import Diverged, Trainer
from kerascrf.training.plan import Outcome, Plan
from kerascrf.training.records import ChiefRecords, Records
from kerascrf.training.replicas import Replicas

log = logging.getLogger(__name__)
_SILENCE = (
    tf.errors.UnavailableError | tf.errors.AbortedError | tf.errors.CancelledError | tf.errors.DeadlineExceededError
)


@keras_defaults()
def work(plan: Plan, folder: RunFolder | None, member: Member | None, terminal: TextIO) -> Outcome:
    """Train, from the newest checkpoint if there is one. Only the chief has a `folder`, and leaves the model there."""
    replicas = Replicas(plan.settings.strategy, member, plan.settings.workers)
    try:
        with disk_errors():
            return _train(plan, folder, replicas, terminal)
    except tf.errors.OpError as error:
        if replicas.workers == 1 or not (isinstance(error, _SILENCE) or "Collective ops is aborted" in error.message):
            raise
        traceback.print_exc()
        raise Lost(
            "Another worker has died or cannot be reached, so this one stops. Start all of them again with --resume."
        ) from error


def _train(plan: Plan, folder: RunFolder | None, replicas: Replicas, terminal: TextIO) -> Outcome:
    replicas.agree(plan.settings.of_the_model() | plan.inputs)
    trainer, checkpoints = Trainer(plan, replicas), folder and Checkpoints(folder)
    state, failure = trainer.state, ""
    if content := replicas.share(checkpoints.newest() if checkpoints else b""):
        state.unpack(*parse(content))
        log.info("Resuming after step %d.", state.progress.step)
    del content
    progress, first = state.progress, state.progress.step
    with stopping.held() as stop:
        records = (
            ChiefRecords(folder, checkpoints, plan, trainer.network, state) if folder and checkpoints else Records()
        )
        try:
            trainer.fit(records, terminal, stop)
        except Diverged as error:
            failure = str(error)
        if progress.tokens and not failure:
            records.checkpoint()
            log.info("Step %d is saved.", progress.step)
        records.close()
        with suppress(tf.errors.OpError):  # none leaves while another still reads its last message
            replicas.any(False)
    figures = {"train_seconds": progress.seconds, "train_tokens_per_s": progress.tokens_per_s}
    workers = replicas.workers * plan.settings.workers  # a cluster's, or else the local ones
    figures |= {"workers": workers, "replicas": replicas.count, "resumed_from_step": first}
    return Outcome(figures | {"best_epoch": progress.best_epoch, "epochs": progress.epochs}, failure)
