"""Recognising the sentences that need no label: those that have one already, and duplicates."""

import logging
import re
from collections.abc import Iterable
from pathlib import Path

from kerascrf._system.run_folder import RunFolder
from kerascrf._system.terminal import printable
from kerascrf.data import Corpus, ReadOptions, read
from kerascrf.data.seen import SeenSentences, fingerprint_texts
from kerascrf.errors import KerasCRFError
from kerascrf.inference import Tagger
from kerascrf.inference.tables.rows import in_blocks
from kerascrf.settings import stored_settings
from kerascrf.text.alignment import raw_text, split_texts
from kerascrf.text.documents import Splitter

log = logging.getLogger(__name__)
# White space, and the punctuation of ASCII, of typography and of Chinese.
_IGNORED = re.compile(r"[\s!-/:-@\[-`{-~\u200b-\u205e\u3001\u3002\u3008-\u3011！（），：；？]+")
_NAME_THEM = "To leave them out, name their files with --labelled."


def sentence_key(tokens: Iterable[str]) -> int:
    """Hash normalised tokens, to one value however they are cased, spaced and punctuated. It holds in one process."""
    return hash(_IGNORED.sub("", "".join(tokens)).casefold())


class LabelledSentences:
    """The sentences that a model's run has had, in any split, and those of further labelled files.

    Args:
        tagger: the model. If its file lies in a run folder, that tells what the run has had.
        files: further labelled files.
        options: how to read those.

    Attributes:
        files: every file that has been read.
    """

    def __init__(self, tagger: Tagger, files: Iterable[Path], options: ReadOptions) -> None:
        self._splitter = Splitter(tagger.metadata, refuse_unsegmented=False)
        self._is_segmented = "unsegmented_pattern" in tagger.metadata
        self._keys: set[int] = set()
        self._fingerprints: set[int] = set()
        self.files: list[Path] = []
        for path in files:
            self._add(read(path, options))
        folder = RunFolder(tagger.path.parent)
        if folder.config.is_file() and folder.is_run:
            self._add_run(folder)
        elif not self.files:
            name = printable(str(tagger.path))
            log.warning("%s is in no run folder, so its training sentences are unknown. %s", name, _NAME_THEM)

    def has(self, text: str, key: int) -> bool:
        """Tell whether a sentence or a whole record is labelled, given its text and its `sentence_key`."""
        if key in self._keys:
            return True
        [fingerprint] = fingerprint_texts(["".join(text.split())]).tolist()
        return fingerprint in self._fingerprints

    def _add_run(self, folder: RunFolder) -> None:
        """Add a run's fingerprints, which outlive its files and cover the runs that it started from, and its files.

        Only the files tell the test sentences, and the single sentences of a longer record.
        """
        has_fingerprints = folder.seen_sentences.exists()
        if has_fingerprints:
            seen = SeenSentences.load(folder.seen_sentences)
            self._fingerprints.update(seen.trained.tolist(), seen.held_out.tolist())
        settings = stored_settings(folder.config)
        for path in filter(None, [*settings.train, settings.dev, settings.test]):
            try:
                self._add(read(path, settings))
            except KerasCRFError as error:
                if path == settings.test or not has_fingerprints:
                    log.warning("%s\nThe run has used that file, and its sentences are unknown. %s", error, _NAME_THEM)

    def _add(self, corpus: Corpus) -> None:
        """Add each record whole, and as the sentences into which the model would split its text."""
        self.files += corpus.files
        texts = (raw_text(sentence, self._is_segmented) for sentence in corpus.sentences)
        for block in in_blocks(texts, len):
            for split in split_texts(self._splitter(block)):
                self._keys.add(sentence_key(split.tokens))
                if len(split.sentences) > 1:
                    self._keys.update(sentence_key(split.tokens[part]) for part in split.sentences)
