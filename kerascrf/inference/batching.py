"""Grouping sentences into the padded batches that a stage of the model runs soonest.

Padding wastes arithmetic, but each further batch pays again for the call, and for each step of its loops. The network
is nearly all arithmetic, so it wants little padding. The CRF's steps are many small operators, so it wants many rows.
"""

from dataclasses import dataclass

import numpy as np

from kerascrf.text.packing import padded_indices

MIN_ROWS = 4  # a product of fewer rows waits for the weights, and not for the arithmetic
MIN_PARALLEL_TOKENS = 512  # fewer are done before threads have started


@dataclass(frozen=True)
class BatchCosts:
    """What a stage pays for a batch besides its tokens, counted in the time of one token.

    Attributes:
        call: for each batch.
        step: for each token of its longest sentence.
        max_tokens: with padding. A larger batch falls out of the cache.
    """

    call: int
    step: int
    max_tokens: int


NETWORK_COSTS = BatchCosts(call=30, step=1, max_tokens=1024)


def crf_costs(states: int) -> BatchCosts:
    """Give the costs of decoding. A token's time grows with the states, whereas that of an operator does not."""
    token_time = 10 + states
    max_tokens = max(NETWORK_COSTS.max_tokens, min(4096, 200_000 // states))
    return BatchCosts(call=3000 // token_time, step=1 + 500 // token_time, max_tokens=max_tokens)


class Batch:
    """The sentences that start at the tokens `firsts`, padded to one length.

    Attributes:
        lengths: [sentences].
        indices: [sentences, longest], the token in each place.
        mask: bool [sentences, longest].
    """

    def __init__(self, firsts: np.ndarray, lengths: np.ndarray) -> None:
        self.lengths = lengths
        self.indices, self.mask = padded_indices(firsts, lengths)


def plan_batches(firsts: np.ndarray, lengths: np.ndarray, costs: BatchCosts) -> list[Batch]:
    """Cut a list of sentences into batches. Each ends where its padding comes to cost more than another batch.

    Args:
        firsts: [sentences], the index of each one's first token.
        lengths: [sentences], from the longest to the shortest, so that no thread gets a slow batch last.
        costs: those of the stage that is to run them.
    """
    half_of_all = max(int(lengths.sum()), MIN_PARALLEL_TOKENS) // 2  # leaves work for a second thread
    max_tokens = min(costs.max_tokens, half_of_all)
    # To cut a batch in two saves about half of its padding.
    allowed_padding = 2 * (costs.call + costs.step * lengths)
    batches, first = [], 0
    while first < len(lengths):
        width = int(lengths[first])
        candidates = slice(first, first + max(MIN_ROWS, max_tokens // width))
        padding = (width - lengths[candidates]).cumsum()
        after = first + int(np.count_nonzero(padding <= allowed_padding[candidates]))
        batches.append(Batch(firsts[first:after], lengths[first:after]))
        first = after
    return batches
