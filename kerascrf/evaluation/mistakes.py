"""What went wrong in a sentence, by kind."""

from typing import NamedTuple

from kerascrf.data.schemes import TokenSpan

KINDS = ("boundary", "type", "missed", "spurious")


class Mistake(NamedTuple):
    kind: str
    gold: TokenSpan | None
    found: TokenSpan | None

    @property
    def extent(self) -> tuple[int, int]:
        sides = [side for side in (self.gold, self.found) if side]
        return min(side[0] for side in sides), max(side[1] for side in sides)


def mistakes(gold: list[TokenSpan], found: list[TokenSpan]) -> list[Mistake]:
    """One mistake for each gold entity that was not found exactly, and for each found one that touches no gold."""
    found_at = {position: entity for entity in found for position in range(*entity[:2])}
    touched, made = set(), []
    for entity in gold:
        overlapping = [found_at[position] for position in range(*entity[:2]) if position in found_at]
        touched.update(overlapping)
        if not overlapping:
            made.append(Mistake("missed", entity, None))
        elif overlapping[0] != entity:
            made.append(Mistake("type" if overlapping[0][:2] == entity[:2] else "boundary", entity, overlapping[0]))
    made += [Mistake("spurious", None, entity) for entity in found if entity not in touched]
    return sorted(made, key=lambda mistake: mistake.extent)
