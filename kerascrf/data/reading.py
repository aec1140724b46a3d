"""`read`: any supported file, or pairs of tokens and labels, as a corpus."""

from collections.abc import Iterable, Sequence
from os import PathLike, fspath
from pathlib import Path

from kerascrf.data.corpus import Corpus
from kerascrf.data.draft import Draft, Fault, pair
from kerascrf.data.formats.columns import read_columns
from kerascrf.data.formats.text import read_text
from kerascrf.data.labelling import settle
from kerascrf.data.options import ReadOptions
from kerascrf.errors import KerasCRFError
from kerascrf.terminal import printable

Source = str | PathLike[str] | Iterable[tuple[Sequence[str], Sequence[str]]]
_DEFAULTS = ReadOptions()


def read(
    source: Source, options: ReadOptions = _DEFAULTS, *, name: str | None = None, like: Corpus | str | None = None
) -> Corpus:
    """Read a path or (tokens, labels) pairs. `like` is the training corpus, or a scheme, to spell the labels in."""
    unit = "line"
    try:
        if isinstance(source, str | PathLike):
            name = name or fspath(source)
            if not Path(source).is_file():
                raise Fault("there is no such file. Check the path.")
            draft = read_columns(read_text(Path(source), options.encoding), options)
        else:
            name, unit = name or "the given sentences", "sentence"
            draft = Draft("pairs", [pair(list(t), list(g), n) for n, (t, g) in enumerate(source, 1)])
        return settle(draft, name, unit, options, like)
    except Fault as fault:
        place = f"{name}, {unit} {fault.line}" if fault.line else name
        raise KerasCRFError(printable(f"{place}: {fault}")) from None
