"""Seeded random sequences of calls, valid and invalid, get the same answers with and without the layer."""

import os

import pytest

from tests.cases.harness import case, unnoticed

SEEDS = int(os.environ.get("TEST_SEEDS", "100"))


@pytest.mark.parametrize(
    "flags",
    [(), ("--inject", "icd"), ("--inject", "preload"), ("--launch-count", "1000000")],
    ids=["layer", "icd", "preload", "every launch checkpointed"],
)
def test_random_calls_get_the_same_answers_and_are_all_logged(trace, flags):
    recorded = unnoticed(trace, case("random_calls", 1, SEEDS), *flags)
    made = [line for line in recorded.stdout.splitlines() if not line.startswith("=")]
    logged = [f"{call['function']} {call['result']}" for call in recorded.process.calls]
    assert len(made) > 100 * SEEDS
    logged = logged[logged.index("clFlush 0") + 1 :]
    if "icd" in flags:
        # The loader answers a call on a NULL handle by itself, so no driver sees that call.
        logged, made = ([call for call in calls if call.endswith(" 0")] for calls in (logged, made))
    assert logged == made
    ran = [launch for launch in recorded.process.launches if launch["outcome"] == "completed"]
    assert len(ran) == made.count("clEnqueueNDRangeKernel 0")
