"""Extension functions are logged and timed like core ones, and false times are not believed."""

import pytest

import pyanalysis
from pyanalysis.timeline.clock_sync import HostClock
from pyanalysis.trace.commands import read_commands
from tests import icd
from tests.cases.harness import case, timed, unnoticed
from tests.support import drivers, json_report


def functions(commands):
    return [command["function"] for command in commands]


def kernels(trace):
    return json_report(trace)["kernels"]


@pytest.mark.parametrize("method", ["auto", "icd", "preload"])
def test_function_fetched_from_two_platforms_reaches_each(trace, method):
    variables = icd.environment("two-platforms")
    recorded = unnoticed(trace, case("extensions", "two_platforms"), "--inject", method, env=variables)
    assert {"28.75", "-28.75"} <= set(recorded.stdout.splitlines())
    calls = [
        call for call in recorded.process.calls if call["function"] == "clCreateSemaphoreWithPropertiesKHR"
    ]
    assert [call["result"] for call in calls] == [0, -33]


def test_command_buffer_is_timed_at_each_submission_and_not_while_recorded(trace, flags):
    process = unnoticed(trace, case("extensions", "command_buffer"), *flags).process
    assert process.call_counts["clCommandNDRangeKernelKHR"] == 1
    assert [command["kind"] for command in process.commands] == ["command-buffer"] * 5 + ["device-to-host"]
    assert {command["outcome"] for command in process.commands} == {"completed"}
    assert all(command["end_ns"] is not None for command in process.commands)


def test_unified_memory_is_logged_with_bytes_and_direction(trace, flags):
    variables = drivers.only("current-pocl", drivers.current_pocl())
    process = unnoticed(trace, case("extensions", "unified_memory"), *flags, env=variables).process
    assert [(command["kind"], command["bytes"]) for command in timed(process.commands)] == [
        ("host-to-device", 256),
        ("fill", 32),
        ("launch", None),
        ("device-to-host", 16),
    ]


def test_semaphores_are_commands(trace):
    process = unnoticed(trace, case("extensions", "semaphores"), env=icd.environment()).process
    assert functions(timed(process.commands))[1:3] == [
        "clEnqueueSignalSemaphoresKHR",
        "clEnqueueWaitSemaphoresKHR",
    ]


def test_buffer_shared_with_opengl_gets_each_frames_update_once(trace, flags):
    recorded = unnoticed(trace, case("extensions", "shared_with_gl"), *flags, env=icd.environment())
    frame = ["clEnqueueAcquireGLObjects", "clEnqueueNDRangeKernel", "clEnqueueReleaseGLObjects"]
    assert recorded.stdout == "4\n"
    assert functions(timed(recorded.process.commands)) == frame * 4


def test_egl_sharing_is_logged_once(trace):
    process = unnoticed(trace, case("extensions", "shared_with_egl"), env=icd.environment()).process
    assert process.call_counts["clCreateFromEGLImageKHR"] == 1
    assert functions(timed(process.commands)) == [
        "clEnqueueAcquireEGLObjectsKHR",
        "clEnqueueReleaseEGLObjectsKHR",
    ]


def test_driver_that_refuses_profiling_leaves_times_null_with_the_reason(trace):
    recorded = unnoticed(trace, case("extensions", "plain"), env=icd.environment("refuse-profiling"))
    (kernel,) = kernels(trace)
    assert (kernel["launches"], kernel["timed_launches"], kernel["device_ns"]) == (5, 0, None)
    assert "profiling" in recorded.stderr


def test_commands_on_a_queue_of_unknown_origin_are_counted_as_untimed(trace, flags):
    recorded = unnoticed(trace, case("extensions", "unknown_queue"), "--inject", "layer", *flags)
    notes = [note["value"] for note in recorded.process.rows("notes") if note["code"] == "unknown-queue"]
    assert notes == [None, 4]
    assert (len(recorded.process.launches), len(timed(recorded.process.launches))) == (4, 1)
    assert "unknown extension" in " ".join(recorded.stderr.split())


@pytest.mark.parametrize("fault", ["zero", "constant", "reversed", "rusticl"])
def test_false_times_are_counted_and_left_out_of_totals(trace, fault):
    variables = drivers.rusticl() if fault == "rusticl" else icd.environment(f"{fault}-times")
    recorded = unnoticed(trace, case("extensions", "plain"), env=variables)
    (kernel,) = kernels(trace)
    assert (kernel["launches"], kernel["timed_launches"], kernel["device_ns"]) == (5, 0, None)
    assert fault.replace("rusticl", "constant") in recorded.stderr


def test_drifting_clock_is_placed_between_each_enqueue_and_its_wait(trace):
    recorded = unnoticed(
        trace, case("extensions", "spaced_out"), env=icd.environment("drifting-clock")
    ).process
    waits = [call for call in recorded.calls if call["function"] == "clWaitForEvents"]
    (process,) = pyanalysis.open(trace).processes
    (commands,) = read_commands(process)
    starts, ends = (times[commands.enqueue_ns.argsort()] for times in HostClock(process).place(commands))
    for launch, wait, start, end in zip(recorded.launches, waits, starts[:-1], ends[:-1], strict=True):
        assert launch["enqueue_ns"] <= start < end <= wait["start_ns"] + wait["duration_ns"]
        assert launch["start_ns"] > 7e15, "the driver's own times are kept"
        assert end - start == pytest.approx(launch["end_ns"] - launch["start_ns"], rel=0.002, abs=2)
