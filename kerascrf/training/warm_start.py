"""What a run takes over from the one that `init_from` names, before any weights."""

import json
import logging
import zipfile
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Self

from kerascrf._system.run_folder import RunFolder
from kerascrf._system.terminal import printable, quote
from kerascrf.data import Corpus, Sentence
from kerascrf.data.schemes import entities, output_scheme, spans_to_labels
from kerascrf.errors import KerasCRFError
from kerascrf.inference import load
from kerascrf.inference.metadata import check_version
from kerascrf.settings import NETWORK, Settings, stored_settings
from kerascrf.text.encoded_corpus import EncodedCorpus
from kerascrf.training.resuming import text_digest
from kerascrf.training.seen import SeenSentences
from kerascrf.training.splits import read_splits

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class WarmStart:
    folder: RunFolder
    settings: Settings
    metadata: dict[str, Any]
    states: list[str]

    @classmethod
    def open(cls, path: Path) -> Self:
        folder = RunFolder.open(path.parent if path.suffix in (".keras", ".onnx") else path)
        try:
            with zipfile.ZipFile(folder.best) as archive:
                layers = json.loads(archive.read("config.json"))["config"]["layers"]
            [crf] = (layer["config"] for layer in layers if layer["name"] == "crf")
            metadata, states = crf["metadata"], crf["tagset"]["states"]
        except (zipfile.BadZipFile, LookupError, TypeError, ValueError):
            raise KerasCRFError(printable(f"{folder.best} is damaged, or is no kerascrf model.")) from None
        check_version(metadata, folder.best)
        states = states["config"]["value"] if isinstance(states, dict) else states  # Keras wraps a tuple
        return cls(folder, stored_settings(folder.config), metadata, states)

    def settings_for(self, settings: Settings, named: Collection[str]) -> Settings:
        """`settings` with the earlier network, which they may repeat but not change. `named` ones are not defaults."""
        defaults = {setting.name: setting.default for setting in fields(Settings)}
        for name in NETWORK:
            wanted, kept = getattr(settings, name), getattr(self.settings, name)
            if name == "vectors":  # the model holds them, so the files need not be where they were
                wanted, kept = (tuple(Path(path).name for path in paths) for paths in (wanted, kept))
            if wanted not in (None, kept) and (name in named or wanted != defaults[name]):
                raise KerasCRFError(
                    printable(f"{name} is {quote(kept or 'none')} in {self.folder.path}, and init_from keeps that ")
                    + "run's network. Leave the setting out, or train afresh."
                )
        network = {name: getattr(self.settings, name) for name in NETWORK}
        return replace(
            settings, init_from=str(self.folder.path), forbid=settings.forbid or self.settings.forbid, **network
        )

    def seen_sentences(self) -> SeenSentences | None:
        """Give the run's sentences. Of a run that did not record them, read its files again if they are unchanged."""
        if self.folder.seen_sentences.exists():
            return SeenSentences.load(self.folder.seen_sentences)
        with suppress(KerasCRFError, OSError, KeyError, ValueError):
            splits = read_splits(self.settings, {})
            text = EncodedCorpus.of([sentence.tokens for sentence in splits.training.sentences])
            if text_digest(text) == json.loads(self.folder.inputs.read_bytes())["training sentences"]:
                return splits.seen
        log.warning(
            "What %s was trained on is not known, since its files have changed or moved. If it had some of the dev or "
            "test sentences, their scores are too high: give --dev a file that it has not seen.",
            printable(str(self.folder.path)),
        )
        return None

    def check(self, corpus: Corpus) -> None:
        if corpus.task != self.metadata["task"]:
            tasks = f"is labelled for {corpus.task}, and the model in {self.folder.path} for {self.metadata['task']}"
            raise KerasCRFError(printable(f"{corpus.name} {tasks}. Name a run of the same task."))

    def missing_types(self, corpus: Corpus) -> set[str]:
        """The entity types that the model knows, and of which the corpus has none."""
        present = {label[2:] for sentence in corpus.sentences for label in sentence.labels}
        return {state[2:] for state in self.states if state != "O"} - present if corpus.task == "entities" else set()

    def filled_in(self, corpus: Corpus, types: set[str]) -> Corpus:
        """The corpus with the model's own entities of these types, wherever it says O. Else they would be unlearnt."""
        found, scheme = load(self.folder.path).tag([s.tokens for s in corpus.sentences]), output_scheme(corpus.scheme)

        def fill(sentence: Sentence, tagged: list[str]) -> Sentence:
            more = [x for x in entities(tagged) if x[2] in types and set(sentence.labels[x[0] : x[1]]) == {"O"}]
            pairs = zip(spans_to_labels(more, len(tagged), scheme), sentence.labels, strict=True)
            return replace(sentence, labels=[own if added == "O" else added for added, own in pairs], strict=None)

        return replace(corpus, sentences=list(map(fill, corpus.sentences, found)))
