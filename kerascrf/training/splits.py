"""The sentences of a run, from wherever its settings say."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from kerascrf._system.terminal import printable, quote
from kerascrf.data import Corpus, read
from kerascrf.data.characters import split_into_characters
from kerascrf.data.corpus import join
from kerascrf.data.datasets import fetch
from kerascrf.data.reading import Source
from kerascrf.data.split import hold_out
from kerascrf.data.tagset import Tagset
from kerascrf.evaluation.scores import units
from kerascrf.settings import SPLITS, Settings
from kerascrf.training.model_card import describe_overlap
from kerascrf.training.seen import SeenSentences

log = logging.getLogger(__name__)
DEMO = Path(__file__).parents[1] / "data" / "demo"


@dataclass(frozen=True)
class Splits:
    given: dict[str, Corpus]  # as read, by split
    training: Corpus  # without what is held out
    scored: dict[str, Corpus]  # dev, and test if there is one
    seen: SeenSentences  # with those of any run that this one starts from

    def overlaps(self) -> dict[str, int]:
        """Count the sentences of each scored split that the model learns from, or has learnt from."""
        return {split: int(self.seen.trained_on(corpus).sum()) for split, corpus in self.scored.items()}

    def report(self, tagset: Tagset) -> None:
        for corpus in self.given.values():
            corpus.report()
        if "dev" not in self.given:
            log.info("No dev file is given, so %s sentences are held out.", f"{len(self.scored['dev'].sentences):,}")
        for split, count in self.overlaps().items():
            if count:
                log.warning("%s", describe_overlap(split, count, len(self.scored[split].sentences)))
        scheme = self.training.scheme
        known = {kind for state in tagset.states for *_, kind in units([state], scheme)}
        for split, corpus in self.scored.items():
            lines = {kind: s.line for s in reversed(corpus.sentences) for *_, kind in units(s.labels, scheme)}
            for kind in sorted(lines.keys() - known):
                place = f"{printable(corpus.name)}, {corpus.unit} {lines[kind]}"
                log.warning("%s: %s is in %s but not in training, so it counts as missed.", place, quote(kind), split)


def read_splits(settings: Settings, pairs: Mapping[str, Source], earlier: SeenSentences | None = None) -> Splits:
    """Read a run's sentences, and hold out its dev sentences if it has no file of them.

    Args:
        pairs: the splits that are given in Python, in place of their files.
        earlier: the sentences of the run that this one starts from.
    """
    sources: Mapping[str, Source] = {
        split: pairs.get(split, getattr(settings, split)) for split in SPLITS if getattr(settings, split)
    }
    if settings.dataset:
        sources = fetch(settings.dataset)
    elif not sources:
        log.info("No training file is given, so the demo corpus stands in.")
        sources = {split: DEMO / f"{split}.txt" for split in SPLITS}
    given: dict[str, Corpus] = {}
    for split, source in sources.items():
        name = None if getattr(settings, split) and split not in pairs else split
        first, *rest = settings.train if split == "train" and not name else [source]
        given[split] = read(first, settings, name=name, like=given.get("train"))
        given[split] = join([given[split], *(read(path, settings, like=given[split]) for path in rest)])
    used = {split: split_into_characters(x) if settings.split_characters else x for split, x in given.items()}
    if "dev" not in used:
        split_up = earlier.hold_out if earlier and settings.inherit_split else hold_out
        used["train"], used["dev"] = split_up(used["train"], settings.seed)
    scored = {split: used[split] for split in SPLITS[1:] if split in used}
    return Splits(given, used["train"], scored, SeenSentences.of(used["train"], used["dev"], earlier))
