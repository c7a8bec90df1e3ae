"""The bound of `--time-every`, against the true totals of simulated programs."""

from collections import Counter

import numpy as np
import pytest

from pyanalysis.summary.accumulators import CommandStats
from pyanalysis.summary.kernel_times import KernelTime
from pyanalysis.summary.statistics.histogram import Distribution
from pyanalysis.trace.commands import State
from pyanalysis.trace.launches import LaunchKey

EVERY, TRIALS = 16, 100
STEP = np.arange(640)
ONE_SIZE = np.ones_like(STEP)
PROGRAMS = {
    "steady": lambda rng: (ONE_SIZE, rng.normal(1000, 50, 640)),
    "long tail": lambda rng: (ONE_SIZE, rng.lognormal(7, 1, 640)),
    "alternating": lambda _: (ONE_SIZE, np.where(STEP % 2, 100_000, 1000)),
    "slow every seventh": lambda _: (ONE_SIZE, np.where(STEP % 7, 1000, 100_000)),
    "a size for each launch": lambda rng: (STEP + 5000, rng.uniform(1000, 9000, 640)),
    "one usual size and many large": lambda rng: (
        np.where(STEP % 3, 1, STEP + 5000),
        np.where(STEP % 3, 1000, rng.uniform(50_000, 90_000, 640)),
    ),
    "levels of a grid": lambda rng: (5000 + STEP % 10, 2.0 ** (STEP % 10) * rng.normal(1000, 50, 640)),
}


def estimate_of(sizes, durations, timed):
    shapes = {}
    for size in np.unique(sizes).tolist():
        own = sizes == size
        sample = Distribution.of(durations[own & timed].astype(np.int64))
        states = Counter({State.TIMED: sample.count, State.NOT_SAMPLED: int(own.sum()) - sample.count})
        shapes[LaunchKey("k", (size,), None)] = CommandStats(states, sample)
    return KernelTime(shapes)


def one_from_each_run(rng):
    return rng.integers(EVERY, size=len(STEP) // EVERY).repeat(EVERY) == STEP % EVERY


@pytest.mark.parametrize("program", PROGRAMS)
def test_bound_holds_the_true_total_99_times_in_100(program):
    rng, held = np.random.default_rng(1), Counter()
    for _ in range(TRIALS):
        sizes, durations = PROGRAMS[program](rng)
        estimate = estimate_of(sizes, durations, one_from_each_run(rng))
        if (error_ns := estimate.error_ns) is not None:
            held[abs(estimate.total_ns - durations.sum()) <= error_ns] += 1
    assert held[False] <= TRIALS // 50
    assert held[True] > TRIALS * 0.9


def test_bound_of_a_steady_kernel_is_tight():
    rng = np.random.default_rng(1)
    estimate = estimate_of(*PROGRAMS["steady"](rng), one_from_each_run(rng))
    assert estimate.error_ns < 0.04 * estimate.total_ns


@pytest.mark.parametrize(
    ("sizes", "timed"),
    [(ONE_SIZE, STEP < 7), (np.where(STEP == 601, 1 << 20, 1), STEP % EVERY == 0)],
    ids=["few times", "a large shape that was never timed"],
)
def test_there_is_no_bound_where_the_timed_launches_cannot_speak_for_the_others(sizes, timed):
    estimate = estimate_of(sizes, STEP + 1000, timed)
    assert estimate.total_ns > 0
    assert estimate.error_ns is None
