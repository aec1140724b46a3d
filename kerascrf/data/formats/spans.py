"""From text with character spans to tokens and labels."""

import re
from bisect import bisect_left
from collections.abc import Callable
from itertools import accumulate, pairwise

from kerascrf.data.corpus import Problem
from kerascrf.data.draft import Draft, Fault, Row
from kerascrf.data.formats.annotations import Annotated, Span
from kerascrf.data.schemes import spell
from kerascrf.data.tokenise import PIECES
from kerascrf.terminal import quote


def _from_utf16(text: str, spans: list[Span]) -> list[Span]:
    units = list(accumulate((1 + (character > "\uffff") for character in text), initial=0))

    def point(offset: int) -> int:
        return bisect_left(units, offset) if offset > 0 else offset

    return [span._replace(start=point(span.start), end=point(span.end)) for span in spans]


# The ways in which files count offsets, each as a function to code points with the end exclusive.
_COUNTINGS: dict[str, Callable[[str, list[Span]], list[Span]]] = {
    "exclusive": lambda text, spans: spans,
    "inclusive": lambda text, spans: [span._replace(end=span.end + 1) for span in spans],
    "utf-16": _from_utf16,
}


def read_spans(texts: list[Annotated], problems: list[Problem], counting: str, pattern: str) -> Draft:
    usual = _usual_counting(texts, problems) if counting == "auto" else counting
    rows, used = [], set()
    for annotated in texts:
        name, spans = _place(annotated, [usual, *_COUNTINGS] if counting == "auto" else [counting])
        used |= {name} if spans else set()
        rows.append(_label(annotated, _longest(annotated, spans, problems), pattern))
    return Draft(f"text with {' and '.join(sorted(used)) or usual} spans", rows, problems, scheme="BIO")


def _usual_counting(texts: list[Annotated], problems: list[Problem]) -> str:
    """How the file counts, judged for spans that do not repeat their text by how well they fall between words."""
    bare = [entry for entry in texts if entry.spans and all(span.quoted is None for span in entry.spans)]
    astral = [entry for entry in bare if max(entry.text, default="") > "\uffff"]
    differing = [entry for entry in astral if _from_utf16(entry.text, entry.spans) != entry.spans]
    points, units = _misfits(differing, "exclusive"), _misfits(differing, "utf-16")
    if units < points:
        return "utf-16"
    if differing and units == points:
        message = "offsets after an emoji are taken as code points. If a browser counted, give --span-offsets utf-16."
        problems.append(Problem(differing[0].line, "span offsets", message))
    sample = bare[:500]
    misfits = _misfits(sample, "exclusive")
    if misfits >= 3 and 4 * _misfits(sample, "inclusive") < misfits:
        raise Fault(
            "the spans stop one character short of their words, so their ends seem to be inclusive. "
            "Say which they are with --span-offsets inclusive or exclusive.",
            sample[0].line,
        )
    return "exclusive"


def _misfits(texts: list[Annotated], counting: str) -> int:
    count = 0
    for entry in texts:
        pieces = [match.span() for match in re.finditer(PIECES, entry.text)]
        starts, ends = {start for start, _ in pieces}, {end for _, end in pieces}
        spans = _COUNTINGS[counting](entry.text, entry.spans)
        count += sum(span.start not in starts or span.end not in ends for span in spans)
    return count


def _place(annotated: Annotated, countings: list[str]) -> tuple[str, list[Span]]:
    """The spans in code points, by the first counting under which each covers the text that it quotes."""
    line, text, written, _ = annotated
    faults = []
    for counting in countings if any(span.quoted for span in written) else countings[:1]:
        spans = _COUNTINGS[counting](text, written)
        wrong = [(given, fault) for given, span in zip(written, spans, strict=True) if (fault := _fault(span, text))]
        if not wrong:
            return counting, spans
        faults.append(wrong)
    given, fault = min(faults, key=len)[0]
    raise Fault(f"the span {given.start} to {given.end} ({quote(given.type)}) {fault}", line)


def _fault(span: Span, text: str) -> str | None:
    if span.start < 0 or span.end > len(text):
        return f"runs outside the text, which has {len(text)} characters. Correct its offsets."
    if span.start >= span.end:
        return "is empty. Correct its offsets, or give --span-offsets inclusive if ends are inclusive."
    covered = text[span.start : span.end]
    # Label Studio writes a line break in a span's text as a backslash and an n.
    if span.quoted and covered.split() not in (span.quoted.split(), span.quoted.replace("\\n", "\n").split()):
        return f"covers {quote(covered)}, but its text is given as {quote(span.quoted)}. Correct one of the two."
    return None


def _longest(annotated: Annotated, spans: list[Span], problems: list[Problem]) -> list[Span]:
    """The spans in order, with the longest of those that overlap."""
    line, text, _, _ = annotated
    trimmed = set()
    for start, end, kind, _ in spans:
        covered = text[start:end]
        start += len(covered) - len(covered.lstrip())
        trimmed.add(Span(start, start + len(covered.strip()), kind))
    kept, taken = [], bytearray(len(text))
    for span in sorted(trimmed, key=lambda span: (span.start - span.end, span)):
        if span.start == span.end:
            problems.append(Problem(line, "blank span", f"a span {quote(span.type)} of white space is left out."))
        elif taken.find(1, span.start, span.end) >= 0:
            message = f"{quote(text[span.start : span.end])} ({quote(span.type)}) overlaps a span at least as long"
            problems.append(Problem(line, "overlapping spans", f"{message}, and is left out."))
        else:
            taken[span.start : span.end] = b"\1" * (span.end - span.start)
            kept.append(span)
    return sorted(kept)


def _label(annotated: Annotated, spans: list[Span], pattern: str) -> Row:
    """Tokenise between the edges of the spans, so that a span that cuts a token splits it."""
    line, text, _, token_edges = annotated
    splitter = re.compile(r"\S+" if token_edges else pattern)
    edges = sorted({0, len(text), *token_edges, *(edge for span in spans for edge in span[:2])})
    tokens: list[str] = []
    tokens_before = {edges[0]: 0}
    for start, end in pairwise(edges):
        tokens += splitter.findall(text, start, end)
        tokens_before[end] = len(tokens)
    found = [(tokens_before[span.start], tokens_before[span.end], span.type) for span in spans]
    return Row(tokens, spell([entity for entity in found if entity[0] < entity[1]], len(tokens), "BIO"), [line])
