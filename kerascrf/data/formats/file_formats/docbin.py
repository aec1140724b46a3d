"""spaCy's binary DocBin, in a .spacy file. It is read through spaCy, which is no dependency of this package."""

import zlib
from pathlib import Path

from kerascrf._system.terminal import first_line
from kerascrf.data.formats.file_formats import FileFormat
from kerascrf.data.formats.record_formats.spacy_doc import doc_as_record
from kerascrf.data.formats.records import read_records
from kerascrf.data.formats.text import MAX_BYTES, TOO_LARGE, InputFile
from kerascrf.data.parsed import Fault, ParsedCorpus, counted_in


def recognises(path: Path) -> bool:
    return path.suffix == ".spacy" and not path.is_dir()


def read(file: InputFile) -> ParsedCorpus:
    content = file.content
    try:
        from spacy.tokens import DocBin
        from spacy.vocab import Vocab
    except ImportError:
        raise Fault("only spaCy can read its .spacy files. Install it with: pip install spacy") from None
    try:
        if len(zlib.decompressobj().decompress(content, MAX_BYTES + 1)) > MAX_BYTES:
            raise Fault(f"unpacked, {TOO_LARGE}")
        records = [doc_as_record(doc) for doc in DocBin().from_bytes(content).get_docs(Vocab())]
    except (zlib.error, ValueError, LookupError, TypeError) as error:
        raise Fault(f"it is not a whole DocBin ({first_line(error)}). Save it again with DocBin.to_disk.") from None
    with counted_in("Doc"):
        parsed = read_records(enumerate(records, 1), "a DocBin", file.options, file.pattern)
    parsed.unit = "Doc"
    return parsed


FORMAT = FileFormat(read, recognises_path=recognises)
