"""spaCy's `Doc.to_json()`: a text, the offsets of its tokens, and its entities or groups of spans."""

from typing import Any

from kerascrf._system.terminal import quote
from kerascrf.data.corpus import Problem
from kerascrf.data.formats import names
from kerascrf.data.formats.annotations import AnnotatedText, parse_spans, token_ranges
from kerascrf.data.formats.fields import Record, first_has, record_contexts, text_of
from kerascrf.data.formats.record_formats import RecordFormat
from kerascrf.data.formats.spans import read_spans
from kerascrf.data.label_spelling import UNKNOWN
from kerascrf.data.options import ReadOptions
from kerascrf.data.parsed import Fault, ParsedCorpus, left_out


def recognises(fields: dict[str, Any]) -> bool:
    has_entities = "ents" in fields or isinstance(fields.get("spans"), dict)
    return has_entities and "text" in fields and first_has(fields.get("tokens"), "id", "start", "end")


def read(records: list[Record], options: ReadOptions, pattern: str) -> ParsedCorpus:
    layers = [_layers(record.fields) for record in records]
    layer = _chosen_layer(layers, options.label_column)
    texts = []
    problems: list[Problem] = []
    for record, own_layers, context in zip(records, layers, record_contexts(records, options, problems), strict=True):
        text = text_of(record, "text")
        if layer not in own_layers:
            problems.append(left_out(f"the Doc has no {quote(layer)}", record.line))
            continue
        spans = parse_spans(own_layers[layer], text, record.line, problems)
        tokens = token_ranges(record.fields.get("tokens"), text)
        texts.append(AnnotatedText(record.line, text, spans, tokens).with_context(context))
    parsed = read_spans(texts, problems, options, pattern)
    parsed.description += f", in {quote(layer)}"
    return parsed


def doc_as_record(doc: Any) -> dict[str, Any]:
    """Give a Doc as JSON. `to_json` alone would pass off the tokens whose entity is missing as outside."""
    record: dict[str, Any] = doc.to_json()
    if "ents" in record:
        missing = (token for token in doc if not token.ent_iob_ and not token.is_space)
        record["ents"] += [{"start": token.idx, "end": token.idx + len(token), "label": UNKNOWN} for token in missing]
    return record


def _layers(fields: dict[str, Any]) -> dict[str, Any]:
    """Collect the entities and each group of spans, by name."""
    groups = fields["spans"] if isinstance(fields.get("spans"), dict) else {}
    return ({"ents": fields["ents"]} if fields.get("ents") is not None else {}) | groups


def _chosen_layer(layers: list[dict[str, Any]], choice: str) -> str:
    known = list(dict.fromkeys(name for own in layers for name in own))
    if (position := names.chosen(known, choice, "--label-column")) is not None:
        return known[position]
    filled = [name for name in known if any(own.get(name) for own in layers)]
    if "ents" in filled or not filled:
        return "ents"
    if len(filled) > 1:
        raise Fault(f"it has the groups of spans {names.listed(filled)}. Choose one with --label-column.")
    return filled[0]


FORMAT = RecordFormat("spaCy", recognises, read, keys=("ents", "spans"))
