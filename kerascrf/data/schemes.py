"""Label schemes: from labels to entities, from entities to labels, and which scheme a corpus follows."""

from collections import Counter
from collections.abc import Iterable, Sequence

from kerascrf.data.spelling import canonical

Entity = tuple[int, int, str]  # start, exclusive end, type

# The prefixes of an entity's first, inner and last token, and of an entity of one token.
PREFIXES = {"BIO": "BIIB", "IO": "IIII", "IOB1": "IIII", "BIOES": "BIES", "BMES": "BMES", "BILOU": "BILU"}
SCHEMES = (*PREFIXES, "plain")


def output_scheme(scheme: str) -> str:
    """The scheme in which labels come back from a corpus or a model of this scheme."""
    return "BIO" if scheme in ("IO", "IOB1") else scheme


def entities(labels: Sequence[str]) -> list[Entity]:
    """The entities of canonical labels in any span scheme. An illegal sequence is read as conlleval reads it."""
    found: list[Entity] = []
    start, end, kind, closed = 0, 0, "", True
    for position, label in enumerate(labels):
        if label == "O":
            continue
        prefix = label[0]
        if closed or position != end or prefix in "BSU" or label[2:] != kind:
            if end:
                found.append((start, end, kind))
            start, kind = position, label[2:]
        end, closed = position + 1, prefix in "ELSU"
    if end:
        found.append((start, end, kind))
    return found


def spell(entities: Iterable[Entity], length: int, scheme: str) -> list[str]:
    """The labels of `length` tokens that hold these entities, which are in order and do not overlap."""
    labels = ["O"] * length
    for start, end, kind in entities:
        suffix = f"-{kind}" if kind else ""
        touches = start > 0 and labels[start - 1] != "O" and labels[start - 1][2:] == kind
        labels[start:end] = [prefix + suffix for prefix in _prefixes(end - start, touches, scheme)]
    return labels


def respell(labels: Sequence[str], scheme: str) -> list[str]:
    """The same entities in legal labels of `scheme`."""
    return list(labels) if scheme == "plain" else spell(entities(labels), len(labels), scheme)


def recognise(label_sequences: Iterable[Sequence[str]]) -> str:
    """The scheme of these labels, in whichever way they are written (B-PER, b_PER, PER-B, PER)."""
    sequences = list(label_sequences)
    names = canonical(Counter(label for labels in sequences for label in labels))
    if names is None:
        return "plain"
    return closest_scheme([names.get(label, "O") for label in labels] for labels in sequences)


def closest_scheme(label_sequences: Iterable[Sequence[str]]) -> str:
    """The span scheme in which the fewest entities of these canonical labels are misspelt."""
    shapes: Counter[tuple[tuple[str, ...], bool]] = Counter()
    for labels in label_sequences:
        previous = (-1, "")
        for start, end, kind in entities(labels):
            shapes[tuple(labels[start:end]), previous == (start, kind)] += 1
            previous = (end, kind)

    def misspelt(scheme: str) -> int:
        return sum(
            count
            for (labels, touches), count in shapes.items()
            if "".join(label[0] for label in labels) != _prefixes(len(labels), touches, scheme)
        )

    scheme = min(PREFIXES, key=misspelt)
    untyped = all(len(labels[0]) == 1 for labels, _ in shapes)
    return min("BMES", scheme, key=misspelt) if untyped and scheme == "BIOES" else scheme


def _prefixes(length: int, touches: bool, scheme: str) -> str:
    """The prefixes of one entity's tokens. `touches` says that an entity of its type ends where it starts."""
    first, inner, last, single = PREFIXES["BIO" if touches and scheme == "IOB1" else scheme]
    return single if length == 1 else first + inner * (length - 2) + last
