import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kerascrf.text import packing


@settings(derandomize=True, deadline=None, max_examples=80)
@given(
    st.lists(st.integers(1, 40) | st.integers(1, 3000), min_size=1, max_size=300),
    st.integers(1, 64),
    st.integers(1, 5),
)
def test_every_sentence_stands_whole_in_one_row_exactly_once(lengths, batch_size, shards):
    lengths = np.array(lengths)
    layout = packing.plan_training(lengths, batch_size)
    groups = packing.pack(lengths, np.ones(lengths.sum() + 1, int), layout, np.random.default_rng(0))
    rows = [row for steps in groups for row in packing.shard_rows(steps, shards).reshape(-1, steps.shape[2])]
    np.testing.assert_array_equal(np.sort(np.concatenate([row[row > 0] for row in rows])), np.arange(lengths.sum()) + 1)
    ends = np.r_[0, lengths.cumsum()]
    for row in rows:
        count = np.count_nonzero(row)
        assert not row[count:].any()
        runs = np.split(row[:count], np.flatnonzero(np.diff(row[:count]) != 1) + 1)
        assert all(run[0] - 1 in ends and run[-1] in ends for run in runs if count)


@pytest.mark.parametrize("lengths", [np.random.default_rng(0).geometric(1 / 15, 5000), np.full(5000, 20)])
def test_steps_are_nearly_full_and_hold_about_the_batch_size(lengths):
    layout = packing.plan_training(lengths, 32)
    steps = packing.pack(lengths, np.zeros(lengths.sum() + 1, int), layout, np.random.default_rng(0))[0]
    assert np.mean(steps > 0) > 0.95
    assert np.count_nonzero(steps) / len(steps) / lengths.mean() == pytest.approx(32, rel=0.1)


def test_one_giant_sentence_leaves_the_other_steps_their_size():
    lengths = np.array([15] * 1000 + [10_000])
    packed, giant = packing.pack(
        lengths, np.zeros(25_001, int), packing.plan_training(lengths, 20), np.random.default_rng(0)
    )
    assert len(packed) >= 30 and giant.shape == (1, 1, 10_000)
