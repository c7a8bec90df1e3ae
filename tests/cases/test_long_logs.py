"""A log that grows fast has its next pages prepared on another thread, which the application cannot tell."""

import os
import signal

from tests.cases.harness import Recorded, case, unnoticed
from tests.support import record

CALLS = 400_000
SETUP_CALLS = 2
ROW_BYTES = 41


def calls_of(process):
    return process.call_counts["clSetKernelArg"]


def test_the_calling_thread_takes_few_page_faults_where_there_is_another_core(tmp_path):
    cores, command = os.sched_getaffinity(0), case("long_logs", "counts_faults")
    alone = int(record(tmp_path / "one", ["taskset", "-c", min(cores), *command]).stdout)
    helped = int(record(tmp_path / "all", command).stdout)
    assert (helped < alone / 4) == (len(cores) > 1), (helped, alone)
    assert calls_of(Recorded(tmp_path / "all").process) == 2 * CALLS + SETUP_CALLS


def test_the_application_keeps_its_lowest_free_descriptor(trace):
    assert unnoticed(trace, case("long_logs", "reopens_a_file")).stdout == "others = 0\n"


def test_a_log_that_threads_hand_on_is_whole_and_keeps_no_prepared_pages(trace):
    process = unnoticed(trace, case("long_logs", "hands_its_log_on")).process
    assert calls_of(process) == CALLS + SETUP_CALLS
    assert (process.folder / "calls-2.arrows").stat().st_size < CALLS * ROW_BYTES * 1.2


def test_a_forked_child_writes_only_its_own_log(trace):
    processes = unnoticed(trace, case("long_logs", "forks")).processes
    assert sorted(map(calls_of, processes)) == [CALLS // 2, CALLS + SETUP_CALLS]


def test_a_kill_loses_no_call(trace):
    process = unnoticed(trace, case("long_logs", "is_killed"), status=-signal.SIGKILL).process
    assert (calls_of(process), process.complete) == (CALLS + SETUP_CALLS, False)


def test_pages_that_find_no_room_end_the_log_and_not_the_application(trace):
    process = unnoticed(trace, case("long_logs", "runs_out_of_room")).process
    assert "write-failed" in {note["code"] for note in process.rows("notes")}
    assert (7 << 20) / ROW_BYTES < calls_of(process) < CALLS
