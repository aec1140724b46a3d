import numpy as np

from kerascrf.training.schedule import Schedule


def rates_at_each_start(schedule, best):
    rates = []
    while len(rates) < schedule.last:
        rates.append(float(schedule.rates(np.array(len(rates)))))
        schedule.end_epoch(len(rates), min(best, len(rates)))
    return rates


def test_without_patience_every_epoch_runs():
    assert rates_at_each_start(Schedule(1.0, 4, patience=0), best=1) == [1, 0.75, 0.5, 0.25]


def test_a_stalled_run_cools_down_and_stops_early():
    rates = rates_at_each_start(Schedule(1.0, 20, patience=6), best=2)
    np.testing.assert_allclose(rates, [1, 0.95, 0.9, 0.85, 0.8, 0.75, 0.7, 0.65, 0.6, 0.3])
