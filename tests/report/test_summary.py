"""The quick summary of a short recording says what the full one would, or leaves it to that."""

import pytest

import pyanalysis
from pyanalysis.report.summary import full, quick
from pyanalysis.timeline.spans import timelines
from tests import icd
from tests.cases.harness import case
from tests.report.made_up import MadeUpProcess
from tests.support import clprof, compile_c, record


@pytest.mark.parametrize("name", ["buffers", "kernels"])
def test_quick_summary_equals_the_full_one(trace, name):
    record(trace, case("commands", name))
    assert quick.summary(trace) == full.summary(trace)


@pytest.mark.parametrize(
    ("words", "flags", "twists"),
    [
        (("processes", "ends", "_exit"), (), ()),
        (("events", "gate_fails"), (), ()),
        (("processes", "launches", "9"), ("--time-every", "4"), ()),
        (("processes", "launches", "3"), (), ("constant-times",)),
    ],
    ids=["incomplete", "failed", "sampled", "false times"],
)
def test_whatever_needs_explaining_is_left_to_the_full_summary(trace, words, flags, twists):
    record(trace, case(*words), *flags, env=icd.environment(*twists), status=None)
    assert quick.summary(trace) is None


@pytest.mark.parametrize("table", ["completions", "shapes", "objects"])
def test_launch_that_another_table_does_not_know_is_left_to_the_full_summary(trace, table):
    record(trace, case("commands", "kernels"))
    for path in trace.glob(f"*/{table}*.arrows"):
        path.unlink()
    assert quick.summary(trace) is None


def test_bug_in_the_quick_summary_is_not_passed_off_as_an_unusual_trace(trace, monkeypatch):
    record(trace, case("commands", "kernels"))
    monkeypatch.setattr(quick, "is_failure", lambda *_: {}["planted"])
    with pytest.raises(KeyError, match="planted"):
        quick.summary(trace)


QUERIES = r"""
#include "host.h"
int main(void) {
    Host host = host_open();
    cl_kernel idle = host_kernel(host_program(&host, "kernel void idle(void) {}", ""), "idle");
    cl_command_queue plain = clCreateCommandQueue(host.context, host.device, 0, NULL);
    cl_event event;
    cl_ulong answer;
    CHECK(clEnqueueTask(plain, idle, 0, NULL, &event));
    CHECK(clFinish(plain));
    /* A mistake, since the queue has no profiling; and then a fair question that the device cannot answer. */
    clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof answer, &answer, NULL);
    for (int i = 0; i < 2; i++)
        clGetDeviceInfo(host.device, 0x7777, sizeof answer, &answer, NULL);
}
"""


def test_record_and_report_count_a_failed_query_and_not_a_question_about_the_device(trace):
    assert " calls (1 failed), " in record(trace, [compile_c(QUERIES)]).stderr
    assert quick.summary(trace) == full.summary(trace)
    text = clprof("report", trace, "--all").stdout
    assert " calls (1 failed), " in text
    # A row has the function, its count, the failures if there are any, and two times with their units.
    rows = {words[0]: words[2:-4] for line in text.splitlines() if len(words := line.split()) in (6, 7)}
    assert (rows["clGetEventProfilingInfo"], rows["clGetDeviceInfo"]) == (["1"], [])
    findings = pyanalysis.analyse(trace).findings
    assert [one.function for one in findings if one.id == "failed-call"] == ["clGetEventProfilingInfo"]
    (timeline,) = timelines(pyanalysis.open(trace))
    list(timeline.calls())
    assert [label.name for label in timeline.labels if label.problem] == ["clGetEventProfilingInfo"]


def test_calls_that_failed_past_the_size_limit_are_counted(trace):
    process = MadeUpProcess(trace)
    for function in ("clFlush", "clGetDeviceInfo"):
        process.add("dropped_calls", function=function, count=10, errors=3, total_ns=1000)
    assert full.summary(process.finish()).startswith("clprof: recorded 20 calls (3 failed).")
