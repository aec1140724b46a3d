"""Placing spans on their text: finding how a file counts its offsets, and what to do with spans that slip.

A format's usual counting stands unless its spans fail under it. Another is then taken if it fits the whole file, and
the file is refused if none clearly does.
"""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from kerascrf._system.terminal import quote
from kerascrf.data.corpus import Problem
from kerascrf.data.formats.annotations import AnnotatedText, Span
from kerascrf.data.formats.countings import COUNTINGS, to_code_points
from kerascrf.data.formats.span_fit import Fit, fits, is_scrambled, log_odds_of_inclusive_ends
from kerascrf.data.label_spelling import UNKNOWN
from kerascrf.data.parsed import Fault

_SAMPLE_RECORDS = 200  # a counting that does not mend so many failing records is not tried on the whole file
_MOST_LEFT_FAILING = 0.2  # by a better counting, as a share of the failures that it has to explain
_LEAST_FAILING = 0.1  # of the spans that a counting moves; fewer failures are slips, and no reason to move them all
_MOST_SLIPS = 0.25  # of a file's spans; more are no longer single slips
_FEW_SPANS = 3
_MOST_TOKENS_A_SPAN = 5  # on average; longer spans do not count tokens
_SPANS_WITH_A_SINGLE_TOKEN = 10  # among so many, one is sure to be a single token
_LIKELY_LOG_ODDS, _CERTAIN_LOG_ODDS = 3.0, 6.0
_NEARBY = 50  # characters, within which a span's quoted text is looked for


class _Placed(NamedTuple):
    """A record, with its spans in code points and how each of those fits."""

    record: AnnotatedText
    spans: list[Span]
    fits: list[Fit]

    @classmethod
    def under(cls, record: AnnotatedText, counting: str) -> "_Placed":
        spans = to_code_points(record, COUNTINGS[counting])
        return cls(record, spans, fits(record, spans))

    @property
    def fails(self) -> bool:
        return max(self.fits, default=Fit.EXACT) >= Fit.CUTS_WORD


@dataclass
class _Comparison:
    """How another counting does on the spans that it places otherwise than the usual one."""

    counting: str
    places: list[tuple[int, int]] = field(default_factory=list)  # where it puts them
    failed_before: int = 0
    misfits: int = 0
    quoted: bool = True  # whether all of them repeat their text

    @classmethod
    def of(cls, counting: str, usual: list[_Placed]) -> "_Comparison":
        comparison = cls(counting)
        for record, old_spans, old_fits in usual:
            spans = to_code_points(record, COUNTINGS[counting]) if record.spans else old_spans
            if spans == old_spans:
                continue
            for old, old_fit, new, new_fit in zip(old_spans, old_fits, spans, fits(record, spans), strict=True):
                if new != old:
                    comparison.places.append((new.start, new.end))
                    comparison.failed_before += old_fit >= Fit.CUTS_WORD
                    comparison.misfits += new_fit > Fit.EXACT
                    comparison.quoted &= bool(new.quoted)
        return comparison

    @property
    def is_better(self) -> bool:
        needs_two = COUNTINGS[self.counting].moves_every_span and not self.quoted
        enough = max(2 if needs_two else 1, _LEAST_FAILING * len(self.places))
        return self.failed_before >= enough and self.misfits <= _MOST_LEFT_FAILING * self.failed_before


def place_spans(
    records: list[AnnotatedText], choice: str, usual: str, problems: list[Problem]
) -> tuple[list[AnnotatedText], str]:
    """Convert every span's offsets to code points with an exclusive end.

    Args:
        records: the whole file, with its offsets as they are written.
        choice: the counting that --span-offsets names, or "auto".
        usual: the counting that the format prescribes.
        problems: gets what the user should look at.

    Returns:
        The records with their spans placed, and the name of the counting.
    """
    counting = usual if choice == "auto" else choice
    placed = [_Placed.under(record, counting) for record in records]
    if choice == "auto":
        counting = _choose_counting(placed, usual, problems)
        if counting != usual:
            placed = [_Placed.under(record, counting) for record in records]
        placed = [_by_own_quotes(each, problems) if each.fails else each for each in placed]
    fit_counts = Counter(fit for each in placed for fit in each.fits)
    if fit_counts[Fit.CUTS_WORD]:
        _check_cut_words(placed, fit_counts.total(), choice, problems)
    slips_are_rare = fit_counts[Fit.MISQUOTED] + fit_counts[Fit.EMPTY] <= _MOST_SLIPS * fit_counts.total()
    mended = (_mend(each, slips_are_rare, problems) if each.fails else each.spans for each in placed)
    return [record._replace(spans=spans) for record, spans in zip(records, mended, strict=True)], counting


