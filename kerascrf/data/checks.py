"""Problems that show only across a corpus: misspelt types, sentences labelled in two ways, leaks between splits."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping
from difflib import get_close_matches

from kerascrf._system.terminal import printable, quote
from kerascrf.data.corpus import Corpus, Problem, Sentence

_MOST_TYPES_COMPARED = 500  # looking for typing mistakes is quadratic in the number of types


def near_duplicates(counts: Mapping[str, int], plain: bool) -> Iterator[tuple[str, str]]:
    """Each type that looks like a slip for a commoner one, with that one.

    Plain tag sets mean their near misses (NN and NNS, PRP and PRP$), so there only case and a full stop count.
    """
    usual: dict[str, str] = {}
    for name, count in Counter(counts).most_common():
        key = unicodedata.normalize("NFKC", name).casefold()
        key = (key.rstrip(".") if plain else re.sub(r"[\W_]", "", key)) or key
        if key in usual:
            yield name, usual[key]
            continue
        if not plain and len(usual) < _MOST_TYPES_COMPARED:
            common = [other for other in usual if counts[usual[other]] >= 5 * count and _digits(other) == _digits(key)]
            slips = [other for other in get_close_matches(key, common, cutoff=0.8) if _one_slip(key, other)]
            short = [other for other in usual if _abbreviates(key, other) or _abbreviates(other, key)]
            if slips or short:
                yield name, usual[(slips or short)[0]]
        usual[key] = name


def _digits(name: str) -> list[str]:
    return re.findall(r"\d+", name)


def _one_slip(name: str, other: str) -> bool:
    """Whether at most one letter is added and one lost; swapped letters count as none."""
    return (Counter(name) - Counter(other)).total() <= 1 >= (Counter(other) - Counter(name)).total()


def _abbreviates(short: str, long: str) -> bool:
    return long == f"{short}s" or (short, long[:6]) in {("per", "person"), ("loc", "locati"), ("org", "organi")}


def conflicts(corpus: Corpus) -> list[Problem]:
    """Sentences that were seen before with other labels."""
    first: dict[tuple[str, ...], Sentence] = {}
    problems = []
    for sentence in corpus.sentences:
        earlier = first.setdefault(tuple(sentence.tokens), sentence)
        if earlier.labels != sentence.labels:
            token, here, there = next(
                row for row in zip(sentence.tokens, sentence.labels, earlier.labels, strict=True) if row[1] != row[2]
            )
            message = f"the same sentence is at {corpus.unit} {earlier.line}, where {quote(token)} is {quote(there)}"
            problems.append(Problem(sentence.line, "conflicting labels", f"{message} and not {quote(here)}."))
    return problems


def overlap(corpus: Corpus, other: Corpus) -> list[Problem]:
    """The sentences of `corpus` that `other` has too."""
    lines = {tuple(sentence.tokens): sentence.line for sentence in reversed(other.sentences)}
    place = f"{printable(other.name)}, {other.unit}"
    return [
        Problem(
            sentence.line, "overlap between splits", f"{quote(' '.join(sentence.tokens))} is also in {place} {line}."
        )
        for sentence in corpus.sentences
        if (line := lines.get(tuple(sentence.tokens))) is not None
    ]
