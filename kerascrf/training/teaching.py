"""Distillation within a run: a teacher is fine-tuned, labels text for the student, and is scored beside it."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import TextIO

import numpy as np

from kerascrf import teacher
from kerascrf._system.run_folder import RunFolder
from kerascrf.evaluation.reference import Reference
from kerascrf.evaluation.scores import Scores
from kerascrf.text.encoded_corpus import EncodedCorpus, TeacherTargets
from kerascrf.training.plan import Plan, PreparedRun

log = logging.getLogger(__name__)


def teach(plan: Plan, run: PreparedRun, folder: RunFolder, terminal: TextIO) -> tuple[Plan, dict[str, Scores]]:
    """Fine-tune the teacher, score it, and let it label the training text, the unlabelled text and altered copies.

    Args:
        plan: the student's.
        run: the corpora.
        folder: takes the teacher. Work that it holds already is not done again.
        terminal: takes the progress bars.

    Returns:
        The plan with all those sentences and the teacher's targets for them, and the teacher's scores by split.
    """
    settings, tagset, training, log_file = plan.settings, plan.tagset, run.training, folder.library_log
    assert training and plan.dev  # `prepare` keeps the first for a teacher, with which there is no refit
    teacher.fine_tune(
        settings.teacher,
        folder.teacher,
        training,
        plan.dev.corpus,
        tagset,
        settings.seed,
        settings.teacher_epochs,
        log_file,
        terminal=terminal,
    )

    references = {split: Reference(corpus, plan.metadata) for split, corpus in run.scored.items()}
    scored_texts = [reference.sentences for reference in references.values()]
    predictions = teacher.scores(folder.teacher, scored_texts, log_file, terminal=terminal)
    scores = {}
    for (split, reference), predicted in zip(references.items(), predictions, strict=True):
        found = tagset.decode(predicted.states, map(len, reference.sentences))
        scores[split] = reference.score(reference.align(found))
    log.info("The teacher's dev score is %s.", scores["dev"].estimate())

    # The teacher reads a sentence beside its neighbours, so each copy is a text of its own.
    texts = [[sentence.tokens for sentence in training.sentences], run.unlabeled.sentences]
    copies = teacher.augment(training, settings.seed, settings.augmented_copies or 0)
    copy_size = len(training.sentences)
    texts += [copies[start : start + copy_size] for start in range(0, len(copies), copy_size)]
    labelled = teacher.scores(folder.teacher, texts, log_file, terminal=terminal)

    emissions = np.concatenate([each.emissions.astype(np.float16) for each in labelled])  # [tokens, states]
    emissions = np.pad(emissions, [(1, 0), (0, 0)])  # row 0 stands for padding
    targets = TeacherTargets(emissions, labelled[0].transitions, labelled[0].start, labelled[0].end)
    encoded = EncodedCorpus.of([tokens for text in texts for tokens in text])
    return replace(plan, examples=plan.examples.extended(encoded, tagset.unknown, targets)), scores


def derive_vectors(plan: Plan, folder: RunFolder, terminal: TextIO) -> Path:
    """Write the teacher's vectors for its own whole words and for the student's, once, and give their file."""
    path = folder.teacher_vectors
    if not path.exists():
        words = plan.examples.text.spellings[1:]  # the first stands for padding
        teacher.write_vectors(folder.teacher, words, path, folder.library_log, terminal=terminal)
    return path
