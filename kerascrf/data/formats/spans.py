"""From text with character spans to tokens and labels."""

import re
from bisect import bisect_left
from collections.abc import Callable
from itertools import accumulate, pairwise

from kerascrf.data.corpus import Problem
from kerascrf.data.draft import Draft, Fault, Row
from kerascrf.data.formats.annotations import Annotated, Span
from kerascrf.data.schemes import TokenSpan, spell
from kerascrf.data.tokenise import PIECES
from kerascrf.terminal import quote

_ASTRAL = re.compile("[\U00010000-\U0010ffff]")
_BETWEEN_SPACES = re.compile(r"\S+")


def _from_utf16(text: str, spans: list[Span]) -> list[Span]:
    units = list(accumulate((1 + (character > "\uffff") for character in text), initial=0))

    def point(offset: int) -> int:
        return bisect_left(units, offset) if offset > 0 else offset

    return [span._replace(start=point(span.start), end=point(span.end)) for span in spans]


# The ways in which files count offsets, each as a function to code points with the end exclusive.
_COUNTINGS: dict[str, Callable[[str, list[Span]], list[Span]]] = {
    "exclusive": lambda text, spans: spans,
    "inclusive": lambda text, spans: [Span(start, end + 1, kind, quoted) for start, end, kind, quoted in spans],
    "utf-16": _from_utf16,
}


def read_spans(texts: list[Annotated], problems: list[Problem], counting: str, pattern: str) -> Draft:
    usual = _usual_counting(texts, problems) if counting == "auto" else counting
    countings = list(dict.fromkeys([usual, *_COUNTINGS])) if counting == "auto" else [counting]
    splitter, rows, used = re.compile(pattern), [], set()
    for annotated in texts:
        name, spans = _place(annotated, countings)
        used |= {name} if spans else set()
        rows.append(_label(annotated, _longest(annotated, spans, problems), splitter))
    return Draft(f"text with {' and '.join(sorted(used)) or usual} spans", rows, problems, scheme="BIO")


def _usual_counting(texts: list[Annotated], problems: list[Problem]) -> str:
    """How the file counts, judged for spans that do not repeat their text by how well they fall between words."""
    bare = [entry for entry in texts if entry.spans and all(span.quoted is None for span in entry.spans)]
    astral = [entry for entry in bare if _ASTRAL.search(entry.text)]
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
        wrong = [(given, span) for given, span in zip(written, spans, strict=True) if not _fits(span, text)]
        if not wrong:
            return counting, spans
        faults.append(wrong)
    given, span = min(faults, key=len)[0]
    raise Fault(f"the span {given.start} to {given.end} ({quote(given.type)}) {_fault(span, text)}", line)


def _fits(span: Span, text: str) -> bool:
    start, end, _, quoted = span
    # Label Studio writes a line break in a span's text as a backslash and an n.
    return 0 <= start < end <= len(text) and (
        not quoted or text[start:end].split() in (quoted.split(), quoted.replace("\\n", "\n").split())
    )


def _fault(span: Span, text: str) -> str:
    if span.start < 0 or span.end > len(text):
        return f"runs outside the text, which has {len(text)} characters. Correct its offsets."
    if span.start >= span.end:
        return "is empty. Correct its offsets, or give --span-offsets inclusive if ends are inclusive."
    covered = quote(text[span.start : span.end])
    return f"covers {covered}, but its text is given as {quote(span.quoted)}. Correct one of the two."


def _longest(annotated: Annotated, spans: list[Span], problems: list[Problem]) -> list[TokenSpan]:
    """The spans in order and without white space at their ends, with the longest of those that overlap."""
    line, text, _, _ = annotated
    trimmed = set()
    for start, end, kind, _ in spans:
        covered = text[start:end]
        trimmed.add((-len(covered.strip()), end - len(covered.lstrip()), kind))
    kept, taken = [], bytearray(len(text))
    for minus_length, start, kind in sorted(trimmed):
        end = start - minus_length
        if start == end:
            problems.append(Problem(line, "blank span", f"a span {quote(kind)} of white space is left out."))
        elif taken.find(1, start, end) >= 0:
            message = f"{quote(text[start:end])} ({quote(kind)}) overlaps a span at least as long, and is left out."
            problems.append(Problem(line, "overlapping spans", message))
        else:
            taken[start:end] = b"\1" * (end - start)
            kept.append((start, end, kind))
    return sorted(kept)


def _label(annotated: Annotated, spans: list[TokenSpan], splitter: re.Pattern[str]) -> Row:
    """Tokenise between the edges of the spans, so that a span that cuts a token splits it."""
    line, text, _, token_edges = annotated
    splitter = _BETWEEN_SPACES if token_edges else splitter
    edges = sorted({0, len(text), *token_edges, *[edge for span in spans for edge in span[:2]]})
    tokens: list[str] = []
    before = {edges[0]: 0}  # how many tokens lie before each edge
    for start, end in pairwise(edges):
        tokens += splitter.findall(text, start, end)
        before[end] = len(tokens)
    found = [(before[start], before[end], kind) for start, end, kind in spans if before[start] < before[end]]
    return Row(tokens, spell(found, len(tokens), "BIO"), [line], text=text)
