"""Fingerprints of the sentences that a model has learnt from, so that none of them passes for held out."""

import hashlib
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from kerascrf._system.files import publish
from kerascrf._system.terminal import printable
from kerascrf.data import Corpus
from kerascrf.data.split import hold_out
from kerascrf.errors import KerasCRFError

LEAST_TO_SPLIT = 10  # distinct new sentences; of fewer, a tenth would be none


def fingerprints(corpus: Corpus) -> np.ndarray:
    """Give uint64 [sentences]: a hash of each sentence's characters, the same however they are split into tokens."""
    texts = ("".join(sentence.tokens).encode(errors="surrogatepass") for sentence in corpus.sentences)
    return np.frombuffer(b"".join(hashlib.blake2b(text, digest_size=8).digest() for text in texts), "<u8")


@dataclass(frozen=True)
class SeenSentences:
    """The sentences of a run and of the runs that it started from."""

    trained: np.ndarray
    held_out: np.ndarray  # those that have only ever chosen an epoch

    @classmethod
    def of(cls, training: Corpus, dev: Corpus, earlier: "SeenSentences | None") -> Self:
        trained, held_out = fingerprints(training), fingerprints(dev)
        if earlier:
            trained, held_out = np.append(trained, earlier.trained), np.append(held_out, earlier.held_out)
        return cls(np.unique(trained), np.setdiff1d(held_out, trained))

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            with np.load(path, allow_pickle=False) as archive:
                return cls(archive["trained"], archive["held_out"])
        except (zipfile.BadZipFile, EOFError, KeyError, ValueError):
            raise KerasCRFError(printable(f"{path} is damaged. Restore it, or remove it.")) from None

    def save(self, path: Path) -> None:
        with publish(path) as draft:
            np.savez(draft, trained=self.trained, held_out=self.held_out)

    def trained_on(self, corpus: Corpus) -> np.ndarray:
        """Give bool [sentences]: whether training has had each of the corpus's sentences."""
        return np.isin(fingerprints(corpus), self.trained)

    def hold_out(self, corpus: Corpus, seed: int) -> tuple[Corpus, Corpus]:
        """Split a corpus into (train, dev): what was held out stays so, and a tenth of the new sentences joins it.

        Only if that leaves a side empty is a tenth of all sentences held out, seen or not.
        """
        keys = fingerprints(corpus)
        is_dev = np.isin(keys, self.held_out)
        is_new = ~is_dev & ~np.isin(keys, self.trained)
        if len(set(keys[is_new])) >= (LEAST_TO_SPLIT if is_dev.any() else 2):
            _, new_dev = hold_out(_chosen(corpus, is_new), seed)
            is_dev |= np.isin(keys, fingerprints(new_dev))
        if is_dev.all() or not is_dev.any():
            return hold_out(corpus, seed)
        return _chosen(corpus, ~is_dev), replace(_chosen(corpus, is_dev), name=f"{corpus.name} (held out)", problems=[])


def _chosen(corpus: Corpus, chosen: np.ndarray) -> Corpus:
    return replace(corpus, sentences=[corpus.sentences[number] for number in np.flatnonzero(chosen)])
