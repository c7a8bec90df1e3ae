"""However the application waits, or doesn't, each command is logged once and timed."""

import os

import pytest

from tests.cases.harness import Recorded, case, timed, unnoticed
from tests.support import record

MEMORY_ROUNDS = int(os.environ.get("TEST_MEMORY_ROUNDS", "1000"))
"""Each is 1,000 calls."""


@pytest.mark.parametrize("name", ["gated", "gated_by_callback"])
def test_launch_behind_a_user_event_blocks_no_enqueue(trace, flags, each_platform, name):
    assert len(timed(unnoticed(trace, case("events", name), *flags).process.launches)) == 3


def test_launch_behind_a_failed_event_has_its_status_and_no_times(trace, flags, each_platform):
    (launch,) = unnoticed(trace, case("events", "gate_fails"), *flags).process.launches
    assert (launch["outcome"], launch["start_ns"], launch["end_ns"]) == ("failed", None, None)
    assert launch["status"] < 0


@pytest.mark.parametrize("name", ["polls", "calls_back", "sleeps"])
def test_commands_are_timed_without_clfinish(trace, each_platform, name):
    process = unnoticed(trace, case("events", name)).process
    assert "clFinish" not in process.call_counts
    assert len(timed(process.launches)) == 20


def test_sixteen_threads_and_their_callbacks_are_logged_once_each(trace, flags, each_platform):
    process = unnoticed(trace, case("events", "threads"), *flags).process
    names = ("clEnqueueNDRangeKernel", "clSetEventCallback", "clReleaseEvent", "clGetEventInfo", "clFlush")
    assert {name: process.call_counts[name] for name in names} == dict.fromkeys(names, 1600)
    assert len(timed(process.launches)) == len(process.launches) == 1600
    assert len({launch["thread"] for launch in process.launches}) == 16


def test_a_wait_times_the_commands_of_every_queue_that_it_depended_on(trace):
    record(trace, case("events", "chain_of_queues"), status=None)
    assert len(timed(Recorded(trace).process.launches)) == 300


def test_ten_thousand_short_lived_threads_use_few_files_and_little_memory(trace):
    result = record(trace, case("events", "short_threads"))
    heap_kib, descriptors, mappings = map(int, result.stdout.split())
    process = Recorded(trace).process
    assert process.call_counts["clGetMemObjectInfo"] == 10_000
    assert len(list(process.folder.iterdir())) < 40
    assert (heap_kib < 2048, descriptors < 50, mappings < 500) == (True, True, True), result.stdout


def test_memory_stays_flat_in_a_program_that_never_finishes_its_queue(trace):
    growth_kib = int(record(trace, case("events", "never_finishes", MEMORY_ROUNDS)).stdout)
    process = Recorded(trace).process
    assert process.call_counts["clEnqueueNDRangeKernel"] == 100 * MEMORY_ROUNDS
    assert (
        sum(table["end_ns"].drop_null().length() for table in process.tables("completions"))
        == 100 * MEMORY_ROUNDS
    )
    assert growth_kib < 2048
