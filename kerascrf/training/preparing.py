"""All that a run reads and checks before it touches its folder or imports TensorFlow."""

import logging
import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TextIO

import numpy as np

from kerascrf._system import children
from kerascrf._system.files import digest, expanded
from kerascrf.data import Corpus
from kerascrf.data.reading import Source
from kerascrf.data.schemes import output_scheme
from kerascrf.data.tagset import Tagset, learn_tagset
from kerascrf.inference.metadata import describe
from kerascrf.settings import Settings
from kerascrf.text.encoded_corpus import Examples
from kerascrf.text.fitting import TextRules, fit_text_rules, try_text_rules
from kerascrf.text.resplitting import as_tagged, normalized
from kerascrf.text.vectors import choose_vectors
from kerascrf.training.defaults import choose_augmentation, choose_defaults
from kerascrf.training.gazetteer import add_names, read_names
from kerascrf.training.old_types import OldScore, calibration_corpus, fill_in, unlabelled_types
from kerascrf.training.plan import DevSet, Plan, PreparedRun, Trial
from kerascrf.training.rehearsal import Rehearsal
from kerascrf.training.resuming import text_digest
from kerascrf.training.splits import Splits, read_splits
from kerascrf.training.unlabeled import UnlabeledText, read_unlabeled
from kerascrf.training.warm_start import WarmStart

log = logging.getLogger(__name__)
LARGE_CORPUS_BYTES = 30 * 10**6
UNREACHABLE_SHOWN = 5  # examples of entities that the splitting of raw text cannot give


def prepare(settings: Settings, in_memory: Mapping[str, Source], explicit: Collection[str] = ()) -> PreparedRun:
    """Read and check a run's data, encode it as arrays, and choose the settings that depend on it.

    Large files are read in a child process. Python keeps the memory of millions of small objects once it has had
    them, but a child's goes back to the system.

    Args:
        settings: as the user gave them.
        in_memory: the splits that are given in Python, in place of their files.
        explicit: the names of the settings that the user has given, even if at their defaults.

    Returns:
        The plan for the training loop, and what the rest of the run needs.
    """
    paths = [expanded(path) for path in settings.train]
    size = sum(path.stat().st_size for path in paths if path.is_file())
    if in_memory or size < LARGE_CORPUS_BYTES:
        return _prepare(settings, in_memory, explicit)
    arguments = {"settings": settings, "in_memory": {}, "explicit": set(explicit)}
    run: PreparedRun = children.run(children.Call("Reading", f"{__name__}:_prepare", arguments), None, sys.stderr)
    return run


def _prepare(
    settings: Settings, in_memory: Mapping[str, Source], explicit: Collection[str], terminal: TextIO | None = None
) -> PreparedRun:
    """Do the work of `prepare` in this process. `terminal` is what every child's function is given."""
    # Read the splits. A warm start brings its network's settings, and the sentences that it has seen.
    warm_start = WarmStart.open(Path(settings.init_from)) if settings.init_from else None
    if warm_start:
        settings = warm_start.inherit_settings(settings, explicit)
    earlier_seen = warm_start.seen_sentences() if warm_start else None
    splits = read_splits(settings, in_memory, earlier_seen)
    if warm_start:
        warm_start.check_task(splits.training)

    # Fit the rules for raw text, and bring the training sentences into the tokens that the model will meet.
    text_rules = _text_rules(settings, splits.training, warm_start)
    unlabelled = unlabelled_types(warm_start, splits.training, settings) if warm_start else set()

    def as_trained(corpus: Corpus) -> Corpus:
        if warm_start and unlabelled:
            corpus = fill_in(warm_start.tagger, corpus, unlabelled)
        if settings.fit_tokenizer:
            return as_tagged(corpus, text_rules.metadata, both_forms=True)
        return normalized(corpus, text_rules.metadata)

    training = as_trained(splits.training)

    # Learn the tagset, and tell the user what was found.
    tagset = learn_tagset(training, settings.forbid, warm_start.states if warm_start else ())
    splits.report(tagset)
    _report_unreachable(text_rules, training)
    intents = _intents(training, warm_start)
    metadata = describe(training.task, tagset, settings.max_chars, text_rules.metadata, intents)
    if settings.split_characters:
        metadata["split_from"] = output_scheme(splits.given["train"].scheme)

    # Read what else the model learns from.
    unlabeled = read_unlabeled(settings, metadata, splits)
    names = read_names(settings, tagset, metadata)
    rehearsal = None
    if warm_start and settings.rehearse and not settings.teacher:
        rehearsal = Rehearsal.gather(warm_start, splits, earlier_seen, settings.seed)

    # Encode the sentences as arrays, for the exported model and for each trial.
    def with_pools(own: Examples, corpus: Corpus) -> Examples:
        if rehearsal:
            own = rehearsal.add_to(own, corpus, tagset, intents, settings.seed)
        return add_names(names, own, corpus, tagset, intents, settings.seed) if names else own

    def dev_set(corpus: Corpus) -> DevSet:
        dev = DevSet.of(corpus, metadata)
        if warm_start and settings.rehearse:
            return replace(dev, corpus=calibration_corpus(warm_start, dev.corpus, unlabelled, splits))
        return dev

    own_examples = Examples.of(training.sentences, tagset, intents)
    examples = with_pools(own_examples, training)
    trials = []
    for part, held_out in splits.trials:
        corpus = as_trained(part)
        trials.append(Trial(with_pools(Examples.of(corpus.sentences, tagset, intents), corpus), dev_set(held_out)))

    digests = _digests(own_examples, tagset, intents, splits.scored["dev"], unlabeled, warm_start)
    if examples.pools:
        digests["listed names or the earlier run's sentences"] = digest(text_digest(examples.text), examples.tags)
    if warm_start and not settings.rehearse:  # a stored run's digest may be of labels with the earlier model's in them
        del digests["dev labels"]

    # Choose the settings that the user has left open.
    settings = _choose_selection(settings, splits, may_choose=not unlabelled)
    if rehearsal and settings.inherited_rate is None:
        settings = replace(settings, inherited_rate=rehearsal.inherited_rate(tagset, unlabelled))
    more_tokens = examples.drawn_tokens + unlabeled.tokens_in_epoch(settings, training.token_count)
    settings = choose_defaults(settings, own_examples.text, training.task, len(tagset.states), more_tokens)
    settings = choose_augmentation(settings, training, own_examples.text)

    plan = Plan(
        settings=settings,
        examples=examples,
        dev=None if splits.refits else dev_set(splits.scored["dev"]),
        tagset=tagset,
        metadata=metadata,
        inputs=digests,
        trials=tuple(trials),
    )
    return PreparedRun(
        plan=plan,
        scored=splits.scored,
        summaries=splits.summaries(),
        in_memory={split: splits.given[split] for split in in_memory},
        training=training if settings.teacher else None,
        unlabeled=unlabeled,
        seen=splits.seen,
        finally_seen=splits.finally_seen(),
        overlaps=splits.overlaps(),
        old_score=OldScore.choose(warm_start, splits, unlabelled) if warm_start else None,
    )


