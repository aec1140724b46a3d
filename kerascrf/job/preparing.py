"""All that a run reads and checks before it touches its folder or imports TensorFlow."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from kerascrf.data.examples import Examples, Numbered
from kerascrf.data.reading import Source
from kerascrf.data.schemes import output_scheme
from kerascrf.data.tagset import learn_tagset
from kerascrf.data.vectors import choose_vectors
from kerascrf.defaults import resolve
from kerascrf.files import digest
from kerascrf.job.earlier import Earlier
from kerascrf.job.splits import Splits, read_splits
from kerascrf.job.teaching import Sentences, read_unlabeled
from kerascrf.metadata import describe
from kerascrf.plan import Plan
from kerascrf.settings import Settings
from kerascrf.terminal import quote

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Prepared:
    plan: Plan  # without vectors or a teacher's lesson
    splits: Splits
    unlabeled: Sentences


def prepare(settings: Settings, pairs: Mapping[str, Source]) -> Prepared:
    """`pairs` holds the splits that are given in Python, in place of their files."""
    earlier = Earlier.open(Path(settings.init_from)) if settings.init_from else None
    settings = earlier.settings_for(settings) if earlier else settings
    splits = read_splits(settings, pairs)
    if earlier:
        earlier.check(splits.training)
    tagset = learn_tagset(splits.training, settings.forbid, earlier.states if earlier else ())
    splits.report(tagset)
    training, dev = splits.training, splits.scored["dev"]
    if earlier and (types := earlier.missing_types(training)):
        names = ", ".join(map(quote, sorted(types)))
        log.info("The training file has no %s, so the earlier model labels those in it, and keeps them.", names)
        training = earlier.filled_in(training, types)
        dev = earlier.filled_in(dev, types & earlier.missing_types(dev))

    metadata = describe(training, tagset, settings.max_chars)
    if settings.split_characters:
        metadata["split_from"] = output_scheme(splits.given["train"].scheme)
    if earlier:  # raw text is split as before, since the new sentences may be too few to judge by
        metadata = {x: metadata[x] for x in metadata if not x.endswith("_pattern")}
        metadata |= {x: pattern for x, pattern in earlier.metadata.items() if x.endswith("_pattern")}
    unlabeled = read_unlabeled(settings, metadata, splits)
    text = Numbered.of([sentence.tokens for sentence in training.sentences])
    tags = np.pad(tagset.encode(sentence.labels for sentence in training.sentences), (1, 0))
    inputs = {
        "training sentences": digest(text.spellings, text.forms, text.lengths),
        "training labels": digest(tagset, tags),
        "dev sentences": digest(*(sentence.tokens for sentence in dev.sentences)),
        "dev labels": digest(*(sentence.labels for sentence in dev.sentences)),
        "unlabelled sentences": digest(*unlabeled),
        "weights to start from": digest(earlier and np.fromfile(earlier.folder.best, np.uint8)),
    }
    settings = resolve(settings, text, training.task, sum(map(len, unlabeled)))
    return Prepared(Plan(settings, Examples(text, tags), dev, tagset, metadata, inputs), splits, unlabeled)


def with_vectors(plan: Plan, paths: Sequence[str | Path]) -> Plan:
    settings = plan.settings
    if not paths or settings.init_from:
        return plan
    limits = settings.max_chars, settings.max_vectors
    vectors = choose_vectors([Path(path).expanduser() for path in paths], plan.examples.text, *limits)
    return replace(plan, vectors=vectors, inputs=plan.inputs | {"vectors": digest(vectors.runs, *vectors.values)})
