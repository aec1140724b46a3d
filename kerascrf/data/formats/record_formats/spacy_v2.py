"""spaCy 2's training data: documents of paragraphs of sentences, whose tokens have "orth" and their labels."""

from typing import Any

from kerascrf._system.terminal import quote
from kerascrf.data.corpus import Problem
from kerascrf.data.formats.fields import Record, first_has, label_key, sentence_from_record
from kerascrf.data.formats.record_formats import RecordFormat
from kerascrf.data.label_spelling import UNKNOWN
from kerascrf.data.options import ReadOptions
from kerascrf.data.parsed import Fault, ParsedCorpus

_MISSING = (None, "", "-")


def recognises(fields: dict[str, Any]) -> bool:
    return first_has(fields.get("paragraphs"), "sentences")


def read(records: list[Record], options: ReadOptions, pattern: str) -> ParsedCorpus:
    # A paragraph is what spaCy makes a Doc of. One record may well hold all the unrelated Docs of a corpus.
    paragraphs = [(record.line, paragraph) for record in records for paragraph in _paragraphs(record)]
    sentences = [(line, number, tokens) for number, (line, own) in enumerate(paragraphs, 1) for tokens in own]
    all_tokens = [token for _, _, tokens in sentences for token in tokens]
    has_entities = any(token.fields.get("ner") not in _MISSING for token in all_tokens)
    key = label_key(all_tokens, options.label_column, "ner" if has_entities else "tag")
    rows = []
    problems: list[Problem] = []
    for line, document, tokens in sentences:
        words = [token.fields.get("orth") for token in tokens]
        labels = [UNKNOWN if token.fields.get(key) in _MISSING else token.fields[key] for token in tokens]
        sentence = Record(line, {"orth": words, key: labels})
        rows.append(sentence_from_record(sentence, "orth", key, problems)._replace(document=document))
    return ParsedCorpus(f"labels in {quote(key)}", rows, problems)


def _paragraphs(record: Record) -> list[list[list[Record]]]:
    """Give each paragraph as its sentences, and each of those as its tokens."""
    try:
        return [
            [[Record(record.line, dict(token)) for token in sentence["tokens"]] for sentence in paragraph["sentences"]]
            for paragraph in record.fields["paragraphs"]
        ]
    except (KeyError, TypeError, ValueError):
        message = "the record lacks spaCy's paragraphs, sentences or tokens. Export it again, or remove it."
        raise Fault(message, record.line) from None


FORMAT = RecordFormat("spaCy 2", recognises, read, keys=("paragraphs",))
