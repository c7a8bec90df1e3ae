"""Luck is not called a gain. `benchmarks.false_gains` does the same with a real device's times."""

import numpy as np
import pytest

from pyanalysis.experiment.gain import gain, is_confirmed, is_faster


def noisy(rng, rounds, speed_up=1):
    """A third of the passes are delayed, by up to ten times their time."""
    delays = np.where(rng.random(rounds) < 0.33, rng.uniform(1, 10, rounds), 1)
    return (1e6 / speed_up * rng.lognormal(0, 0.05, rounds) * delays).astype(int).tolist()


@pytest.mark.parametrize("rounds", [3, 9, 21, 61])
def test_equal_kernels_are_confirmed_less_than_once_in_300(rounds):
    rng = np.random.default_rng(rounds)
    assert sum(is_confirmed(noisy(rng, rounds), noisy(rng, rounds)) for _ in range(3000)) < 10


def test_a_true_gain_is_confirmed_and_not_overstated():
    rng = np.random.default_rng(0)
    pairs = [(noisy(rng, 61), noisy(rng, 61, 1.5)) for _ in range(200)]
    assert sum(is_confirmed(*pair) for pair in pairs) > 150
    assert 1.35 < min(gain(*pair) for pair in pairs) < max(gain(*pair) for pair in pairs) < 1.6


def test_a_few_rounds_show_a_gain_only_if_all_do_and_never_confirm_it():
    assert is_faster([200, 210, 205], [100, 101, 99])
    assert not is_faster([200, 210, 205], [100, 300, 99])
    assert not is_confirmed([200, 210, 205], [100, 101, 99])
