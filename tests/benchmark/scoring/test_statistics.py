import numpy as np
import pytest

from fundusforge.benchmark.scoring.statistics import estimates, standings


@pytest.mark.parametrize("count", [8, 40])
def test_intervals_hold_the_true_mean_about_95_times_in_100(count):
    found = estimates(np.random.default_rng(1).normal(size=(count, 600)))
    assert np.mean([each.low < 0 < each.high for each in found]) == pytest.approx(0.95, abs=0.03)


def test_values_that_do_not_apply_are_not_counted():
    (found,) = estimates(np.array([[1.0], [np.nan], [3.0]]))
    assert (found.mean, found.count) == (2, 2)


def test_pairing_finds_a_small_steady_lead_and_noise_is_a_tie():
    random = np.random.default_rng(0)
    difficulty, noise = random.normal(0.7, 0.1, 30), random.normal(0, 0.01, 30)
    values = np.column_stack([difficulty, difficulty + 1e-4 + noise - noise.mean(), difficulty - 0.02])
    first, twin, last = standings(values, higher_is_better=True)
    assert [first.rank, twin.rank, last.rank] == [1, 1, 3]
    assert (first.tied_with, last.tied_with, last.rank_range, last.first_share) == ((1,), (), (3, 3), 0)
    assert 0.3 < first.first_share < 0.7
    assert standings(values, higher_is_better=False)[2].rank == 1


def test_equal_algorithms_tie_and_so_do_any_on_very_few_images():
    for values in (np.ones((20, 2)), np.array([[0.9, 0.1]] * 3), np.array([[1, 0]] * 5 + [[1.0, 1]] * 50)):
        assert [place.tied_with for place in standings(values, higher_is_better=True)] == [(1,), (0,)]