def _digests(
    own: Examples,
    tagset: Tagset,
    intents: list[str],
    dev: Corpus,
    unlabeled: UnlabeledText,
    warm_start: WarmStart | None,
) -> dict[str, str]:
    """Give a digest of each input, by the name that a message calls it."""
    initial_weights = np.fromfile(warm_start.folder.best, np.uint8) if warm_start else None
    digests = {
        "training sentences": text_digest(own.text),
        "training labels": digest(tagset, own.tags),
        "dev sentences": digest(*(sentence.tokens for sentence in dev.sentences)),
        "dev labels": digest(*(sentence.labels for sentence in dev.sentences)),
        "unlabelled sentences": digest(*unlabeled.sentences),
        "weights to start from": digest(initial_weights),
    }
    if intents:
        digests["training intents"] = digest(intents, own.intents)
    return digests


def _choose_selection(settings: Settings, splits: Splits, may_choose: bool) -> Settings:
    """Fill in whether there is a refit, and whether the dev score chooses the epoch and may stop the run."""
    refit = splits.refits if settings.refit is None else settings.refit
    keep_best_epoch = settings.keep_best_epoch
    if keep_best_epoch is None:
        keep_best_epoch = bool(settings.patience) or (may_choose and splits.can_choose_epoch())
    patience = settings.patience if keep_best_epoch else 0
    if (
        settings.self_trains and patience is None
    ):  # its last epochs, which have mostly the labelled sentences, gain most
        patience = 0
    return replace(settings, refit=refit, keep_best_epoch=keep_best_epoch, patience=patience)


def _intents(training: Corpus, warm_start: WarmStart | None) -> list[str]:
    """List the intents that the model is to tell apart, with those of any earlier model. One alone is no choice."""
    names = {sentence.intent for sentence in training.sentences if sentence.intent}
    if warm_start:
        names.update(warm_start.metadata.get("intents", ()))
    return sorted(names) if len(names) > 1 else []


def _text_rules(settings: Settings, training: Corpus, warm_start: WarmStart | None) -> TextRules:
    """Fit the rules for raw text. Those of an earlier model stay if they serve, since new sentences are often few."""
    if warm_start:
        inherited = try_text_rules(training, warm_start.metadata)
        if inherited.reach_enough or not settings.fit_tokenizer:
            return inherited
        log.info("With the earlier model's splitting, %s, so it is fitted anew.", inherited.summary())
    return fit_text_rules(training, settings.normalize_text, settings.fit_tokenizer, not settings.split_characters)


def _report_unreachable(rules: TextRules, training: Corpus) -> None:
    """Warn if many entities begin or end where the rules would not split raw text."""
    if not rules.reach_enough:
        log.warning("%s. For example:", rules.summary())
        for problem in rules.unreachable[:UNREACHABLE_SHOWN]:
            log.warning("%s", training.locate(problem))


def with_vectors(plan: Plan, paths: Sequence[str | Path]) -> Plan:
    """Give the plan with the pretrained vectors that it needs from these files. A warm start has its own already."""
    settings = plan.settings
    if not paths or settings.init_from:
        return plan
    files = [expanded(path) for path in paths]
    vectors = choose_vectors(files, plan.examples.text, settings.max_chars, settings.max_vectors, settings.folding)
    digests = plan.inputs | {"vectors": digest(vectors.ngrams, *vectors.values)}
    return replace(plan, vectors=vectors, inputs=digests)
