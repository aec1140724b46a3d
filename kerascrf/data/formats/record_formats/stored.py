"""The sentences that a run folder keeps, as `writing.store` writes them.

They are read under the run's settings, whose column names were meant for the user's own records and so do not apply.
"""

from typing import Any

from kerascrf.data.corpus import Problem
from kerascrf.data.formats.fields import Record, sentence_from_record
from kerascrf.data.formats.record_formats import RecordFormat
from kerascrf.data.options import ReadOptions
from kerascrf.data.parsed import Fault, ParsedCorpus

_KEYS = {"tokens", "labels", "document", "raw_text"}  # and "intent", in a corpus that has intents


def recognises(fields: dict[str, Any]) -> bool:
    return (
        fields.keys() - {"intent"} == _KEYS
        and isinstance(fields["document"], int | None)
        and isinstance(fields.get("intent"), str | None)
    )


def read(records: list[Record], options: ReadOptions, pattern: str) -> ParsedCorpus:
    sentences = []
    problems: list[Problem] = []
    for record in records:
        sentence = sentence_from_record(record, "tokens", "labels", problems)
        if recognises(record.fields):
            sentence = sentence._replace(document=record.fields["document"], intent=record.fields.get("intent"))
        text = record.fields.get("raw_text")
        if text is not None and not _stand_in(sentence.tokens, text):
            raise Fault("its tokens are not those of its 'raw_text'. Correct them, or set that to null.", record.line)
        sentences.append(sentence._replace(text=text))
    return ParsedCorpus("tokens and labels", sentences, problems)


def _stand_in(tokens: list[str], text: Any) -> bool:
    if not isinstance(text, str):
        return False
    position = 0
    for token in tokens:
        start = text.find(token, position)
        if start < 0:
            return False
        position = start + len(token)
    return True


FORMAT = RecordFormat("a run folder", recognises, read, keys=("raw_text",))
