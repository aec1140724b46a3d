"""Amazon's MASSIVE: an intent, and in "annot_utt" the text with its slots, as in 'wake me at [time : five]'."""

import re
from typing import Any

from kerascrf.data.corpus import Problem
from kerascrf.data.formats.annotations import text_from_pieces
from kerascrf.data.formats.fields import Record, record_contexts, text_of, without_nulls
from kerascrf.data.formats.record_formats import RecordFormat
from kerascrf.data.formats.spans import label_texts
from kerascrf.data.options import ReadOptions
from kerascrf.data.parsed import ParsedCorpus

_KEY = "annot_utt"
_SLOT = re.compile(r"\[([^][:\s]+) : ([^][]+)\]")


def recognises(fields: dict[str, Any]) -> bool:
    return isinstance(fields.get(_KEY), str) and "tokens" not in fields


def read(records: list[Record], options: ReadOptions, pattern: str) -> ParsedCorpus:
    problems: list[Problem] = []
    records = without_nulls(records, _KEY, problems)
    if len({str(record.fields.get("partition")) for record in records}) > 1:
        message = "it holds several splits, which are all read. To keep them apart, split the file by 'partition'."
        problems.append(Problem(records[0].line, "several splits", message))
    texts = []
    for record, context in zip(records, record_contexts(records, options, problems), strict=True):
        start, *rest = _SLOT.split(text_of(record, _KEY))  # then for each slot its type, its text and what follows
        pieces: list[tuple[str, str | None]] = [(start, None)]
        for kind, value, following in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
            pieces += [(value, kind), (following, None)]
        texts.append(text_from_pieces(pieces, record.line).with_context(context))
    return label_texts(texts, problems, pattern)


FORMAT = RecordFormat("MASSIVE", recognises, read, keys=(_KEY,))