def counts_tokens_inclusively(spans: list[Span]) -> bool | None:
    """Tell whether spans over tokens have inclusive ends, as those of one token show. None if they are too few."""
    if any(span.start == span.end for span in spans):
        return True
    return False if len(spans) >= _SPANS_WITH_A_SINGLE_TOKEN else None


def _choose_counting(placed: list[_Placed], usual: str, problems: list[Problem]) -> str:
    """Keep the usual counting unless another clearly fits the file better."""
    records = [each.record for each in placed if each.spans]
    failing = [each for each in placed if each.fails]
    promising = [name for name in COUNTINGS if _Comparison.of(name, failing[:_SAMPLE_RECORDS]).is_better]
    comparisons = (_Comparison.of(name, placed) for name in promising)
    better = [each for each in comparisons if each.is_better and _is_believable(each, records)]
    if better:
        best = _clear_best(better, failing, usual)
        if not best.quoted:
            evidence = f"{best.failed_before:,} spans miss their words under the usual counting"
            problems.append(_recounted(failing[0].record, best.counting, usual, evidence))
        return best.counting

    log_odds = log_odds_of_inclusive_ends(records) if usual == "exclusive" else 0
    if log_odds >= _CERTAIN_LOG_ODDS:
        problems.append(_recounted(records[0], "inclusive", usual, "the spans stop one character short"))
        return "inclusive"
    if log_odds >= _LIKELY_LOG_ODDS:
        raise _undecided(records[0], ["inclusive", usual])
    problems += _equally_good_countings(placed, usual)
    return usual


def _is_believable(comparison: _Comparison, records: list[AnnotatedText]) -> bool:
    """Tell whether the spans could count in this way. Any small offsets fall between words if they count tokens."""
    counting = COUNTINGS[comparison.counting]
    if comparison.quoted or not counting.tokens:
        return True
    spans = [span for record in records for span in record.spans]
    are_short = sum(span.end - span.start for span in spans) <= _MOST_TOKENS_A_SPAN * len(spans)
    mostly_failed = 2 * comparison.failed_before >= len(spans)
    return are_short and mostly_failed and counts_tokens_inclusively(spans) in (None, counting.inclusive)


def _clear_best(better: list[_Comparison], failing: list[_Placed], usual: str) -> _Comparison:
    """Choose the counting that leaves the fewest spans failing. The file is refused if there is room for doubt."""
    by_characters = [each for each in better if not COUNTINGS[each.counting].tokens]
    better = by_characters or better
    best = max(better, key=lambda each: each.failed_before - each.misfits)
    record = failing[0].record
    for other in better:
        is_as_good = other.failed_before - other.misfits == best.failed_before - best.misfits
        if is_as_good and other.places != best.places and not best.quoted:
            raise _undecided(record, [best.counting, other.counting, usual])
    tokens_are_guessed = COUNTINGS[best.counting].tokens and not record.tokens
    could_be_suffix = best.counting == "inclusive" and _stop_before_one_letter(failing)
    if (tokens_are_guessed or could_be_suffix) and not best.quoted:
        raise _undecided(record, [best.counting, usual])
    return best


def _stop_before_one_letter(failing: list[_Placed]) -> bool:
    """Tell whether the spans that cut words all leave out the same letter, as names before a genitive s do."""
    letters = {
        record.text[span.end : span.end + 1]
        for record, spans, span_fits in failing
        for span, fit in zip(spans, span_fits, strict=True)
        if fit == Fit.CUTS_WORD
    }
    return len(letters) == 1


def _recounted(record: AnnotatedText, counting: str, usual: str, evidence: str) -> Problem:
    message = f"the offsets are taken to count {COUNTINGS[counting].description}, since {evidence}."
    return record.problem(record.spans[0], "span offsets", f"{message} If that is wrong, give --span-offsets {usual}.")


def _undecided(record: AnnotatedText, countings: list[str]) -> Fault:
    """Make the error that asks the user to choose among these countings."""
    readings = []
    for counting in countings:
        span = to_code_points(record, COUNTINGS[counting])[0]
        covered = record.text[span.start : span.end] if span.start >= 0 else ""
        readings.append(f"--span-offsets {counting} if the first span here is {quote(covered, 30)}")
    return record.fault(
        record.spans[0], f"the file does not show how its offsets count. Give {', or '.join(readings)}."
    )


def _equally_good_countings(placed: list[_Placed], usual: str) -> list[Problem]:
    """Report where an emoji or a line break moves spans, and nothing shows whether it should."""
    problems = []
    for name in ("utf-16", "crlf-as-1") if usual == "exclusive" else ():
        unit = COUNTINGS[name].unit
        affected = [each for each in placed if each.spans and unit and unit.irregular.search(each.record.text)]
        comparison = _Comparison.of(name, affected)
        if comparison.places and not comparison.misfits and not comparison.quoted:
            record = affected[0].record
            message = f"the offsets are taken to count code points, but {COUNTINGS[name].description} fit as well."
            remedy = f"If the spans are shifted, give --span-offsets {name}."
            problems.append(record.problem(record.spans[0], "span offsets", f"{message} {remedy}"))
    return problems


