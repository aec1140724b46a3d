"""Tagging a file or a pipe of any size, in order and in bounded memory."""

import io
import os
import re
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from kerascrf.data import ReadOptions
from kerascrf.errors import KerasCRFError
from kerascrf.files import expanded
from kerascrf.inference.documents import Documents, from_sentences
from kerascrf.inference.inputs import Input, blocks
from kerascrf.inference.outputs import choose_format
from kerascrf.inference.progress import Progress
from kerascrf.inference.tagger import Tagger
from kerascrf.terminal import printable

IN_FLIGHT = 2  # blocks: one is split or written while the other's batches run
Block = list[Any]


def tag_stream(
    tagger: Tagger, source: Input, out: BinaryIO, form: str = "raw", format: str = "json", min_confidence: float = 0.0
) -> None:
    """Read `source` in one of the `settings.INPUT_FORMS`, and write each result as soon as it is due."""
    colour = out.isatty() and not os.environ.get("NO_COLOR")
    chosen = choose_format(format, form != "raw", colour)
    given = blocks(source, form, pattern := tagger.metadata["token_pattern"])

    def split(block: Block) -> Documents:
        if form == "raw":
            return tagger.split(block)
        if "split_from" in tagger.metadata:  # it learnt from the characters of such tokens
            block = [re.findall(pattern, " ".join(tokens)) for tokens in block]
        return from_sentences(block)

    def render(block: Block) -> str:
        return "".join(chosen.lines(tagger.annotate(split(block), min_confidence)))

    def write(text: str) -> None:
        rest = memoryview(text.encode())
        while rest:  # an unbuffered stream may take only a part
            rest = rest[out.write(rest) :]
        out.flush()

    write(chosen.header + render([]))  # an empty block finds a wrong setting before any input is awaited
    _in_order(render, write, given, min(IN_FLIGHT, tagger.threads))
    write(chosen.footer)


@contextmanager
def opened(path: Path | None, options: ReadOptions) -> Iterator[Input]:
    """A file, or else standard input, with its progress shown unless the results go to the same terminal."""
    try:
        stream = expanded(path).open("rb") if path else io.BufferedReader(io.FileIO(sys.stdin.fileno(), closefd=False))
    except OSError as error:
        raise KerasCRFError(
            printable(f"{path} cannot be opened: {str(error.strerror).lower()}. Check the path.")
        ) from None
    shown = sys.stderr.isatty() and not (sys.stdout.isatty() or stream.isatty())
    with stream, Progress(os.fstat(stream.fileno()).st_size or None, shown) as progress:
        yield Input(stream, path, options, progress.advance)


def _in_order(render: Callable[[Block], str], write: Callable[[str], None], blocks: Iterable[Block], most: int) -> None:
    """Each block's own thread writes it, after the one before, so results do not wait for more input to come."""

    def work(block: Block, earlier: list[Future[None]]) -> None:
        text = render(block)
        if earlier:
            earlier.pop().result()
        write(text)

    pending: deque[Future[None]] = deque()
    with ThreadPoolExecutor(most) as pool:
        for block in blocks:
            pending.append(pool.submit(work, block, list(pending)[-1:]))
            # Whoever sends a line at a time awaits its result, or its error.
            while len(pending) > (most if len(block) > 1 else 0):
                pending.popleft().result()
        for future in pending:
            future.result()
