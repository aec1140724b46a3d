"""The loop that trains a teacher.

The learning rate falls to 0, so the last weights are the ones kept, and dev decides nothing.
"""

import logging
import time
from itertools import accumulate
from pathlib import Path
from typing import Any

import keras
import torch

from kerascrf._system import stopping
from kerascrf.data.tagset import Tagset
from kerascrf.errors import KerasCRFError
from kerascrf.evaluation.scores import score
from kerascrf.teacher.folder import TeacherFolder
from kerascrf.teacher.worker import ProgressBars, jobs, pretrained, recipe
from kerascrf.teacher.worker.checkpoint import LabelledSentences
from kerascrf.teacher.worker.network import Teacher
from kerascrf.teacher.worker.pieces import split_into_pieces

log = logging.getLogger(__name__)

DEV_SAMPLE_TOKENS = 2000  # so many are scored for the progress bar


def fine_tune(
    name: str,
    folder: Path,
    tagset: Tagset,
    seed: int,
    epochs: int | None,
    train: LabelledSentences,
    dev: LabelledSentences,
    checkpoint_seconds: float,
    bars: ProgressBars,
) -> None:
    """Train a teacher as `calls.fine_tune` describes. If asked to stop, save a checkpoint and return."""
    torch.manual_seed(seed)
    model = pretrained.load(name, bars)
    pieces = split_into_pieces([tokens for tokens, _ in train], model.tokenizer, model.width)
    job = _choose_job(model, jobs.TrainingText(train, tagset, pieces), TeacherFolder(folder), seed, epochs, bars)
    checkpoint = job.checkpoint
    first_step = checkpoint.restore()
    if first_step:
        log.info("The teacher goes on from step %d of %d.", first_step, job.steps)
    elif checkpoint.path.exists():
        log.warning("The teacher starts anew: its checkpoint is damaged, or is of other data or settings.")

    dev_score = ""
    last_saved = time.monotonic()
    with stopping.deferred() as stop:
        title = f"{job.title}, {job.epochs} {'epoch' if job.epochs == 1 else 'epochs'}"
        bars.begin(title, job.steps, "step", first_step)
        for step in range(first_step, job.steps):
            torch.manual_seed((seed << 32 | step) % 2**63)  # so that a resumed run drops out the same units
            recipe.set_learning_rates(checkpoint.optimiser, step, job.steps)
            _optimiser_step(job.loss(step) / recipe.BATCH_PIECES, checkpoint.weights, checkpoint.optimiser)

            done = step + 1
            must_stop = stop.is_set()
            if must_stop or time.monotonic() - last_saved >= checkpoint_seconds:
                checkpoint.save(done)
                last_saved = time.monotonic()
            if must_stop:
                bars.close()
                log.info("The teacher is saved at step %d of %d.", done, job.steps)
                return
            if done % job.dev_steps == 0 or done == job.steps:
                dev_score = _score_dev_sample(job.teacher, dev)
            bars.progress(done, dev_score)
        job.teacher.save(
            folder, model=name, epochs=job.epochs, steps=job.steps, seed=seed, resumed_from_step=first_step
        )


def _choose_job(
    model: pretrained.PretrainedModel,
    text: jobs.TrainingText,
    folder: TeacherFolder,
    seed: int,
    epochs: int | None,
    bars: ProgressBars,
) -> jobs.Job:
    """Freeze the encoder where a CPU would take long to fine-tune it, unless that is asked for or has begun."""
    folder.checkpoint_folder.mkdir(parents=True, exist_ok=True)
    has_gpu = keras.ops.zeros(()).device.type != "cpu"  # Keras takes a GPU if torch has one
    must_fine_tune = has_gpu or epochs is not None or folder.fine_tuning_checkpoint.exists()
    if must_fine_tune or not recipe.should_freeze(model.encoder, len(text.pieces.ids)):
        return jobs.fine_tuning_job(model, text, folder, seed, epochs)
    log.info(
        "With so much text and no GPU, the teacher is a BiLSTM on the frozen encoder. "
        "--teacher-epochs %d fine-tunes the encoder instead, which takes several times as long.",
        recipe.MIN_EPOCHS,
    )
    return jobs.frozen_encoder_job(model, text, folder, seed, bars)


def _optimiser_step(loss: torch.Tensor, weights: list[Any], optimiser: Any) -> None:
    loss.backward()
    gradient_norm = torch.nn.utils.clip_grad_norm_(weights, recipe.MAX_GRADIENT_NORM)
    if not gradient_norm.isfinite():
        raise KerasCRFError("The teacher's gradients are no longer finite. Try another seed, or another model.")
    optimiser.step()
    optimiser.zero_grad()


def _score_dev_sample(teacher: Teacher, dev: LabelledSentences) -> str:
    """Score the first sentences of dev, as a remark for the progress bar."""
    ends = accumulate(len(tokens) for tokens, _ in dev)
    sample = dev[: sum(end <= DEV_SAMPLE_TOKENS for end in ends)]
    if not sample:
        return ""
    sentences, gold = zip(*sample, strict=True)
    _, states = teacher.label(teacher.split(sentences))
    found = teacher.tagset.decode(states, map(len, sentences))
    return f"F1 {score(gold, found, teacher.tagset.scheme).estimate()} on a sample of dev"
