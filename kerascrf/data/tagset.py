"""The labels that a user sees, and the states that the network uses for them.

Entities are BIOES inside, whatever the file's scheme: it learns better, and an entity's probability is then that
of one run of states.
"""

import difflib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property, lru_cache
from itertools import chain, islice, pairwise, repeat
from typing import Any, Self

import numpy as np

from kerascrf._system.terminal import printable, quote
from kerascrf.data.constraints import allowed_transitions
from kerascrf.data.corpus import Corpus
from kerascrf.data.schemes import PREFIXES, continues_entity, convert_scheme, entities, output_scheme
from kerascrf.data.spelling import UNKNOWN
from kerascrf.errors import KerasCRFError

MAX_STATES = 2000  # the transitions, and the time to decode a token, grow with the square of this


@dataclass(frozen=True)
class Tagset:
    scheme: str  # of the labels that come back
    states: tuple[str, ...]
    forbid: tuple[tuple[str, str], ...] = ()  # pairs of labels
    # In IO and IOB1 an entity's first known token does not say whether the unknown one before it belongs to it.
    open_starts: bool = field(default=False, repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        """Give the fields as a model or a teacher stores them."""
        return asdict(self)

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        """Rebuild a tagset from the result of `to_dict`, also after JSON or Keras has serialised it.

        Raises:
            LookupError, TypeError, ValueError: `stored` is no tagset.
        """
        states = _stored_tuple(stored["states"])
        pairs = map(_stored_tuple, _stored_tuple(stored["forbid"]))
        forbid = tuple((first, second) for first, second in pairs)
        return cls(stored["scheme"], states, forbid, stored.get("open_starts", False))

    @property
    def inner_scheme(self) -> str:
        return "plain" if self.scheme == "plain" else "BIOES"

    @cached_property
    def state_labels(self) -> list[str]:
        """The label of each state."""
        if self.scheme == "plain":
            return list(self.states)
        prefixes = dict(zip("BIESO", PREFIXES[self.scheme] + "O", strict=True))
        return [prefixes[state[0]] + state[1:] for state in self.states]

    @property
    def labels(self) -> list[str]:
        return list(dict.fromkeys(self.state_labels))

    @property
    def continues(self) -> list[bool]:
        """Whether each state goes on with the entity of the token before."""
        return [continues_entity(state, self.inner_scheme) for state in self.states]

    @property
    def forbidden_states(self) -> list[tuple[str, str]]:
        named = list(zip(self.states, self.state_labels, strict=True))
        return [
            (a, b) for first, second in self.forbid for a, x in named if x == first for b, y in named if y == second
        ]

    def encode(self, sentences: Iterable[Sequence[str]]) -> np.ndarray:
        """All these sentences' labels end to end, as rows of `choices`; -1 for one that this tagset lacks.

        A sentence with every label known has one path, and its rows are that path's states.
        """
        states = {state: row for row, state in enumerate(self.states)}
        labels = {label: row for row, label in enumerate([*self.labels, UNKNOWN], len(states))}
        kinds = {label: row for row, label in enumerate(self.labels, len(states) + len(labels)) if self.open_starts}

        def rows(given: Sequence[str]) -> Iterator[int]:
            if UNKNOWN in given:
                pairs = pairwise(["", *given])
                return (kinds[x] if before == UNKNOWN and x in kinds else labels.get(x, -1) for before, x in pairs)
            return map(states.get, convert_scheme(given, self.inner_scheme), repeat(-1))

        return np.fromiter(chain.from_iterable(map(rows, sentences)), np.int32)

    def decode(self, states: np.ndarray, lengths: Iterable[int]) -> list[list[str]]:
        """The labels of sentences of these lengths, from their states end to end."""
        labels = iter(np.array(self.state_labels, object)[states].tolist())
        return [list(islice(labels, length)) for length in lengths]

    @cached_property
    def choices(self) -> np.ndarray:
        """bool [rows, states]: each state alone, those of each label, all of them, and those of each label's type."""
        of_labels = np.array(self.labels)[:, None] == np.array(self.state_labels)
        of_types = np.array([[state[1:] == label[1:] for state in self.states] for label in self.labels])
        return np.concatenate([np.eye(len(self.states), dtype=bool), of_labels, np.ones_like(of_labels[:1]), of_types])

    @property
    def unknown(self) -> int:
        """The row of `choices` that allows every state."""
        return len(self.states) + len(self.labels)

    def allowed(self, sentences: Iterable[Sequence[str]]) -> np.ndarray:
        """bool [tokens, states]: what these sentences' labels leave possible, end to end."""
        rows = self.encode(sentences)
        return self.choices[rows] & (rows >= 0)[:, None]


def _stored_tuple(value: Any) -> tuple[Any, ...]:
    """Rebuild a tuple, which JSON holds as a list, and a .keras file as a list inside an object."""
    return tuple(value["config"]["value"] if isinstance(value, Mapping) else value)


def learn_tagset(corpus: Corpus, forbid: Sequence[str] = (), earlier: Sequence[str] = ()) -> Tagset:
    """The tagset of a training corpus, which keeps the `earlier` states. Each of `forbid` is two labels and a space."""
    scheme = output_scheme(corpus.scheme)
    seen = set(chain.from_iterable(sentence.labels for sentence in corpus.sentences))
    partial = UNKNOWN in seen
    states = sorted(seen.union(earlier) - {UNKNOWN})
    if scheme != "plain":
        spans = {(kind, partial or b - a > 1) for s in corpus.sentences for a, b, kind in entities(s.labels)}
        spans |= {(state[2:], state[0] != "S") for state in earlier if state != "O"}
        states = ["O"] * ("O" in seen or corpus.task == "entities") + [
            f"{prefix}-{kind}" if kind else prefix
            for kind in sorted({kind for kind, _ in spans})
            for prefix in ("BIES" if (kind, True) in spans else "S")
        ]
    if not 2 <= len(states) <= MAX_STATES:
        found = (
            f"only the label {quote(states[0])}" if len(states) == 1 else f"{len(seen - {UNKNOWN}):,} different labels"
        )
        raise KerasCRFError(
            f"{printable(corpus.name)}: the training sentences have {found}, and a tagger takes from 2 to "
            f"{MAX_STATES:,} (an entity type counts as 4). If the labels are in another column, set label_column."
        )
    labels = Tagset(scheme, tuple(states)).labels
    tagset = Tagset(scheme, tuple(states), tuple(_pair(text, labels) for text in forbid), scheme != corpus.scheme)
    if forbid:
        _check_gold(corpus, tagset)
        _check_every_length(tagset)
    if partial and (forbid or scheme not in ("BIO", "plain")):
        _check_gaps(corpus, tagset)
    return tagset


def _check_gaps(corpus: Corpus, tagset: Tagset) -> None:
    rules = allowed_transitions(tagset.states, tagset.inner_scheme, tagset.forbidden_states)
    partial = [sentence for sentence in corpus.sentences if UNKNOWN in sentence.labels]
    rows = iter(tagset.encode(sentence.labels for sentence in partial).tolist())

    @lru_cache(4096)
    def after(reached: bytes) -> np.ndarray:
        return rules.pairs[np.frombuffer(reached, bool)].any(axis=0)

    for sentence in partial:
        possible = rules.first
        for row in islice(rows, len(sentence.labels)):
            reached = possible & tagset.choices[row] & (row >= 0)
            possible = after(reached.tobytes())
        if not (reached & rules.last).any():
            raise KerasCRFError(
                f"{printable(corpus.name)}, {corpus.unit} {sentence.line}: this sentence is illegal, whatever its "
                "unknown labels are. Mend the labels beside them."
            )


def _pair(text: str, labels: list[str]) -> tuple[str, str]:
    names = text.replace(",", " ").split() if len(text.split()) == 1 else text.split()
    if len(names) != 2:
        raise KerasCRFError(f"forbid takes two labels with a space between, such as 'B-PER B-LOC', not {quote(text)}.")
    for name in names:
        if name not in labels:
            nearest = difflib.get_close_matches(name, labels, 1, 0)[0]
            raise KerasCRFError(f"forbid names {quote(name)}, which is no training label. Is it {quote(nearest)}?")
    return names[0], names[1]


def _check_gold(corpus: Corpus, tagset: Tagset) -> None:
    for sentence in corpus.sentences:
        for pair in zip(sentence.labels, sentence.labels[1:], strict=False):
            if pair in tagset.forbid:
                raise KerasCRFError(
                    f"{printable(corpus.name)}, {corpus.unit} {sentence.line}: in this sentence {quote(pair[1])} "
                    f"follows {quote(pair[0])}, which forbid rules out. Mend the labels, or allow the pair."
                )


def _check_every_length(tagset: Tagset) -> None:
    rules = allowed_transitions(tagset.states, tagset.inner_scheme, tagset.forbidden_states)
    reached, history = rules.first, set()
    while reached.tobytes() not in history:
        history.add(reached.tobytes())
        if not (reached & rules.last).any():
            raise KerasCRFError(f"forbid leaves no way to label a sentence of {len(history)} tokens. Allow more pairs.")
        reached = rules.pairs[reached].any(axis=0)
