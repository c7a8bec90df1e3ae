"""A log that keeps growing stays whole, and the application cannot tell when it grows."""

import signal

from tests.cases.harness import case, unnoticed

CALLS = 400_000
SETUP_CALLS = 2
ROW_BYTES = 41


def calls_of(process):
    return process.call_counts["clSetKernelArg"]


def test_a_signal_handler_that_interrupts_malloc_can_make_the_log_grow(trace):
    process = unnoticed(trace, case("long_logs", "interrupts_malloc")).process
    assert process.call_counts["clGetDeviceInfo"] >= CALLS


def test_a_file_that_the_application_closes_is_unlocked_at_once(trace, tmp_path):
    assert unnoticed(trace, case("long_logs", "relocks_a_file", tmp_path / "lock")).stdout == "refusals = 0\n"


def test_the_application_keeps_its_lowest_free_descriptor(trace):
    assert unnoticed(trace, case("long_logs", "reopens_a_file")).stdout == "others = 0\n"


def test_a_log_that_threads_hand_on_is_whole_and_keeps_no_spare_room(trace):
    process = unnoticed(trace, case("long_logs", "hands_its_log_on")).process
    assert calls_of(process) == CALLS + SETUP_CALLS
    assert (process.folder / "calls-2.arrows").stat().st_size < CALLS * ROW_BYTES * 1.2


def test_a_forked_child_writes_only_its_own_log(trace):
    processes = unnoticed(trace, case("long_logs", "forks")).processes
    assert sorted(map(calls_of, processes)) == [CALLS // 2, CALLS + SETUP_CALLS]


def test_a_kill_loses_no_call(trace):
    process = unnoticed(trace, case("long_logs", "is_killed"), status=-signal.SIGKILL).process
    assert (calls_of(process), process.complete) == (CALLS + SETUP_CALLS, False)


def test_a_limit_on_its_size_ends_the_log_and_not_the_application(trace):
    process = unnoticed(trace, case("long_logs", "runs_out_of_room")).process
    assert "write-failed" in {note["code"] for note in process.rows("notes")}
    assert (7 << 20) / ROW_BYTES < calls_of(process) < CALLS
