"""Label schemes: from labels to entities, from entities to labels, and which scheme a corpus follows."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

from kerascrf.data.label_spelling import UNKNOWN, canonical_labels
from kerascrf.data.trigrams import Trigram, Trigrams

TokenSpan = tuple[int, int, str]  # start, exclusive end, type

# The prefixes of an entity's first, inner and last token, and of an entity of one token.
PREFIXES = {"BIO": "BIIB", "IO": "IIII", "IOB1": "IIII", "BIOES": "BIES", "BMES": "BMES", "BILOU": "BILU"}
SCHEMES = (*PREFIXES, "plain")
# What a prefix says of its token, in every scheme.
OPENING_PREFIXES = "BSU"  # it is the first of an entity
CONTINUING_PREFIXES = "IMEL"  # it goes on with the entity before it, if that is of its type and not closed
CLOSING_PREFIXES = "ELSU"  # it is the last of an entity
_NO_ENTITY = frozenset(("O", UNKNOWN))


def output_scheme(scheme: str) -> str:
    """Name the scheme in which labels come back from a corpus or a model of this scheme."""
    return "BIO" if scheme in ("IO", "IOB1") else scheme


def continues_entity(label: str, scheme: str) -> bool:
    """Tell whether a label goes on with the entity of the token before it, in a legal sequence.

    Args:
        label: a canonical label.
        scheme: one in which labels come back (see `output_scheme`). Plain labels continue nothing.
    """
    return scheme != "plain" and label[0] in CONTINUING_PREFIXES


def entity_type(label: str, scheme: str) -> str | None:
    """Give the type that a canonical label marks, or None if it marks no entity. A plain label is its own type."""
    if scheme == "plain":
        return None if label == UNKNOWN else label
    return None if label in _NO_ENTITY else label[2:]


def in_one_entity(before: str, label: str, scheme: str) -> bool:
    """Tell whether two neighbouring canonical labels lie in one entity, also where the pair is illegal."""
    return scheme != "plain" and entities([before, label]) == [(0, 2, label[2:])]


def entities(labels: Sequence[str]) -> list[TokenSpan]:
    """Find the entities of a sentence. An illegal sequence is read as conlleval reads it.

    Args:
        labels: canonical labels in any span scheme, one for each token.

    Returns:
        The start, exclusive end and type of each entity, in order.
    """
    found: list[TokenSpan] = []
    start, end, kind, closed = 0, 0, "", True
    for position, label in enumerate(labels):
        if label in _NO_ENTITY:
            continue
        prefix = label[0]
        if closed or position != end or prefix in OPENING_PREFIXES or label[2:] != kind:
            if end:
                found.append((start, end, kind))
            start, kind = position, label[2:]
        end, closed = position + 1, prefix in CLOSING_PREFIXES
    if end:
        found.append((start, end, kind))
    return found


def legal_entities(labels: Sequence[str], scheme: str) -> list[TokenSpan]:
    """Find only those entities whose labels are spelt as the scheme asks."""
    found = entities(labels)
    legal = convert_scheme(labels, scheme)
    return [(start, end, kind) for start, end, kind in found if legal[start:end] == list(labels[start:end])]


def spans_to_labels(entities: Iterable[TokenSpan], length: int, scheme: str) -> list[str]:
    """Write entities as a label for each token.

    Args:
        entities: the start, exclusive end and type of each, in order and without overlaps.
        length: the number of tokens.
        scheme: any but "plain".
    """
    labels = ["O"] * length
    previous = None
    for start, end, kind in entities:
        needs_b = scheme == "IOB1" and previous == (start, kind)  # only there does IOB1 write B-
        first, inner, last, single = _labels_of_type(kind, "BIO" if needs_b else scheme)
        labels[start:end] = [single] if end - start == 1 else [first, *[inner] * (end - start - 2), last]
        previous = (end, kind)
    return labels


def convert_scheme(labels: Sequence[str], scheme: str) -> list[str]:
    """Write the entities of a sentence as legal labels of a scheme, which also repairs illegal ones.

    Args:
        labels: canonical labels in any span scheme. An entity that may run on into an unknown label is left open there.
        scheme: the one to write. With "plain", the labels stay as they are.
    """
    if scheme == "plain":
        return list(labels)
    if UNKNOWN not in labels:
        return spans_to_labels(entities(labels), len(labels), scheme)
    spelt = spans_to_labels(open_entities(labels), len(labels), scheme)
    return [UNKNOWN if label == UNKNOWN else new for label, new in zip(labels, spelt, strict=True)]


def open_entities(labels: Sequence[str]) -> list[TokenSpan]:
    """Find the entities, and widen each over any unknown token beside it that its labels run on into."""
    unknown = [label == UNKNOWN for label in labels] + [False]  # the last stands for both edges of the sentence
    widened = []
    for start, end, kind in entities(labels):
        if unknown[start - 1] and labels[start][0] in CONTINUING_PREFIXES:
            start -= 1
        if unknown[end] and labels[end - 1][0] not in CLOSING_PREFIXES:
            end += 1
        widened.append((start, end, kind))
    return widened


def convert_partial_labels(labels: Sequence[str], source: str, target: str) -> list[str]:
    """Convert labels from one scheme to another, without claiming what an unknown label leaves open.

    BIO does not say whether an entity ends before an unknown label. So where the target marks the ends of entities,
    the label before an unknown one becomes unknown too.
    """
    spelt = convert_scheme(labels, target)
    gains_ends = output_scheme(source) == "BIO" and output_scheme(target) not in ("BIO", "plain")
    if gains_ends and UNKNOWN in labels:
        for position, following in enumerate(labels[1:]):
            if following == UNKNOWN and spelt[position] != "O":
                spelt[position] = UNKNOWN
    return spelt


def recognise_scheme(label_sequences: Iterable[Sequence[str]]) -> str:
    """Recognise the scheme of these labels, in whichever way they are written (B-PER, b_PER, PER-B, PER)."""
    trigrams = Trigrams(label_sequences)
    names = canonical_labels(trigrams.labels())
    return "plain" if names is None else closest_scheme(trigrams.renamed(names), trigrams.counts)


def closest_scheme(trigrams: list[Trigram], counts: list[int]) -> str:
    """Find the span scheme in which the fewest labels are illegal, given canonical trigrams and their counts."""
    shapes: Counter[tuple[str, ...]] = Counter()
    for trigram, count in zip(trigrams, counts, strict=True):
        shapes[_shape(trigram)] += count

    def misspelt(scheme: str) -> int:
        return sum(count for shape, count in shapes.items() if convert_scheme(shape, scheme)[1] != shape[1])

    scheme = min(PREFIXES, key=misspelt)
    untyped = all(len(label) == 1 or label == UNKNOWN for _, label, _ in trigrams)
    if untyped and scheme == "BIOES":  # segmentation is BMES by custom, also where no word has an inner character
        return min("BMES", scheme, key=misspelt)
    return scheme


def _shape(trigram: Trigram) -> tuple[str, ...]:
    """Reduce a trigram's types to all that legality depends on: whether each is that of the middle label."""
    kind = trigram[1][2:]

    def abstract(label: str) -> str:
        if label in _NO_ENTITY:
            return label
        return f"{label[0]}-same" if label[2:] == kind else f"{label[0]}-other"

    return tuple(map(abstract, trigram))


@lru_cache(maxsize=4096)
def _labels_of_type(kind: str, scheme: str) -> list[str]:
    return [f"{prefix}-{kind}" if kind else prefix for prefix in PREFIXES[scheme]]
