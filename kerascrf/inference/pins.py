"""Rules inside the CRF: from matches to the states that their tokens are pinned to, and back to labels."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from kerascrf.data.schemes import spans_to_labels
from kerascrf.inference.tagged import LabelTable
from kerascrf.rules import NO_ENTITY
from kerascrf.rules.folding import lookup_key
from kerascrf.text.documents import Matches
from kerascrf.text.packing import ranges

FREE = 0  # the pin of a token that the model decides; any other is 1 + a state
INNER, LAST, FIRST, SINGLE = range(4)  # a token's position in its span: 2 if it is the first, plus 1 if it is the last


class MatchedTokens(NamedTuple):
    """The tokens of all matches. Each field is [matched tokens]."""

    indices: np.ndarray
    types: np.ndarray  # the number of its match's type
    positions: np.ndarray  # in its match


class Pinner:
    """Turns matches into pins for one model, and writes their labels over its tags.

    A match for which the model has no states is pinned as O, or left free if there is no O, and labelled afterwards.

    Args:
        metadata: the model's, with its `states`.
        rule_types: the types that the rules give.

    Attributes:
        labels: the model's labels under their own tags, followed by those that only rules can give.
    """

    def __init__(self, metadata: Mapping[str, Any], rule_types: Sequence[str]) -> None:
        scheme, states = metadata["scheme"], metadata["states"]
        own = LabelTable(metadata["labels"], scheme)
        type_of_rule = _as_the_model_spells(rule_types, own)
        types = list(dict.fromkeys([*own.types, *type_of_rule.values()]))  # None stands for no entity
        number_of_type = {kind: number for number, kind in enumerate(types)}
        self._number_of_rule = {rule: number_of_type[kind] for rule, kind in type_of_rule.items()}
        self._number_of_tag = np.array([number_of_type[kind] for kind in own.types])
        self._no_entity = number_of_type.get(None) if NO_ENTITY not in states else None

        labels_by_type = [_labels_by_position(kind, scheme) for kind in types]
        labels = list(dict.fromkeys([*metadata["labels"], *(label for row in labels_by_type for label in row)]))
        tag_of_label = {label: tag for tag, label in enumerate(labels)}
        self.labels = LabelTable(labels, scheme)
        self._tags = np.array([[tag_of_label[label] for label in row] for row in labels_by_type])  # [types, positions]

        pin_of_state = {state: 1 + number for number, state in enumerate(states)}
        fallback = pin_of_state.get(NO_ENTITY, FREE)
        states_by_type = [_labels_by_position(kind, "plain" if scheme == "plain" else "BIOES") for kind in types]
        self._pins = np.array([[pin_of_state.get(state, fallback) for state in row] for row in states_by_type])

    def matched_tokens(self, matches: Matches) -> MatchedTokens:
        """List the tokens of some matches, as `pins` and `label` take them."""
        types = np.fromiter(map(self._number_of_rule.__getitem__, matches.types), np.int64, len(matches))
        lengths = matches.afters - matches.firsts
        if self._no_entity is not None:  # a model without O labels every token, so such a rule only blocks others
            lengths = np.where(types == self._no_entity, 0, lengths)
        indices = ranges(matches.firsts, lengths)
        positions = _position(indices == matches.firsts.repeat(lengths), indices + 1 == matches.afters.repeat(lengths))
        return MatchedTokens(indices, types.repeat(lengths), positions)

    def pins(self, matched: MatchedTokens, token_count: int) -> np.ndarray:
        """Give the pin of each token: int32 [tokens]."""
        pins = np.full(token_count, FREE, np.int32)
        pins[matched.indices] = self._pins[matched.types, matched.positions]
        return pins

    def label(self, matched: MatchedTokens, tags: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give each match its rule's labels.

        The decoder gives up a pin that allows no legal path, as under `forbid` or at the edge of a window. An entity
        of the model's may then run into a match, and is ended at its edge.

        Args:
            matched: the tokens that were pinned.
            tags: int [tokens], the model's.

        Returns:
            The tags, into `labels`, and whether a rule gave each: both [tokens].
        """
        tokens, match_types, positions = matched
        types = self._number_of_tag[tags]
        types[tokens] = match_types
        starts_span = np.concatenate([~self.labels.continues[tags], [True]])
        starts_span[tokens + 1] = True
        starts_span[tokens] = positions >= FIRST
        is_from_rule = np.zeros(len(tags), bool)
        is_from_rule[tokens] = True
        return self._tags[types, _position(starts_span[:-1], starts_span[1:])], is_from_rule


def _position(is_first: np.ndarray, is_last: np.ndarray) -> np.ndarray:
    return FIRST * is_first + LAST * is_last


def _labels_by_position(kind: str | None, scheme: str) -> list[str]:
    """Give a type's label at each of `INNER`, `LAST`, `FIRST` and `SINGLE`."""
    if kind is None or scheme == "plain":
        return [NO_ENTITY if kind is None else kind] * 4
    first, inner, last, single = spans_to_labels([(0, 3, kind), (3, 4, kind)], 4, scheme)
    return [inner, last, first, single]


def _as_the_model_spells(rule_types: Sequence[str], labels: LabelTable) -> dict[str, str | None]:
    """Map each rule's type to the model's own if it is that in another case, or one of its labels: org, B-ORG."""
    known: dict[str, str | None] = {NO_ENTITY: None}
    known |= dict(zip(labels.names, labels.types, strict=True))
    known |= {kind: kind for kind in labels.types if kind is not None}
    caseless = {lookup_key(name): kind for name, kind in known.items()}
    return {kind: known[kind] if kind in known else caseless.get(lookup_key(kind), kind) for kind in rule_types}
