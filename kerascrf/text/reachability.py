"""Finding the gold entities that raw text cannot give: the splitter misses an edge, or ends a sentence inside."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from kerascrf._system.terminal import quote
from kerascrf.data.corpus import Corpus, Problem
from kerascrf.data.schemes import entities
from kerascrf.text.alignment import locate, raw_text
from kerascrf.text.documents import Splitter

MOST_SENTENCES = 50_000  # a larger corpus is judged by so many, evenly spread
CONTEXT = 40  # characters on each side of a miss


class Miss(NamedTuple):
    """A place at which the splitter and an entity disagree."""

    entity: int
    before: str  # the normalised text up to the place
    after: str
    at_start: bool = False  # of the entity


@dataclass(frozen=True)
class Misses:
    inside_tokens: list[Miss]  # the edges of entities that lie inside a token
    sentence_ends: list[Miss]  # the starts of sentences that lie inside an entity

    @property
    def entities(self) -> set[int]:
        """The numbers of the entities that cannot come out of raw text."""
        return {miss.entity for miss in [*self.inside_tokens, *self.sentence_ends]}


class RawEntities:
    """The sentences of a corpus as raw text, with the character offsets of their entities."""

    def __init__(self, corpus: Corpus, segmented: bool) -> None:
        stride = 1 + len(corpus.sentences) // MOST_SENTENCES
        self.texts: list[str] = []
        self.lines: list[int] = []  # by entity
        spans, offset = [], 0
        for sentence in corpus.sentences[::stride] if corpus.task == "entities" else []:
            text = raw_text(sentence, segmented)
            starts, ends = locate(sentence.tokens, text)
            for first, after, _ in entities(sentence.labels):
                spans.append((offset + starts[first], offset + ends[after - 1]))
                self.lines.append(sentence.line)
            self.texts.append(text)
            offset += len(text) + 1
        self._starts, self._ends = np.array(spans, np.int64).reshape(-1, 2).T

    def __len__(self) -> int:
        return len(self.lines)

    def misses(self, rules: Mapping[str, Any]) -> Misses:
        """Split the texts by a model's rules, and find where that fails the entities."""
        splitter = Splitter(rules, refuse_unsegmented=False)
        tokens = splitter(self.texts).tokens

        def miss(entity: int, place: int, at_start: bool = False) -> Miss:
            before, after = tokens.text[max(0, place - CONTEXT) : place], tokens.text[place : place + CONTEXT]
            return Miss(entity, splitter.normalizer(before), splitter.normalizer(after), at_start)

        starts_in_token = np.flatnonzero(~np.isin(self._starts, tokens.starts)).tolist()
        ends_in_token = np.flatnonzero(~np.isin(self._ends, tokens.ends)).tolist()
        inside_tokens = [miss(entity, self._starts[entity], at_start=True) for entity in starts_in_token]
        inside_tokens += [miss(entity, self._ends[entity]) for entity in ends_in_token]

        sentence_starts = tokens.starts[tokens.bounds[:-1]]
        latest = self._starts.searchsorted(sentence_starts) - 1  # the last entity that starts before each sentence
        # Where there is none, -1 picks the appended 0.
        inside = sentence_starts < np.append(self._ends, 0)[latest]
        return Misses(inside_tokens, list(map(miss, latest[inside].tolist(), sentence_starts[inside])))

    def problems(self, rules: Mapping[str, Any]) -> list[Problem]:
        """Describe each entity that cannot come out of text which is split by these rules."""
        misses, joined = self.misses(rules), "\n".join(self.texts)
        causes = {miss.entity: "a sentence is taken to end inside it" for miss in misses.sentence_ends}
        causes |= {
            miss.entity: f"it {'starts' if miss.at_start else 'ends'} inside a token" for miss in misses.inside_tokens
        }
        problems = []
        for entity, cause in sorted(causes.items()):
            name = quote(joined[self._starts[entity] : self._ends[entity]])
            message = f"{name} cannot be found in raw text, since {cause}."
            problems.append(Problem(self.lines[entity], "unreachable entity", message))
        return problems
