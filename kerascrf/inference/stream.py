"""Tagging a file or a pipe of any size, in order and in bounded memory."""

import os
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, BinaryIO

from kerascrf.inference.inputs import Input, blocks, is_raw
from kerascrf.inference.outputs import choose_format
from kerascrf.inference.tagger import Tagger
from kerascrf.text.documents import from_sentences

IN_FLIGHT = 2  # blocks: one is split or written while the other's batches run
Block = list[Any]


def tag_stream(
    tagger: Tagger, source: Input, out: BinaryIO, form: str = "raw", format: str = "json", min_confidence: float = 0.0
) -> None:
    """Read `source` in one of the `settings.INPUT_FORMS`, and write each result as soon as it is due."""
    colour = out.isatty() and not os.environ.get("NO_COLOR")
    chosen = choose_format(format, form != "raw", colour)
    given = blocks(source, form, tagger.metadata)

    def render(block: Block) -> str:
        documents = tagger.split(block) if is_raw(block) else from_sentences(block)
        return "".join(chosen.lines(tagger.annotate(documents, min_confidence)))

    def write(text: str) -> None:
        rest = memoryview(text.encode())
        while rest:  # an unbuffered stream may take only a part
            rest = rest[out.write(rest) :]
        out.flush()

    write(chosen.header + render([]))  # an empty block finds a wrong setting before any input is awaited
    _in_order(render, write, given, min(IN_FLIGHT, tagger.threads))
    write(chosen.footer)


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
