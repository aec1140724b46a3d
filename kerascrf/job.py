"""A whole run: read and check the input, train, export, and score the exported model."""

import json
import logging
import shlex
import sys
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from kerascrf.data import Corpus, read
from kerascrf.data.reading import Source
from kerascrf.data.split import hold_out
from kerascrf.data.tagset import learn_tagset
from kerascrf.data.writing import write
from kerascrf.defaults import resolve
from kerascrf.errors import KerasCRFError
from kerascrf.evaluation.brackets import bracketed
from kerascrf.evaluation.scores import score, units
from kerascrf.inference import Tagger, load
from kerascrf.metadata import FORMAT_VERSION, describe
from kerascrf.quiet import libraries_to, messages_to
from kerascrf.run_folder import RunFolder, is_free, occupied
from kerascrf.settings import SPLITS, Settings, gather_settings
from kerascrf.terminal import printable, quote

log = logging.getLogger(__name__)
DEMO = Path(__file__).parent / "data" / "demo"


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
        corpora = _read(chosen, pairs)
    return _run(chosen, corpora, pairs, place)


def export(path: str | PathLike[str]) -> None:
    """Export a run folder's model again. Of a run that was killed, that is its last checkpoint."""
    folder = RunFolder(Path(path).expanduser())
    if not (folder.keras.is_file() or folder.checkpoint.is_file()):
        raise KerasCRFError(printable(f"There is no model at {folder.keras}. Name the folder of a run."))
    folder.logs.mkdir(exist_ok=True)
    with libraries_to(folder.logs / "libraries.log"):
        from kerascrf.export.tagger import export_run

        export_run(folder, [sentence.tokens for sentence in read(DEMO / "dev.txt").sentences])
    print(printable(f"Exported {folder.path / 'model.onnx'} and {folder.path / 'saved_model'}"))


def _read(settings: Settings, pairs: Mapping[str, Source]) -> dict[str, Corpus]:
    sources = {split: pairs.get(split, getattr(settings, split)) for split in SPLITS if getattr(settings, split)}
    if not sources:
        log.info("No training file is given, so this run learns from the demo corpus.")
        sources = {split: DEMO / f"{split}.txt" for split in SPLITS}
    corpora: dict[str, Corpus] = {}
    for split, source in sources.items():
        name = None if getattr(settings, split) and split not in pairs else split
        corpora[split] = read(source, settings, name=name, like=corpora.get("train"))
    for corpus in corpora.values():
        corpus.report()
    return corpora


def _run(settings: Settings, corpora: dict[str, Corpus], pairs: Mapping[str, Source], out: Path | None) -> Tagger:
    training, dev = (
        (corpora["train"], corpora["dev"]) if "dev" in corpora else hold_out(corpora["train"], settings.seed)
    )
    tagset = learn_tagset(corpora["train"], settings.forbid)
    folder = RunFolder.create(out)
    paths = {split: Path(getattr(settings, split)).expanduser() for split in SPLITS if getattr(settings, split)}
    for split in pairs:  # kept, so that config.toml can repeat the run
        paths[split] = folder.path / f"{split}.jsonl"
        write(corpora[split], paths[split], tagset.scheme)
    settings = resolve(replace(settings, **{split: str(path.resolve()) for split, path in paths.items()}), training)
    folder.write("config.toml", settings.to_toml())
    scored = {"dev": dev} | {split: corpora[split] for split in corpora if split == "test"}

    with libraries_to(folder.logs / "libraries.log") as terminal:
        if "dev" not in corpora:
            log.info("No dev file is given, so %s sentences are held out.", f"{len(dev.sentences):,}")
        for split, corpus in scored.items():
            _report_unseen(split, corpus, training)
        log.info("Watch it with: tensorboard --logdir %s", printable(shlex.quote(str(folder.logs))))

        from kerascrf.export.tagger import export_run
        from kerascrf.training.loop import Diverged, Trainer

        trainer = Trainer(settings, training, dev, tagset, describe(training, tagset, settings.max_chars))
        failure = None
        try:
            trainer.fit(folder, terminal)
        except Diverged as error:
            failure = error
        if not trainer.best:
            raise KerasCRFError(f"{failure} No epoch had ended, so there is no model.")
        log.info("Exporting epoch %d.", trainer.best.epoch)
        export_run(folder, [sentence.tokens for sentence in dev.sentences])

    tagger = load(folder.path)
    metrics: dict[str, Any] = {"format_version": FORMAT_VERSION}
    for split, corpus in scored.items():
        found = tagger.tag([sentence.tokens for sentence in corpus.sentences])
        scores = score([sentence.labels for sentence in corpus.sentences], found, tagset.scheme)
        metrics[split] = scores.to_dict()
        print(f"\n{split}\n{scores.table()}")
    metrics |= {"train_seconds": trainer.seconds, "train_tokens_per_s": trainer.tokens_per_s}
    metrics |= {"workers": 1, "resumed_from_step": 0, "best_epoch": trainer.best.epoch, "epochs": trainer.epoch}
    folder.write("metrics.json", json.dumps(metrics, indent=2) + "\n")
    if failure:
        raise KerasCRFError(f"{failure} Epoch {trainer.best.epoch}, the best so far, is exported in {folder.path}.")
    _show_samples(tagger, corpora.get("test", dev))
    print(f"\nThe model is {printable(str(folder.path / 'model.onnx'))}")
    return tagger


def _report_unseen(split: str, corpus: Corpus, training: Corpus) -> None:
    known = {kind for sentence in training.sentences for _, _, kind in units(sentence.labels, training.scheme)}
    for sentence in corpus.sentences:
        for kind in sorted({kind for _, _, kind in units(sentence.labels, corpus.scheme)} - known):
            known.add(kind)
            place = f"{printable(corpus.name)}, {corpus.unit} {sentence.line}"
            log.warning("%s: %s is in %s but not in training, so it counts as missed.", place, quote(kind), split)


def _show_samples(tagger: Tagger, corpus: Corpus, count: int = 6) -> None:
    """Print a few short sentences, spread over the corpus, as the exported model tags them."""
    short = [sentence.tokens for sentence in corpus.sentences if 6 <= len(sentence.tokens) <= 30]
    sentences = short or [sentence.tokens[:30] for sentence in corpus.sentences]
    sentences = sentences[:: max(1, len(sentences) // count)][:count]
    print("\nTagged by the exported model:")
    for tokens, labels in zip(sentences, tagger.tag(sentences), strict=True):
        print(f"  {bracketed(tokens, units(labels, tagger.scheme))}")
