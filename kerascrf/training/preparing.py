"""All that a run reads and checks before it touches its folder or imports TensorFlow."""

import logging
import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TextIO

import numpy as np

from kerascrf._system import children
from kerascrf._system.files import digest, expanded
from kerascrf._system.terminal import quote
from kerascrf.data import Corpus
from kerascrf.data.reading import Source
from kerascrf.data.schemes import output_scheme
from kerascrf.data.tagset import learn_tagset
from kerascrf.evaluation.reference import Reference
from kerascrf.inference.metadata import describe
from kerascrf.settings import Settings
from kerascrf.text.encoded_corpus import EncodedCorpus, Examples
from kerascrf.text.fitting import TextRules, fit_text_rules, try_text_rules
from kerascrf.text.resplitting import as_tagged, normalized
from kerascrf.text.vectors import choose_vectors
from kerascrf.training.defaults import choose_augmentation, resolve
from kerascrf.training.model_card import Summary
from kerascrf.training.plan import Plan
from kerascrf.training.resuming import text_digest
from kerascrf.training.seen import SeenSentences
from kerascrf.training.splits import read_splits
from kerascrf.training.teaching import Sentences, read_unlabeled
from kerascrf.training.warm_start import WarmStart

log = logging.getLogger(__name__)
LARGE = 30 * 10**6  # bytes of training files
EXAMPLES = 5


@dataclass(frozen=True)
class Prepared:
    """A corpus takes ten times the memory of its examples, so the training corpus is here only if it is needed."""

    plan: Plan  # without vectors or a teacher's lesson
    scored: dict[str, Corpus]  # dev, and test if there is one
    summaries: dict[str, Summary]  # by split
    written: dict[str, Corpus]  # the splits that were given in Python
    training: Corpus | None  # for a teacher
    unlabeled: Sentences
    seen: SeenSentences
    overlaps: dict[str, int]  # how many sentences of each scored split are in the training data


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
    earlier = WarmStart.open(Path(settings.init_from)) if settings.init_from else None
    settings = earlier.settings_for(settings, named) if earlier else settings
    splits = read_splits(settings, pairs, earlier.seen_sentences() if earlier else None)
    if earlier:
        earlier.check(splits.training)
    training, dev = splits.training, splits.scored["dev"]
    rules = _text_rules(settings, training, earlier)
    types = earlier.missing_types(training) if earlier else set()
    if earlier and types:
        training = earlier.filled_in(training, types)
        dev = earlier.filled_in(dev, types & earlier.missing_types(dev))
    training = (
        as_tagged(training, rules.metadata, both_forms=True)
        if settings.fit_tokenizer
        else normalized(training, rules.metadata)
    )
    tagset = learn_tagset(training, settings.forbid, earlier.states if earlier else ())
    splits.report(tagset)
    _report_unreachable(rules, training)
    if types:
        names = ", ".join(map(quote, sorted(types)))
        log.info("The training file has no %s, so the earlier model labels those in it, and keeps them.", names)

    metadata = describe(training.task, tagset, settings.max_chars, rules.metadata)
    if settings.split_characters:
        metadata["split_from"] = output_scheme(splits.given["train"].scheme)
    unlabeled = read_unlabeled(settings, metadata, splits)
    text = EncodedCorpus.of([sentence.tokens for sentence in training.sentences])
    tags = np.pad(tagset.encode(sentence.labels for sentence in training.sentences), (1, 0))
    inputs = {
        "training sentences": text_digest(text),
        "training labels": digest(tagset, tags),
        "dev sentences": digest(*(sentence.tokens for sentence in dev.sentences)),
        "dev labels": digest(*(sentence.labels for sentence in dev.sentences)),
        "unlabelled sentences": digest(*unlabeled),
        "weights to start from": digest(earlier and np.fromfile(earlier.folder.best, np.uint8)),
    }
    settings = resolve(settings, text, training.task, sum(map(len, unlabeled)))
    settings = choose_augmentation(settings, training, text)
    plan = Plan(
        settings, Examples(text, tags), as_tagged(dev, metadata), Reference(dev, metadata), tagset, metadata, inputs
    )
    summaries = {split: Summary.of(corpus) for split, corpus in ({"train": splits.training} | splits.scored).items()}
    written = {split: splits.given[split] for split in pairs}
    for_teacher = training if settings.teacher else None
    return Prepared(plan, splits.scored, summaries, written, for_teacher, unlabeled, splits.seen, splits.overlaps())


def _text_rules(settings: Settings, training: Corpus, earlier: WarmStart | None) -> TextRules:
    """Fit the rules for raw text. Those of an earlier model stay if they serve, since new sentences are often few."""
    if earlier:
        inherited = try_text_rules(training, earlier.metadata)
        if inherited.reach_enough or not settings.fit_tokenizer:
            return inherited
        log.info("With the earlier model's splitting, %s, so it is fitted anew.", inherited.summary())
    return fit_text_rules(training, settings.normalize_text, settings.fit_tokenizer, not settings.split_characters)


def _report_unreachable(rules: TextRules, training: Corpus) -> None:
    if not rules.reach_enough:
        log.warning("%s. For example:", rules.summary())
        for problem in rules.unreachable[:EXAMPLES]:
            log.warning("%s", training.locate(problem))


def with_vectors(plan: Plan, paths: Sequence[str | Path]) -> Plan:
    settings = plan.settings
    if not paths or settings.init_from:
        return plan
    limits = settings.max_chars, settings.max_vectors, settings.folding
    vectors = choose_vectors([expanded(path) for path in paths], plan.examples.text, *limits)
    return replace(plan, vectors=vectors, inputs=plan.inputs | {"vectors": digest(vectors.runs, *vectors.values)})
