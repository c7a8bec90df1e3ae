"""Set TEST_SEEDS to try more of them."""

import os

import pytest

from pyanalysis.architectures.memory_model import NVIDIA_SM_60
from tests.instrument import reference
from tests.instrument.generated import GROUP, ITEMS, WORDS, Kernel
from tests.instrument.launches import ints, measured


@pytest.mark.parametrize("seed", range(int(os.environ.get("TEST_SEEDS", "8"))))
def test_output_is_unchanged_and_figures_equal_a_lockstep_simulation(seed, each_platform):
    kernel = Kernel(seed)
    figures = measured(kernel.source, [ints(ITEMS), ints(WORDS) % 5], ITEMS, GROUP, compare=True)
    expected = {
        line: (
            sum(map(len, waves)),
            len(waves),
            sum(len(reference.transactions(wave, 4, NVIDIA_SM_60.coalescing, "load")) for wave in waves),
        )
        for line, waves in kernel.requests.items()
    }
    loads = [one for one in figures.lines if one.kind == "load"]
    assert figures.sampled_fraction == 1
    assert [one.executions for one in loads] == [expected[line][0] for line in sorted(expected)]
    # Loads of one address are merged into the first, which the simulation does not do.
    for one in loads:
        assert (one.executions, one.requests, one.transactions) == expected[one.line] or not one.requests
    read = {address for waves in kernel.requests.values() for wave in waves for address in wave.values()}
    assert figures.totals.distinct_bytes_read == 4 * len(read)
