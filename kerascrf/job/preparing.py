"""All that a run reads and checks before it touches its folder or imports TensorFlow."""

import logging
import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TextIO

import numpy as np

from kerascrf import children
from kerascrf.data import Corpus
from kerascrf.data.examples import Examples, Numbered
from kerascrf.data.reading import Source
from kerascrf.data.schemes import output_scheme
from kerascrf.data.tagset import learn_tagset
from kerascrf.data.vectors import choose_vectors
from kerascrf.defaults import resolve
from kerascrf.files import digest, expanded
from kerascrf.job.earlier import Earlier
from kerascrf.job.splits import read_splits
from kerascrf.job.teaching import Sentences, read_unlabeled
from kerascrf.metadata import describe
from kerascrf.model_card import Summary
from kerascrf.plan import Plan
from kerascrf.settings import Settings
from kerascrf.terminal import quote

log = logging.getLogger(__name__)
LARGE = 30 * 10**6  # bytes of training files


@dataclass(frozen=True)
class Prepared:
    """A corpus takes ten times the memory of its examples, so the training corpus is here only if it is needed."""

    plan: Plan  # without vectors or a teacher's lesson
    scored: dict[str, Corpus]  # dev, and test if there is one
    summaries: dict[str, Summary]  # by split
    written: dict[str, Corpus]  # the splits that were given in Python
    training: Corpus | None  # for a teacher
    unlabeled: Sentences


def prepare(settings: Settings, pairs: Mapping[str, Source], named: Collection[str] = ()) -> Prepared:
    """`pairs` holds the splits that are given in Python, and `named` the settings that the user has given."""
    paths = (expanded(path) for path in settings.train)
    if pairs or sum(path.stat().st_size for path in paths if path.is_file()) < LARGE:
        return _prepare(settings, pairs, named)
    # Python keeps the memory of millions of small objects once it has had them, but a child's goes back.
    call = children.Call("Reading", f"{__name__}:_prepare", {"settings": settings, "pairs": {}, "named": set(named)})
    prepared: Prepared = children.run([call], None, sys.stderr)
    return prepared


def _prepare(
    settings: Settings, pairs: Mapping[str, Source], named: Collection[str], terminal: TextIO | None = None
) -> Prepared:
    earlier = Earlier.open(Path(settings.init_from)) if settings.init_from else None
    settings = earlier.settings_for(settings, named) if earlier else settings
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
    plan = Plan(settings, Examples(text, tags), dev, tagset, metadata, inputs)
    summaries = {split: Summary.of(corpus) for split, corpus in ({"train": splits.training} | splits.scored).items()}
    written = {split: splits.given[split] for split in pairs}
    return Prepared(plan, splits.scored, summaries, written, training if settings.teacher else None, unlabeled)


def with_vectors(plan: Plan, paths: Sequence[str | Path]) -> Plan:
    settings = plan.settings
    if not paths or settings.init_from:
        return plan
    limits = settings.max_chars, settings.max_vectors
    vectors = choose_vectors([expanded(path) for path in paths], plan.examples.text, *limits)
    return replace(plan, vectors=vectors, inputs=plan.inputs | {"vectors": digest(vectors.runs, *vectors.values)})
