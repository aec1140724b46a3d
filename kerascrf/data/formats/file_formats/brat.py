"""brat's standoff format: a document's text in NAME.txt, and its annotations in NAME.ann."""

import re
from pathlib import Path

from kerascrf._system.terminal import quote
from kerascrf.data.corpus import Problem
from kerascrf.data.formats.annotations import AnnotatedText, Span
from kerascrf.data.formats.file_formats import FileFormat
from kerascrf.data.formats.spans import read_spans
from kerascrf.data.formats.text import MAX_BYTES, TOO_LARGE, InputFile, read_text
from kerascrf.data.parsed import Fault, ParsedCorpus

_OFFSETS = r"[0-9]{1,12} [0-9]{1,12}"
_TEXT_BOUND = re.compile(rf"T\S*[\t ]+(?P<type>\S[^\t]*?) (?P<offsets>{_OFFSETS}(?:; ?{_OFFSETS})*)(?:\s(?P<text>.*))?")
_OTHER_ANNOTATION = re.compile(r"[REAMN#*]")  # relations, events, attributes, normalisations, notes and equivalences


def recognises_path(path: Path) -> bool:
    if path.is_dir():
        return any(path.rglob("*.ann"))
    return path.suffix == ".ann" or (path.suffix == ".txt" and path.with_suffix(".ann").is_file())


def recognises_lines(lines: list[str]) -> bool:
    return "\t" in lines[0] and lines[0][1:2].isdecimal() and bool(_TEXT_BOUND.fullmatch(lines[0]))


def read(file: InputFile) -> ParsedCorpus:
    """Read a document, given either of its files, or all the documents in a folder and below it."""
    path, is_folder = file.path, file.path.is_dir()
    if is_folder:
        ann_paths = sorted(each for each in path.rglob("*.ann") if not each.name.startswith("."))
    else:
        ann_paths = [path.with_suffix(".ann") if path.suffix == ".txt" else path]
    paths = [each for ann_path in ann_paths for each in (ann_path, ann_path.with_suffix(".txt"))]
    if sum(each.stat().st_size for each in paths if each.is_file()) > MAX_BYTES:
        raise Fault(TOO_LARGE)

    documents = []
    problems: list[Problem] = []
    skipped_lines = 0
    for number, ann_path in enumerate(ann_paths, 1):
        text_path = ann_path.with_suffix(".txt")
        if not text_path.is_file():
            raise Fault(f"brat keeps the text of these spans in {text_path.name}. Put that beside it.", file=ann_path)
        text = read_text(text_path, file.options.encoding, newline="")  # offsets count a carriage return
        document = AnnotatedText(number, text, [], document=number, file=None if ann_path == path else ann_path)
        skipped_lines += _add_spans(document, read_text(ann_path, file.options.encoding), problems)
        if not document.spans and is_folder:
            message = "the document has no entity. If it has not been annotated yet, remove this file."
            problems.append(Problem(1, "no spans", message, f"{ann_path}, line"))
        documents.append(document)
    parsed = read_spans(documents, problems, file.options, file.pattern)
    parsed.description = f"brat, {parsed.description}"
    parsed.unit = "document" if is_folder else "line"
    parsed.skipped_lines, parsed.files = skipped_lines, paths
    return parsed


def _add_spans(document: AnnotatedText, annotations: str, problems: list[Problem]) -> int:
    """Add the text-bound annotations to the document, and count the lines of other kinds."""
    others = 0
    for number, line in enumerate(annotations.split("\n"), 1):
        if match := _TEXT_BOUND.fullmatch(line):
            spans = _fragments(match, document.text, number)
            if len(spans) > 1:
                message = f"{quote(match['text'])} has gaps, so each of its {len(spans)} parts is read as an entity."
                problems.append(document.problem(spans[0], "discontinuous span", message))
            document.spans.extend(spans)
        elif _OTHER_ANNOTATION.match(line):
            others += 1
        elif line.strip():
            example = "T1<tab>PER 0 3<tab>Ada"
            raise Fault(f"{quote(line)} is no annotation of brat's. Write it as {example}.", number, document.file)
    return others


def _fragments(match: re.Match[str], text: str, line: int) -> list[Span]:
    """Read the parts of an annotation. Those that only white space parts are joined: brat cuts at line breaks."""
    places = [tuple(map(int, fragment.split())) for fragment in match["offsets"].split(";")]
    if len(places) == 1:
        return [Span(places[0][0], places[0][1], match["type"], match["text"], line)]
    spans: list[Span] = []
    quoted = match["text"] or ""  # the parts' texts, with a space after each
    for start, end in places:
        part, quoted = quoted[: end - start], quoted[end - start + 1 :]
        if spans and spans[-1].end <= start and not text[spans[-1].end : start].strip():
            previous = spans.pop()
            start, part = previous.start, f"{previous.quoted}{text[previous.end : start]}{part}" if part else ""
        spans.append(Span(start, end, match["type"], part, line))
    return spans


FORMAT = FileFormat(read, recognises_path, recognises_lines)
