"""A whole run: read and check the input, train, export, and score the exported model."""

import json
import logging
import shlex
import sys
from collections.abc import Iterable
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from kerascrf.data import Corpus
from kerascrf.data.reading import Source
from kerascrf.data.schemes import output_scheme
from kerascrf.data.tagset import Tagset, learn_tagset
from kerascrf.data.writing import write
from kerascrf.defaults import resolve
from kerascrf.errors import KerasCRFError
from kerascrf.evaluation.brackets import bracketed
from kerascrf.evaluation.scores import Scores, score, units
from kerascrf.inference import Tagger, load
from kerascrf.job.splits import Splits, read_splits
from kerascrf.metadata import FORMAT_VERSION, describe
from kerascrf.model_card import model_card
from kerascrf.quiet import libraries_to, messages_to
from kerascrf.run_folder import RunFolder, is_free, occupied
from kerascrf.settings import SPLITS, Settings, gather_settings
from kerascrf.terminal import printable

log = logging.getLogger(__name__)


def train(
    train: Source | None = None,
    dev: Source | None = None,
    test: Source | None = None,
    *,
    out: str | PathLike[str] | None = None,
    config: str | PathLike[str] | None = None,
    **settings: Any,
) -> Tagger:
    """Train and export a tagger, print its scores, and return it.

    Args:
        train, dev, test: each a file, or (tokens, labels) pairs. With none, the demo corpus.
        out: the run folder, new or empty. By default a fresh one under runs/.
        config: a TOML file of settings, such as an earlier run's config.toml.
        settings: any of `kerascrf.settings.Settings`, on top of `config`.
    """
    sources = {split: x for split, x in zip(SPLITS, (train, dev, test), strict=True) if x is not None}
    pairs = {split: source for split, source in sources.items() if not isinstance(source, str | PathLike)}
    chosen = gather_settings(config, settings | sources | {split: f"{split}.jsonl" for split in pairs})
    place = Path(out).expanduser() if out else None
    if place and not is_free(place):
        raise occupied(place)
    with messages_to(sys.stderr):
        splits = read_splits(chosen, pairs)
        tagset = learn_tagset(splits.training, chosen.forbid)
        splits.report()
    folder = RunFolder.create(place)
    chosen = resolve(_with_lasting_paths(chosen, splits, pairs, folder), splits.training)
    folder.write("config.toml", chosen.to_toml())
    figures, failure = _fit(chosen, splits, tagset, folder)

    tagger = load(folder.path)
    scores = {split: score_tagger(tagger, corpus) for split, corpus in splits.scored.items()}
    metrics = {"format_version": FORMAT_VERSION} | {split: x.to_dict() for split, x in scores.items()} | figures
    folder.write("metrics.json", json.dumps(metrics, indent=2) + "\n")
    folder.write("README.md", model_card(chosen, {"train": splits.training} | splits.scored, tagger.metadata, metrics))
    if failure:
        raise KerasCRFError(f"{failure} Epoch {metrics['best_epoch']}, the best so far, is exported in {folder.path}.")
    for split, figure in scores.items():
        print(f"\n{split}\n{figure.table()}")
    _show_samples(tagger, splits.scored.get("test", splits.scored["dev"]))
    print(f"\nThe model is {printable(str(tagger.path))}")
    return tagger


def score_tagger(tagger: Tagger, corpus: Corpus) -> Scores:
    found = tagger.tag([sentence.tokens for sentence in corpus.sentences])
    return score([sentence.labels for sentence in corpus.sentences], found, tagger.scheme)


def _with_lasting_paths(settings: Settings, splits: Splits, pairs: Iterable[str], folder: RunFolder) -> Settings:
    """Settings that repeat the run from anywhere. Sentences given in Python are written into the folder for that."""
    paths = {split: Path(getattr(settings, split)).expanduser() for split in SPLITS if getattr(settings, split)}
    for split in pairs:
        paths[split] = folder.path / f"{split}.jsonl"
        write(splits.given[split], paths[split], output_scheme(splits.given[split].scheme))
    absolute: dict[str, Any] = {split: str(path.resolve()) for split, path in paths.items()}
    return replace(settings, **absolute)


def _fit(settings: Settings, splits: Splits, tagset: Tagset, folder: RunFolder) -> tuple[dict[str, Any], str]:
    """Train and export. Gives the run's figures, and why it ended too soon, if it did."""
    dev, failure = splits.scored["dev"], ""
    with libraries_to(folder.library_log) as terminal:
        log.info("Watch it with: tensorboard --logdir %s", printable(shlex.quote(str(folder.logs))))
        from kerascrf.export.tagger import export_run
        from kerascrf.training.loop import Diverged, Trainer

        metadata = describe(splits.training, tagset, settings.max_chars)
        if settings.split_characters:
            metadata["split_from"] = output_scheme(splits.given["train"].scheme)
        trainer = Trainer(settings, splits.training, dev, tagset, metadata)
        try:
            trainer.fit(folder, terminal)
        except Diverged as error:
            failure = str(error)
        if not trainer.best:
            raise KerasCRFError(f"{failure} No epoch had ended, so there is no model.")
        log.info("Exporting epoch %d.", trainer.best.epoch)
        try:
            export_run(folder, [sentence.tokens for sentence in dev.sentences])
        except KerasCRFError as error:
            raise KerasCRFError(f"{failure} {error} The best epoch is kept as {folder.keras}.".strip()) from None
    figures = {"train_seconds": trainer.seconds, "train_tokens_per_s": trainer.tokens_per_s}
    return figures | {
        "workers": 1,
        "resumed_from_step": 0,
        "best_epoch": trainer.best.epoch,
        "epochs": trainer.epoch,
    }, failure


def _show_samples(tagger: Tagger, corpus: Corpus, count: int = 6) -> None:
    """Print a few short sentences, spread over the corpus, as the exported model tags them."""
    short = [sentence.tokens for sentence in corpus.sentences if 6 <= len(sentence.tokens) <= 30]
    sentences = short or [sentence.tokens[:30] for sentence in corpus.sentences]
    sentences = sentences[:: max(1, len(sentences) // count)][:count]
    print("\nTagged by the exported model:")
    for tokens, labels in zip(sentences, tagger.tag(sentences), strict=True):
        print(f"  {bracketed(tokens, units(labels, tagger.scheme))}")
