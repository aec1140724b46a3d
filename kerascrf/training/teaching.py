"""A teacher's part in a run: it is fine-tuned, labels text for the student, and is scored beside it."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from kerascrf import teacher
from kerascrf._system.run_folder import RunFolder
from kerascrf._system.terminal import printable
from kerascrf.data import Corpus, ReadOptions
from kerascrf.errors import KerasCRFError
from kerascrf.evaluation.reference import Reference
from kerascrf.evaluation.scores import Scores
from kerascrf.inference import inputs
from kerascrf.settings import Settings
from kerascrf.text.alignment import raw_text, split_texts
from kerascrf.text.documents import Splitter
from kerascrf.text.encoded_corpus import EncodedCorpus, Examples, TeacherTargets
from kerascrf.training.plan import Plan
from kerascrf.training.splits import Splits

log = logging.getLogger(__name__)
Sentences = list[list[str]]


def read_unlabeled(settings: Settings, metadata: dict[str, Any], splits: Splits) -> Sentences:
    """The sentences of the unlabelled files, but for those that training has, or that are scored."""
    if not settings.unlabeled:
        return []
    form, splitter, sentences = settings.unlabeled_input, Splitter(metadata), Sentences()
    normalize = splitter.normalizer.tokens
    for path in settings.unlabeled:
        before = len(sentences)
        with inputs.opened(Path(path), ReadOptions(encoding=settings.encoding)) as source:
            for block in inputs.blocks(source, form, metadata):
                sentences += filter(None, _split(splitter, block) if inputs.is_raw(block) else map(normalize, block))
        if len(sentences) == before:
            raise KerasCRFError(printable(f"{path}: there is no text in it. Give raw text, a document a line."))
    given = [sentence for corpus in (splits.training, *splits.scored.values()) for sentence in corpus.sentences]
    labelled = [normalize(sentence.tokens) for sentence in given]
    texts = [raw_text(sentence, "unsegmented_pattern" in metadata) for sentence in given]
    labelled += _split(Splitter(metadata | {"unsegmented_pattern": ""}), texts)  # one may fall into several
    barred = set(map("".join, labelled))  # joined, so that a sentence is known however it is split into tokens
    kept = [tokens for tokens in sentences if "".join(tokens) not in barred]
    counts = len(kept), sum(map(len, kept)), len(sentences) - len(kept)
    log.info("unlabeled: %s sentences, %s tokens; %s more are in a labelled file.", *(f"{x:,}" for x in counts))
    return kept


def _split(splitter: Splitter, texts: Sequence[str]) -> Sentences:
    return [text.tokens[part] for text in split_texts(splitter(texts)) for part in text.sentences]


def teach(
    plan: Plan, training: Corpus, scored: dict[str, Corpus], unlabeled: Sentences, folder: RunFolder, terminal: TextIO
) -> tuple[Plan, dict[str, Scores]]:
    """The plan with the teacher's lesson, and the teacher's own scores."""
    settings, tagset, noise = plan.settings, plan.tagset, folder.library_log
    arguments = training, plan.dev, tagset, settings.seed, settings.teacher_epochs, noise
    teacher.fine_tune(settings.teacher, folder.teacher, *arguments, terminal=terminal)

    def label(sentences: Sentences) -> teacher.TeacherScores:
        return teacher.scores(folder.teacher, sentences, noise, terminal=terminal)

    def judge(corpus: Corpus) -> Scores:
        reference = Reference(corpus, plan.metadata)
        found = tagset.decode(label(reference.sentences).states, map(len, reference.sentences))
        return reference.score(reference.align(found))

    scores = {split: judge(corpus) for split, corpus in scored.items()}
    log.info("The teacher's dev score is %.2f.", 100 * scores["dev"].f1)
    copies, count = teacher.augment(training, settings.seed, settings.augmented_copies or 0), len(training.sentences)
    # The teacher reads a sentence beside its neighbours, so each text gets a call of its own.
    texts = [[sentence.tokens for sentence in training.sentences], unlabeled]
    texts += [copies[start:end] for start, end in pairwise(range(0, len(copies) + 1, count))]
    chains = list(map(label, texts))
    emissions = np.pad(np.concatenate([chain.emissions.astype(np.float16) for chain in chains]), [(1, 0), (0, 0)])
    tags = np.pad(plan.examples.tags, (0, len(emissions) - len(plan.examples.tags)), constant_values=tagset.unknown)
    lesson = TeacherTargets(emissions, chains[0].transitions, chains[0].start, chains[0].end)
    return replace(plan, examples=Examples(EncodedCorpus.of([x for text in texts for x in text]), tags, lesson)), scores


def derive_vectors(plan: Plan, folder: RunFolder, terminal: TextIO) -> Path:
    """A file of the teacher's own vectors, for its whole words and for the student's."""
    path = folder.teacher_vectors
    if not path.exists():
        teacher.write_vectors(
            folder.teacher, plan.examples.text.spellings[1:], path, folder.library_log, terminal=terminal
        )
    return path
