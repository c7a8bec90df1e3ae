"""However a process ends or multiplies, its trace opens and holds all that had happened."""

import json
import os
import random
import shutil
import signal
import struct
import time

import pytest

from pyanalysis.record import environment
from tests.cases.harness import Recorded, case, timed, unnoticed
from tests.support import CLPROF, clprof, record, run, started

KILLS = int(os.environ.get("TEST_KILLS", "24"))


def layer_variables(trace):
    return environment.injection_variables("auto", os.environ, lambda: trace.parent) | {
        "CLPROF_OUTPUT": trace
    }


def in_flight(report):
    return " ".join(report.split()).partition("In flight:")[2].partition(".")[0]


def test_calls_from_an_earlier_exit_handler_are_logged(trace, flags):
    process = unnoticed(trace, case("processes", "exit_handler"), *flags, status=3).process
    assert len(timed(process.launches)) == 3
    assert process.complete


def test_exit_with_a_gated_launch_is_prompt_and_marks_it(trace, flags, each_platform):
    process = unnoticed(trace, case("processes", "exits_gated"), *flags, status=4).process
    assert [launch["outcome"] for launch in process.launches] == ["completed", "unfinished"]


@pytest.mark.parametrize(
    ("ending", "status", "waiting"),
    [
        ("_exit", 5, "finish"),
        *((int(number), -number, "finish") for number in (signal.SIGABRT, signal.SIGSEGV, signal.SIGINT)),
        *((int(signal.SIGKILL), -signal.SIGKILL, waiting) for waiting in ("finish", "wait", "read")),
    ],
)
def test_sudden_end_keeps_the_times_of_all_that_was_waited_for(trace, each_platform, ending, status, waiting):
    process = unnoticed(trace, case("processes", "ends", f"{ending},{waiting}"), status=status).process
    assert process.call_counts["clEnqueueNDRangeKernel"] == len(timed(process.launches)) == 5
    assert not process.complete


def test_crash_in_a_kernel_is_reported_with_the_launch_in_flight(trace):
    recorded = unnoticed(trace, case("processes", "crashes_in_kernel"), status=-signal.SIGSEGV)
    for text in (recorded.stderr, clprof("report", trace).stdout):
        assert "poke" in in_flight(text)


def test_crash_in_a_build_is_reported_with_the_call_in_flight(trace):
    recorded = unnoticed(trace, case("processes", "crashes_in_build"), status=-signal.SIGKILL)
    assert [row["function"] for row in recorded.process.rows("in_flight") if row["start_ns"]] == [
        "clBuildProgram"
    ]
    assert "clBuildProgram" in in_flight(recorded.stderr)


def test_hang_in_clfinish_is_reported_after_a_kill(trace, each_platform):
    with started([*CLPROF, "record", "-o", trace, "--", *case("processes", "hangs")]) as launcher:
        pid = int(launcher.stdout.readline())
        while not any(row["start_ns"] for row in Recorded(trace).process.rows("in_flight")):
            time.sleep(0.01)
        os.kill(pid, signal.SIGKILL)
        assert launcher.wait(60) == -signal.SIGKILL
    text = clprof("report", trace).stdout
    assert "clFinish" in in_flight(text)
    assert "add" in in_flight(text)
    assert json.loads(clprof("report", trace, "--format", "json").stdout)["processes"][0]["complete"] is False


def test_kill_at_any_moment_keeps_every_call_that_had_returned(tmp_path, each_platform):
    moments, counter, trace = random.Random(3), tmp_path / "returned", tmp_path / "trace"
    for _ in range(KILLS):
        counter.write_bytes(bytes(8))
        with started(case("processes", "until_killed", counter), env=layer_variables(trace)) as host:
            assert host.stdout.readline() == "ready\n"
            time.sleep(moments.uniform(0, 0.05))
        process = Recorded(trace).process
        # Setting up takes two calls, and the last call may be logged but not yet counted.
        assert process.call_counts["clSetKernelArg"] - struct.unpack("q", counter.read_bytes())[0] in (2, 3)
        enqueued = sum(table.num_rows for table in process.tables("commands"))
        assert enqueued - process.call_counts["clEnqueueNDRangeKernel"] in (0, 1)
        assert sum(table.num_rows for table in process.tables("completions")) <= enqueued
        shutil.rmtree(trace)


def test_each_opencl_process_of_a_family_gets_one_folder(trace, flags):
    recorded = unnoticed(trace, case("processes", "forks"), *flags)
    counts = [(len(timed(one.launches)), one.call_counts["clGetMemObjectInfo"]) for one in recorded.processes]
    assert sorted(counts) == [(0, 1000), (2, 0), (3, 0), (4, 0), (5, 0)]


def test_linker_that_the_driver_starts_gets_no_folder(trace, tmp_path):
    cold = {"POCL_CACHE_DIR": tmp_path / "cache"}
    record(trace, case("processes", "launches", "3"), "--inject", "preload", env=cold)
    assert list(tmp_path.glob("cache/**/add.so")), "PoCL has linked the kernel"
    assert len(timed(Recorded(trace).process.launches)) == 3


def test_application_runs_on_when_the_trace_has_no_more_room(trace):
    recorded = unnoticed(trace, case("processes", "runs_out_of_room"))
    assert 0 < recorded.process.call_counts["clSetKernelArg"] < 1_000_000
    assert "File too large" in recorded.stderr


def test_layer_says_once_that_its_folder_cannot_be_written(trace):
    result = run(
        case("processes", "launches", "3"), env=layer_variables(trace) | {"CLPROF_OUTPUT": "/proc/x/y"}
    )
    assert result.stdout == "first_of(buffer) = 3\n"
    assert result.stderr.count("\n") == 1
    assert "/proc/x/y" in result.stderr


def test_clprof_inside_clprof_logs_each_call_once(trace, tmp_path):
    inner = tmp_path / "inner"
    lingering = ["sh", "-c", '"$@"; sleep 1', "sh", *case("processes", "launches", "3")]
    assert f"calls into {inner}" in record(trace, [*CLPROF, "record", "-o", inner, "--", *lingering]).stderr
    assert Recorded(inner).process.call_counts["clEnqueueNDRangeKernel"] == 3
    assert not Recorded(trace).processes
