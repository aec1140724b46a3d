"""Figures as they stand in a page of the docs."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

NOT_RUN = "not run"


def rate(tokens_per_s: float) -> str:
    return f"{round(tokens_per_s, -3 if tokens_per_s >= 10_000 else -2):,.0f}"


def table(rows: Iterable[Sequence[str]]) -> str:
    header, *body = rows
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *body))


def fill_in(page: Path, tables: Mapping[str, Iterable[Sequence[str]]]) -> None:
    """Replace each table that follows a comment `<!-- table: NAME -->`, unless nothing of it has been measured."""
    text = page.read_text("utf-8")
    for name, given in tables.items():
        rows = list(given)
        old = re.search(rf"(?<=<!-- table: {name} -->\n\n)(?:\|.*\n)+", text)
        if not old:
            raise ValueError(f"{page} has no table {name}")
        if rows[1:]:
            text = f"{text[: old.start()]}{table(rows)}\n{text[old.end() :]}"
    page.write_text(text, "utf-8")
