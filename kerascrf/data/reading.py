"""`read`: any supported file, or pairs of tokens and labels, as a corpus."""

import gc
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from os import PathLike, fspath
from pathlib import Path

from kerascrf.data.corpus import Corpus
from kerascrf.data.draft import Draft, Fault, counted_in
from kerascrf.data.formats import lines
from kerascrf.data.formats.columns import read_columns
from kerascrf.data.formats.grid import find_header
from kerascrf.data.formats.json_file import read_json
from kerascrf.data.formats.parquet import read_parquet
from kerascrf.data.formats.records import read_pairs
from kerascrf.data.formats.text import decode, first_lines, read_bytes
from kerascrf.data.labelling import settle
from kerascrf.data.options import ReadOptions
from kerascrf.data.tokenise import WORDS, token_pattern
from kerascrf.errors import KerasCRFError
from kerascrf.files import expanded
from kerascrf.terminal import printable, quote

Source = str | PathLike[str] | Iterable[tuple[Sequence[str], Sequence[str]]]
_DEFAULTS = ReadOptions()
_FENCED = re.compile(r"```\w*(\n.*\n)```\s*", re.DOTALL)  # as copied from Markdown
_JSON = re.compile(r'\s*(?:\{\s*"[^"\n]*"\s*:|\[\s*(?:\{\s*"|\[\s*["\[]))')


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Reading makes millions of objects and no cycles; looking for cycles among them would add a third to its time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@_collector_paused()
def read(
    source: Source,
    options: ReadOptions = _DEFAULTS,
    *,
    name: str | None = None,
    like: Corpus | str | None = None,
    pattern: str | None = None,
) -> Corpus:
    """Read a path, or (tokens, labels) pairs.

    `like` is the training corpus or a model's scheme: labels are read in its light and come back in its scheme.
    `pattern` splits the text of span formats; by default that is split as the corpus `like` is, or into words.
    """
    _check(options)
    name = name or (fspath(source) if isinstance(source, str | PathLike) else "the given sentences")
    try:
        if isinstance(source, str | PathLike):
            pattern = pattern or (token_pattern(like.sentences) if isinstance(like, Corpus) else WORDS)
            draft = _read_file(expanded(source), options, pattern)
        else:
            draft = read_pairs(source)
        with counted_in(draft.unit):
            return settle(draft, name, options, like)
    except Fault as fault:
        place = f"{name}, {fault.unit} {fault.line}" if fault.line else name
        raise KerasCRFError(printable(f"{place}: {fault}")) from None


def _check(options: ReadOptions) -> None:
    for option in fields(ReadOptions):
        value, choices = getattr(options, option.name), option.metadata.get("choices")
        if choices and value not in choices:
            raise KerasCRFError(f"{option.name} cannot be {quote(value)}. Choose one of {', '.join(choices)}.")


def _read_file(path: Path, options: ReadOptions, pattern: str) -> Draft:
    if options.format == "parallel" or path.is_dir() or (options.format == "auto" and path.name in lines.PARALLEL):
        return lines.read_parallel(path, options.encoding)
    content = read_bytes(path)
    if options.format == "parquet" or (content.startswith(b"PAR1") and b"\0" in content):
        return read_parquet(content, options, pattern)
    text = decode(content, options.encoding)
    del content
    if text.startswith("```") and (fenced := _FENCED.fullmatch(text)):
        text = fenced[1]
    match _text_format(text, path.suffix.lower(), options):
        case "json":
            return read_json(text, options, pattern)
        case "slashed":
            return lines.read_slashed(text)
        case "segmented":
            return lines.read_segmented(text)
        case _:
            return read_columns(text, options, pattern)


def _text_format(text: str, suffix: str, options: ReadOptions) -> str:
    if options.format != "auto":
        return options.format
    if _JSON.match(text) or suffix in (".json", ".jsonl", ".ndjson"):
        return "json"
    sample = first_lines(text)
    if find_header(sample, options):
        return "columns"
    return "slashed" if lines.is_slashed(sample) else "segmented" if lines.is_segmented(sample) else "columns"
