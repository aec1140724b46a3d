"""Tagging a file or a pipe of any size, in order and in bounded memory."""

import os
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import BinaryIO

from kerascrf.inference.inputs import Block, Input, blocks, is_raw
from kerascrf.inference.outputs import choose_format
from kerascrf.inference.tagger import Tagger
from kerascrf.text.documents import from_sentences

BLOCKS_IN_FLIGHT = 2  # one is split or written while the other's batches run


def tag_stream(
    tagger: Tagger, source: Input, out: BinaryIO, form: str = "raw", format: str = "json", min_confidence: float = 0.0
) -> None:
    """Tag an input, and write each result as soon as those before it are written.

    Args:
        tagger: the model.
        source: what to tag.
        out: gets the results, in UTF-8.
        form: how `source` is read, one of `settings.INPUT_FORMS`.
        format: what is written: `json`, `columns`, `text` or `html`.
        min_confidence: entities that are less probable are left out.
    """
    colour = out.isatty() and not os.environ.get("NO_COLOR")
    output_format = choose_format(format, tokenised=form != "raw", colour=colour)
    input_blocks = blocks(source, form, tagger.metadata)

    def render(block: Block) -> str:
        documents = tagger.split(block) if is_raw(block) else from_sentences(block)
        tagged = tagger.annotate(documents, min_confidence)
        return "".join(output_format.lines(tagged))

    def write(text: str) -> None:
        rest = memoryview(text.encode())
        while rest:  # an unbuffered stream may take only a part
            rest = rest[out.write(rest) :]
        out.flush()

    write(output_format.header + render([]))  # an empty block finds a wrong setting before any input is awaited
    _write_in_order(render, write, input_blocks, min(BLOCKS_IN_FLIGHT, tagger.threads))
    write(output_format.footer)


def _write_in_order(
    render: Callable[[Block], str], write: Callable[[str], None], blocks: Iterable[Block], threads: int
) -> None:
    """Render blocks on several threads, and write them in their order.

    Each block's own thread writes it, after the one before, so results do not wait for more input to come.
    """

    def work(block: Block, previous: list[Future[None]]) -> None:
        text = render(block)
        if previous:
            previous.pop().result()
        write(text)

    pending: deque[Future[None]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for block in blocks:
            previous = [pending[-1]] if pending else []
            pending.append(pool.submit(work, block, previous))
            # Whoever sends a line at a time awaits its result, or its error.
            max_pending = threads if len(block) > 1 else 0
            while len(pending) > max_pending:
                pending.popleft().result()
        for future in pending:
            future.result()
