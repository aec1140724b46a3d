"""Transition constraints: which labels may start a sentence, follow each other, and end it."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from kerascrf.data.label_spelling import canonical_labels, is_span_label
from kerascrf.data.schemes import PREFIXES, SCHEMES
from kerascrf.errors import KerasCRFError

_SPECIAL = re.compile(r"<.*>|\[.*\]")  # such as <pad> or [CLS]


class AllowedTransitions(NamedTuple):
    """The transitions that a CRF's paths may take."""

    pairs: np.ndarray  # bool [labels, labels]: label i may be followed by label j
    first: np.ndarray  # bool [labels]
    last: np.ndarray  # bool [labels]


def allowed_transitions(
    labels: Sequence[str], scheme: str | None = None, forbid: Iterable[Sequence[str]] = ()
) -> AllowedTransitions:
    """Work out which transitions a label scheme allows.

    Args:
        labels: the names, by id.
        scheme: such as "BIO", "BIOES" or "plain". By default it is recognised from the names.
        forbid: further pairs of labels to rule out.

    Returns:
        The masks `pairs` [labels, labels], `first` [labels] and `last` [labels].
    """
    labels = list(labels)
    if len(set(labels)) != len(labels):
        raise KerasCRFError(f"labels: expected distinct names, but got {labels}")
    scheme, names = read_labels(labels, scheme)
    # A sentence's edges behave like the label O.
    table = _may_follow([*names, "O"], scheme)
    for pair in forbid:
        if isinstance(pair, str) or len(pair) != 2 or not set(pair) <= set(labels):
            raise KerasCRFError(f"forbid: expected pairs of the labels {labels}, but got {pair!r}")
        table[labels.index(pair[0]), labels.index(pair[1])] = False
    return AllowedTransitions(table[:-1, :-1], table[-1, :-1], table[:-1, -1])


def read_labels(labels: Sequence[str], scheme: str | None = None) -> tuple[str, list[str]]:
    """Recognise the scheme of a list of label names, and spell them canonically.

    Args:
        labels: the names, by id. Among span labels, a stray such as `<pad>` reads as O.
        scheme: if given, the names are checked against it.

    Returns:
        The scheme, and the canonical label for each id.
    """
    if scheme not in (None, *SCHEMES):
        raise KerasCRFError(f"scheme: expected one of {', '.join(SCHEMES)}, but got {scheme!r}")
    # With no counts to go by, a typed span label outweighs any strays, and O beside bare types is IO only if told so.
    weights = {label: 1 if label == "O" else 2 + 2 * len(labels) * is_span_label(label) for label in labels}
    ordinary = {label: weight for label, weight in weights.items() if not _SPECIAL.fullmatch(label)}
    names = canonical_labels(ordinary, spans=scheme == "IO")
    prefixes = {name[0] for name in (names or {}).values()} - {"O"}
    scheme = scheme or _scheme_of_names(labels, names or {}, prefixes)
    if scheme == "plain":
        return scheme, list(labels)
    if names is None or not prefixes <= set(PREFIXES["BIO" if scheme == "IOB1" else scheme]):
        raise KerasCRFError(f"labels: expected labels of the scheme {scheme}, but got {list(labels)}")
    return scheme, [names.get(label, "O") for label in labels]


def _scheme_of_names(labels: Sequence[str], names: dict[str, str], prefixes: set[str]) -> str:
    """Recognise a scheme by the prefixes in use.

    Names alone cannot tell IOB1 from BIO. Bare letters that could not both open and close an entity are plain.
    """
    typed = "O" in labels and all(map(is_span_label, names))
    if prefixes == {"I"}:
        return "IO"
    for scheme in ("BIO", "BIOES", "BMES", "BILOU"):
        first, _, last, single = tuple(PREFIXES[scheme])
        needed = {first} if first == single else {first, last}
        if needed <= prefixes <= set(PREFIXES[scheme]) or (typed and prefixes == {single}):
            return scheme
    if typed and prefixes:
        raise KerasCRFError(f"labels: {list(labels)} are of no scheme. Add the missing ones, or say scheme='plain'.")
    return "plain"


def _may_follow(names: list[str], scheme: str) -> np.ndarray:
    """Tabulate which canonical label may follow which: bool [before, after]."""
    if scheme in ("plain", "IO"):
        return np.ones((len(names), len(names)), bool)
    prefixes = np.array([name[0] for name in names])
    kinds = np.unique([name[2:] for name in names], return_inverse=True)[1]
    same_type = (prefixes != "O")[:, None] & (kinds[:, None] == kinds)
    if scheme in ("BIO", "IOB1"):
        needs_same_type = prefixes == ("I" if scheme == "BIO" else "B")
        return same_type | ~needs_same_type
    first, inner, last, _ = tuple(PREFIXES[scheme])
    is_open = np.isin(prefixes, [first, inner])
    continues = np.isin(prefixes, [inner, last])
    return np.where(is_open[:, None], same_type & continues, ~continues)
