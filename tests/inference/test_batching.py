import numpy as np
import pytest

from kerascrf.inference.batching import MIN_ROWS, NETWORK_COSTS, crf_costs, pack_batch, plan_batches


def plan(lengths, costs):
    lengths = np.sort(lengths)[::-1]
    return plan_batches(lengths.cumsum() - lengths, lengths, costs)


@pytest.mark.parametrize("costs", [NETWORK_COSTS, crf_costs(2), crf_costs(17), crf_costs(2000)])
@pytest.mark.parametrize("sentences", [0, 1, 30, 3000])
def test_each_token_is_in_one_batch_of_bounded_size(costs, sentences):
    lengths = np.random.default_rng(0).lognormal(2.5, 1, sentences).astype(int) + 1
    batches = plan(lengths, costs)
    assert [index for batch in batches for index in batch.indices[batch.mask]] == list(range(lengths.sum()))
    assert all(batch.mask.size <= costs.max_tokens or len(batch.mask) <= MIN_ROWS for batch in batches)


def test_the_network_gets_little_padding_and_the_crf_few_steps():
    lengths = np.random.default_rng(0).integers(3, 50, 30)  # one document
    network, crf = plan(lengths, NETWORK_COSTS), plan(lengths, crf_costs(17))
    assert sum(batch.mask.size for batch in network) < 1.3 * lengths.sum()
    assert len(crf) < len(network)


def test_short_sentences_are_not_padded_to_a_giant():
    assert [batch.mask.shape for batch in plan([2000, 5, 5, 4], crf_costs(17))] == [(1, 2000), (3, 5)]


def test_packed_sentences_share_rows_with_a_masked_place_between_them():
    batch = pack_batch(firsts=np.array([10, 0, 30, 20]), lengths=np.array([5, 2, 2, 1]))
    assert np.where(batch.mask, batch.indices, -1).tolist() == [
        [10, 11, 12, 13, 14],
        [0, 1, -1, 30, 31],
        [20, -1, -1, -1, -1],
    ]
