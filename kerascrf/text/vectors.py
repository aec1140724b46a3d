"""Which pretrained vectors a model keeps: those that training uses, and the most frequent others."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kerascrf._system.terminal import printable
from kerascrf.data.tokenise import UNSPACED
from kerascrf.errors import KerasCRFError
from kerascrf.text.alphabet import Folding
from kerascrf.text.encoded_corpus import EncodedCorpus
from kerascrf.text.vector_file import read_vectors

log = logging.getLogger(__name__)
Run = tuple[str, ...]  # of folded tokens


@dataclass(frozen=True)
class Vectors:
    runs: list[list[Run]]  # of one token, and perhaps of two
    values: list[np.ndarray]  # for each size, float16 [1 + runs, dim], centred and of variance 1; row 0 is zero

    @property
    def characters(self) -> str:
        return "".join({character for runs in self.runs for run in runs for token in run for character in token})


class _Choice:
    """Takes a file's entries in its order, which by custom is that of frequency. Of those that fold alike, the first.

    A run of n tokens takes n of the places.
    """

    def __init__(self, text: EncodedCorpus, max_chars: int, fold: Folding) -> None:
        self.fold = fold
        self.span, self.max_chars = 2 if text.of_characters else 1, max_chars
        self.folded = [fold(spelling[:max_chars]) for spelling in text.spellings]
        self.tokens = set(self.folded[1:])
        forms = text.forms[1 : len(text.forms) * (self.span > 1)]
        pairs = np.unique(forms[:-1] * np.int64(len(self.folded)) + forms[1:]).tolist()
        self.used = {self.folded[pair // len(self.folded)] + self.folded[pair % len(self.folded)] for pair in pairs}
        self.taken: dict[str, Run] = {}
        self.room = self.room_for_used = 0

    def wanted(self, word: str) -> bool:
        word = self.fold(word[: self.max_chars]).replace("\0", "\ufffd")
        run = (word,) if self.span == 1 or word in self.tokens else tuple(word)
        used = word in self.tokens or word in self.used
        if word in self.taken or not len(word) > 0 or len(run) > self.span:
            return False
        if len(run) > 1 and not UNSPACED.search(word):  # letters of a spaced script would spell words by chance
            return False
        if len(run) > (self.room_for_used if used else self.room):
            return False
        self.room_for_used -= len(run) * used
        self.room -= len(run)
        self.taken[word] = run
        return True


def choose_vectors(paths: Sequence[Path], text: EncodedCorpus, max_chars: int, limit: int, fold: Folding) -> Vectors:
    """At most `limit` vectors from these files: for tokens, and in a text of characters, for bigrams too."""
    choice, parts = _Choice(text, max_chars, fold), list[np.ndarray]()
    for path in paths:
        choice.room = choice.room_for_used = limit // len(paths)
        found = [values for _, values in read_vectors(path, choice.wanted) if len(values)]
        if found and parts and found[0].shape[1] != parts[0].shape[1]:
            widths = f"{found[0].shape[1]:,} numbers, and those before it {parts[0].shape[1]:,}"
            raise KerasCRFError(printable(f"{path}: its vectors have {widths}. Give files of one width."))
        parts += _standardised(found)
    runs, counts = list(choice.taken.values()), text.counts
    covered = np.array([word in choice.taken for word in choice.folded])
    if not counts[covered].sum() and not choice.used & choice.taken.keys():
        names = printable(", ".join(map(str, paths)))
        raise KerasCRFError(f"{names}: none of its words is in the training text. Give UTF-8 vectors of its language.")

    sizes = np.fromiter(map(len, runs), int)
    unused = np.array([word not in choice.tokens and word not in choice.used for word in choice.taken])
    order = np.argsort(unused, kind="stable")
    kept = np.sort(order[sizes[order].cumsum() <= limit])
    log.info(
        "Vectors cover %.1f%% of the training tokens and %.1f%% of the distinct ones%s. The model keeps %s, of which "
        "training never sees %s.",
        100 * counts[covered].sum() / counts.sum(),
        100 * covered[1:].mean(),
        f", and {np.count_nonzero(~unused & (sizes > 1)):,} bigrams" * (choice.span > 1),
        *(f"{count:,}" for count in (len(kept), unused[kept].sum())),
    )
    values, by_size = np.concatenate(parts), [kept[sizes[kept] == n] for n in range(1, sizes[kept].max() + 1)]
    return Vectors(
        [[runs[x] for x in rows] for rows in by_size], [np.pad(values[x], [(1, 0), (0, 0)]) for x in by_size]
    )


def _standardised(parts: list[np.ndarray]) -> list[np.ndarray]:
    """Files differ a hundredfold in scale."""
    count = max(1, sum(map(len, parts)))
    mean = sum(part.sum(axis=0, dtype=np.float64) for part in parts) / count
    deviation = np.sqrt(sum(((part - mean) ** 2).mean(axis=1).sum() for part in parts) / count) or 1
    return [((part - mean) / deviation).astype(np.float16) for part in parts]
