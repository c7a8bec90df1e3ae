"""Reports of real recordings that were capped, sampled, paused, divided into ranges, or timed badly."""

import pytest

import pyanalysis
from tests import icd
from tests.support import ROOT, compile_c, record

HOST = """
#include "host.h"
#include "clprof.h"

static void launch(const Host *host, cl_kernel kernel, int times) {
    size_t items = 64;
    for (int i = 0; i < times; i++) {
        CHECK(clSetKernelArg(kernel, 1, sizeof i, &i));
        CHECK(clEnqueueNDRangeKernel(host->queue, kernel, 1, NULL, &items, &items, 0, NULL, NULL));
    }
    CHECK(clFinish(host->queue));
}

int main(int count, char **words) {
    Host host = host_open();
    const char *source = "__kernel void put(__global int *a, int n) { a[get_global_id(0)] = n; }";
    cl_kernel kernel = host_kernel(host_program(&host, source, ""), "put");
    int data[64], launches = count > 1 ? atoi(words[1]) : 0;
    cl_mem buffer = host_buffer(&host, sizeof data, NULL);
    CHECK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
    clprof_range_push("solve");
    for (int step = 0; step < 2; step++) {
        clprof_range_push("step");
        launch(&host, kernel, launches / 2);
        clprof_range_pop();
    }
    CHECK(clEnqueueReadBuffer(host.queue, buffer, CL_TRUE, 0, sizeof data, data, 0, NULL, NULL));
    clprof_range_pop();
    if (count > 2) {
        clprof_pause();
        launch(&host, kernel, 5);
        clprof_resume();
    }
    return 0;
}
"""


def report_of(tmp_path, words, *flags, **options):
    host = compile_c(HOST, flags=[f"-I{ROOT / 'pyanalysis' / 'include'}"])
    record(tmp_path / "trace", [host, *words], *flags, **options)
    return pyanalysis.analyse(tmp_path / "trace")


def wall_parts(report):
    time = vars(report.processes[0].host_time)
    return {name: ns for name, ns in time.items() if name not in ("wall_ns", "origin")}


def test_ranges_hold_the_launches_made_in_them_and_a_pause_is_shown_apart(tmp_path):
    report = report_of(tmp_path, [6, "pause"])
    solve, step = report.ranges
    assert [(one.name, one.count, one.launches) for one in report.ranges] == [("solve", 1, 6), ("step", 2, 6)]
    assert (step.device_ns, solve.device_ns) == (report.kernel_ns, report.device_ns)
    assert report.kernels[0].launches == 6
    assert wall_parts(report)["paused_ns"] > 0
    assert sum(wall_parts(report).values()) == report.wall_ns
    assert wall_parts(report)["logging_ns"] > 0
    assert "solve" in pyanalysis.to_text(report)


def test_a_process_that_only_lists_devices_adds_no_wall_time_to_one_that_works(tmp_path):
    asks = compile_c('#include "host.h"\nint main(void) { cl_uint n; return clGetPlatformIDs(0, NULL, &n); }')
    works = compile_c(HOST, flags=[f"-I{ROOT / 'pyanalysis' / 'include'}"])
    record(tmp_path / "both", ["sh", "-c", '"$0" && "$1" 2', asks, works])
    report = pyanalysis.analyse(tmp_path / "both")
    times = {one.only_queries: one.host_time.wall_ns for one in report.processes}
    assert (len(times), report.wall_ns) == (2, times[False])
    assert "summed over" not in pyanalysis.to_text(report)

    record(tmp_path / "alone", [asks])
    assert pyanalysis.analyse(tmp_path / "alone").wall_ns > 0


def test_a_blocking_read_is_time_spent_waiting(tmp_path):
    report = report_of(tmp_path, [2])
    calls = {call.function: call for call in report.calls}
    assert (
        wall_parts(report)["waiting_ns"] == calls["clFinish"].total_ns + calls["clEnqueueReadBuffer"].total_ns
    )
    assert wall_parts(report)["building_ns"] == calls["clBuildProgram"].total_ns


def test_totals_stay_right_past_the_cap_on_size(tmp_path):
    report = report_of(tmp_path, [30_000], "--max-size", "2M")
    (kernel,), calls = report.kernels, {call.function: call.count for call in report.calls}
    assert (kernel.launches, kernel.timed_launches, calls["clSetKernelArg"]) == (30_000, 30_000, 30_001)
    assert kernel.dropped > 0
    assert [(one.kind, one.count, one.bytes) for one in report.transfers] == [("device-to-host", 1, 256)]
    assert "dropped" in {note.code for note in report.notes}
    assert sum(wall_parts(report).values()) == report.wall_ns


def test_timing_few_launches_keeps_the_count_and_marks_the_total(tmp_path):
    report = report_of(tmp_path, [640], "--time-every", "32")
    (kernel,) = report.kernels
    assert (kernel.launches, kernel.is_estimate) == (640, True)
    assert kernel.timed_launches in (20, 21)
    assert "estimates" in pyanalysis.to_text(report)


@pytest.mark.parametrize("flaw", ["zero", "constant", "reversed"])
def test_a_driver_with_a_bad_clock_gives_counts_and_no_times(tmp_path, flaw):
    report = report_of(tmp_path, [4], env=icd.environment(f"{flaw}-times"))
    (kernel,) = report.kernels
    assert (kernel.launches, kernel.timed_launches, kernel.device_ns) == (4, 0, None)
    assert report.invalid_times == {flaw: 5}


def test_a_launch_over_the_budget_ends_the_report_with_the_command_that_raises_it(tmp_path):
    report = report_of(tmp_path, [2], "--checkpoint-budget", "16")
    assert report.profiles[0].replay.status == "skipped"
    assert report.next.command.startswith("clprof run -k put --checkpoint-budget 1M -- ")
