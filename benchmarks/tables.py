"""Figures as they stand in a page of the docs."""

from collections.abc import Iterable, Sequence

NOT_RUN = "not run"


def rate(tokens_per_s: float) -> str:
    return f"{round(tokens_per_s, -3 if tokens_per_s >= 10_000 else -2):,.0f}"


def table(rows: Iterable[Sequence[str]]) -> str:
    header, *body = rows
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *body))
