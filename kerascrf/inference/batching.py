"""Grouping sentences into the padded batches that a stage of the model runs soonest.

Padding wastes arithmetic, but each further batch pays again for the call, and for each step of its loops. The network
is nearly all arithmetic, so it wants little padding. The CRF's steps are many small operators, so it wants many rows
and few steps.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kerascrf.text.packing import pack_rows, padded_indices, ranges
from kerascrf.text.tokens import edges

MIN_ROWS = 4  # a product of fewer rows waits for the weights, and not for the arithmetic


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

# The CRF's costs, in the time that it takes for one score. A token takes that for each state, and `TOKEN_SCORES` more.
TOKEN_SCORES, STEP_SCORES, CALL_SCORES = 10, 500, 3000
MAX_CRF_SCORES, MAX_CRF_TOKENS = 200_000, 4096  # of a batch


def crf_costs(states: int) -> BatchCosts:
    """Give the costs of decoding. A token's time grows with the states, whereas that of an operator does not."""
    token_time = TOKEN_SCORES + states
    max_tokens = max(NETWORK_COSTS.max_tokens, min(MAX_CRF_TOKENS, MAX_CRF_SCORES // states))
    return BatchCosts(call=CALL_SCORES // token_time, step=1 + STEP_SCORES // token_time, max_tokens=max_tokens)


class Batch(NamedTuple):
    """Sentences laid out in rows.

    Attributes:
        indices: [rows, width], the token in each place.
        mask: bool [rows, width], false in the padding.
    """

    indices: np.ndarray
    mask: np.ndarray


def pad_batch(firsts: np.ndarray, lengths: np.ndarray) -> Batch:
    """Give each of the sentences that start at the tokens `firsts` a row of its own."""
    return Batch(*padded_indices(firsts, lengths))


def pack_batch(firsts: np.ndarray, lengths: np.ndarray) -> Batch:
    """Let sentences share rows as wide as the longest, with one masked place between two. Only the CRF takes this."""
    numbers = pack_rows(lengths + 1)[:, :-1]  # of the places from 1, with a gap after each sentence
    is_token = np.ones(1 + lengths.sum() + len(lengths), bool)
    is_token[edges(lengths + 1)] = False  # 0, which is an empty place, and the gaps
    mask = is_token[numbers]
    return Batch(ranges(firsts, lengths + 1)[numbers - 1] * mask, mask)


def plan_decoding(firsts: np.ndarray, lengths: np.ndarray, states: int) -> list[Batch]:
    """Do as `plan_batches` for the CRF. A few sentences, such as a document's, are packed into one batch."""
    costs = crf_costs(states)
    if lengths.sum() <= costs.max_tokens:
        return [pack_batch(firsts, lengths)]
    return plan_batches(firsts, lengths, costs)


def plan_batches(firsts: np.ndarray, lengths: np.ndarray, costs: BatchCosts) -> list[Batch]:
    """Cut a list of sentences into batches. Each ends where its padding comes to cost more than another batch.

    Args:
        firsts: [sentences], the index of each one's first token.
        lengths: [sentences], from the longest to the shortest, so that no thread gets a slow batch last.
        costs: those of the stage that is to run them.
    """
    # To cut a batch in two saves about half of its padding.
    allowed_padding = 2 * (costs.call + costs.step * lengths)
    batches, first = [], 0
    while first < len(lengths):
        width = int(lengths[first])
        candidates = slice(first, first + max(MIN_ROWS, costs.max_tokens // width))
        padding = (width - lengths[candidates]).cumsum()
        after = first + int(np.count_nonzero(padding <= allowed_padding[candidates]))
        batches.append(pad_batch(firsts[first:after], lengths[first:after]))
        first = after
    return batches