def _by_own_quotes(placed: _Placed, problems: list[Problem]) -> _Placed:
    """Place a record by a counting of its own, if each of its spans then covers the text that it quotes."""
    record = placed.record
    if not all(span.quoted for span in record.spans):
        return placed
    for name, counting in COUNTINGS.items():
        other = _Placed.under(record, name)
        if not other.fails:
            message = f"by the text that they quote, the offsets of this record count {counting.description}."
            problems.append(record.problem(record.spans[0], "span offsets", message))
            return other
    return placed


def _check_cut_words(placed: list[_Placed], span_count: int, choice: str, problems: list[Problem]) -> None:
    """Report the spans that cut words: each if they are few, and once if entities in this file often lie so."""
    cutting = [
        (record, span)
        for record, spans, span_fits in placed
        for span, fit in zip(spans, span_fits, strict=True)
        if fit == Fit.CUTS_WORD and not record.text[span.start : span.end].isspace()
    ]
    many = max(_FEW_SPANS, _MOST_SLIPS * span_count)
    scrambled = [(record, span) for record, span in cutting if is_scrambled(record.text, span)]
    if len(scrambled) >= many and choice == "auto":
        record, span = scrambled[0]
        raise record.fault(
            span,
            f"{len(cutting):,} of {span_count:,} spans cut words, such as {quote(record.text[span.start : span.end])}, "
            "and no way of counting offsets fits them all. The text may have been changed after it was labelled: "
            "export it again, or keep the spans as they are with --span-offsets exclusive.",
        )
    are_few = len(cutting) <= many
    advice = "Check its offsets." if are_few else f"So do {len(cutting) - 1:,} more, and all are kept as they are."
    for record, span in cutting if are_few else cutting[:1]:
        covered = quote(record.text[span.start : span.end])
        message = f"the span {covered} ({quote(span.type)}) misses the edges of words. {advice}"
        problems.append(record.problem(span, "span off its words", message))


def _mend(placed: _Placed, slips_are_rare: bool, problems: list[Problem]) -> list[Span]:
    """Mend and report the spans of a record that slip, or refuse the file."""
    record, text = placed.record, placed.record.text
    mended = []
    for written, span, fit in zip(record.spans, placed.spans, placed.fits, strict=True):
        if fit <= Fit.CUTS_WORD:
            mended.append(span)
            continue
        cause, remedy = _explain(span, fit, text)
        cause = f"the span {written.start} to {written.end} ({quote(span.type)}) {cause}"
        moved = _moved_to_quote(span, text)
        if not slips_are_rare or (fit == Fit.OUTSIDE and not moved) or written.start > written.end:
            raise record.fault(span, f"{cause}. {remedy}")
        if moved:
            mended.append(moved)
            outcome = "It is moved to where that text stands."
        elif fit == Fit.EMPTY:
            outcome = "It is left out."
        elif len(span.quoted or "") == span.end - span.start and _lies_between_words(record, span):
            mended.append(span)
            outcome = "Its offsets are taken."
        else:
            mended.append(span._replace(type=UNKNOWN))
            outcome = "Its tokens are taken as unknown."
        problems.append(record.problem(span, "span that slips", f"{cause}. {outcome}"))
    return mended


def _lies_between_words(record: AnnotatedText, span: Span) -> bool:
    return fits(record, [span._replace(quoted=None)])[0] < Fit.CUTS_WORD


def _moved_to_quote(span: Span, text: str) -> Span | None:
    """Move a span to the nearest place that has its quoted text. One whose length was changed stays."""
    if not span.quoted or span.start < 0 or abs(len(span.quoted) - (span.end - span.start)) > 1:
        return None
    size = len(span.quoted)
    before = text.rfind(span.quoted, max(0, span.start - _NEARBY), span.start + size)
    after = text.find(span.quoted, span.start, span.start + size + _NEARBY)
    starts = [start for start in (before, after) if start >= 0]
    if not starts:
        return None
    nearest = min(starts, key=lambda start: abs(start - span.start))
    return span._replace(start=nearest, end=nearest + size)


def _explain(span: Span, fit: Fit, text: str) -> tuple[str, str]:
    """Give the cause and the remedy for a span that cannot stand as it is."""
    if fit == Fit.OUTSIDE:
        return f"runs outside the text, which has {len(text)} characters", "Correct its offsets."
    if fit == Fit.EMPTY:
        return "is empty", "Correct its offsets, or give --span-offsets inclusive if ends are inclusive."
    covered = quote(text[span.start : span.end])
    return f"covers {covered}, but its text is given as {quote(span.quoted)}", "Correct one of the two."
