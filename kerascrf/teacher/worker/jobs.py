"""The two ways to train a teacher: fine-tuning its encoder, and training a BiLSTM on a frozen encoder's features."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from kerascrf._system.files import digest
from kerascrf.data.tagset import Tagset
from kerascrf.teacher.folder import TeacherFolder
from kerascrf.teacher.worker import ProgressBars, recipe
from kerascrf.teacher.worker.bilstm import BiLSTM
from kerascrf.teacher.worker.checkpoint import Checkpoint, LabelledSentences, job_digest
from kerascrf.teacher.worker.feature_file import FeatureFile
from kerascrf.teacher.worker.network import LABELLING_BATCH_PIECES, Teacher
from kerascrf.teacher.worker.pieces import WordPieces
from kerascrf.teacher.worker.pretrained import PretrainedModel
from kerascrf.teacher.worker.rows import EncoderRow, batch_rows, is_labelled, make_rows, sentence_lengths, token_indices
from kerascrf.text.packing import ranges

# Dev is scored for the progress bar after so many steps. A BiLSTM's steps are far shorter.
FINE_TUNING_DEV_STEPS = 200
FROZEN_DEV_STEPS = 1000
ADAPTING_STEPS = 20  # the features of so many are the sample by which a BiLSTM standardises


@dataclass(frozen=True)
class TrainingText:
    """The labelled sentences, with their tagset and their word pieces."""

    sentences: LabelledSentences
    tagset: Tagset
    pieces: WordPieces

    def allowed(self) -> np.ndarray:
        """Give the states that the gold labels leave possible: bool [tokens, states]."""
        return self.tagset.allowed([labels for _, labels in self.sentences])


@dataclass(frozen=True)
class Job:
    """What the training loop needs.

    Attributes:
        title: of the progress bar.
        teacher: as yet untrained.
        checkpoint: holds the optimiser, and with it the weights that learn.
        loss: computes the summed loss of the step with this number.
        steps: how many there are in all.
        epochs: how many passes over the text those make.
        dev_steps: the steps between two scorings of dev.
    """

    title: str
    teacher: Teacher
    checkpoint: Checkpoint
    loss: Callable[[int], torch.Tensor]
    steps: int
    epochs: int
    dev_steps: int


def fine_tuning_job(
    model: PretrainedModel, text: TrainingText, folder: TeacherFolder, seed: int, epochs: int | None
) -> Job:
    """Prepare to train the encoder's upper layers, with the CRF directly on top."""
    teacher = Teacher(model, text.tagset)
    allowed = text.allowed()
    epochs = epochs or recipe.default_epochs(len(text.pieces.ids))
    batches = recipe.plan_batches(text.pieces, model.width, epochs, seed)
    frozen = recipe.freeze(model.encoder)
    optimiser = recipe.make_optimiser(model.encoder, teacher.crf_weights)

    def loss(step: int) -> torch.Tensor:
        model.encoder.train()
        for module in frozen:
            module.eval()
        batch = batches[step]
        return teacher.loss(teacher.encode(text.pieces, batch), sentence_lengths(batch), _gold(batch, allowed))

    checkpoint = Checkpoint(folder.fine_tuning_checkpoint, optimiser, _digest(model, text, batches, seed, optimiser))
    return Job("Fine-tuning the teacher", teacher, checkpoint, loss, len(batches), epochs, FINE_TUNING_DEV_STEPS)


def frozen_encoder_job(
    model: PretrainedModel, text: TrainingText, folder: TeacherFolder, seed: int, bars: ProgressBars
) -> Job:
    """Cut the encoder short, run it once over the text, and prepare to train a BiLSTM and the CRF on its features."""
    layers = recipe.kept_layers(model.encoder.config.num_hidden_layers)
    model.truncate(layers)
    model.encoder.requires_grad_(False).eval()
    bilstm = BiLSTM(model.encoder.config.hidden_size)
    teacher = Teacher(model, text.tagset, bilstm=bilstm)
    optimiser = recipe.make_optimiser(bilstm, teacher.crf_weights, recipe.BILSTM_LEARNING_RATE)

    batches = batch_rows(list(make_rows(text.pieces, model.width)), LABELLING_BATCH_PIECES)
    job = digest([_digest(model, text, batches, seed, optimiser), layers])
    file = FeatureFile(folder.checkpoint_folder / f"{job}.features", model.encoder.config.hidden_size)
    file.fill(batches, lambda batch: teacher.encode(text.pieces, batch).numpy(), bars)

    # From here on, tokens and sentences are numbered in the file's order. A window counts as a sentence.
    rows = [row for batch in batches for row in batch]
    gold = _gold(rows, text.allowed())
    lengths = sentence_lengths(rows)
    firsts = lengths.cumsum() - lengths
    epochs = recipe.default_epochs(len(gold), recipe.BILSTM_STEPS)
    steps = recipe.plan_sentence_batches(lengths, epochs, seed)

    def features(sentences: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(file.read(firsts[sentences], lengths[sentences]))

    def loss(step: int) -> torch.Tensor:
        bilstm.train()
        sentences = steps[step]
        tokens = ranges(firsts[sentences], lengths[sentences])
        return teacher.loss(features(sentences), lengths[sentences], gold[tokens])

    bilstm.adapt(features(np.concatenate(steps[:ADAPTING_STEPS])))
    checkpoint = Checkpoint(folder.bilstm_checkpoint, optimiser, job)
    return Job("Training the teacher's BiLSTM", teacher, checkpoint, loss, len(steps), epochs, FROZEN_DEV_STEPS)


def _gold(rows: list[EncoderRow], allowed: np.ndarray) -> np.ndarray:
    """Select these rows' tokens from the whole text's `allowed` states. A token of context may have any state."""
    is_context = ~is_labelled(rows)
    return allowed[token_indices(rows)] | is_context[:, None]


def _digest(
    model: PretrainedModel, text: TrainingText, batches: list[list[EncoderRow]], seed: int, optimiser: Any
) -> str:
    learning_rates = [group["peak"] for group in optimiser.param_groups]
    return job_digest(model.path.resolve().name, text.tagset, text.sentences, batches, seed, learning_rates)
