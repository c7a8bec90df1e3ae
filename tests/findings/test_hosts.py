"""Each rule fires on a real program that has its fault, and not on the same program fixed."""

from pathlib import Path

import pytest

import pyanalysis
from tests.report.made_up import MadeUpProcess
from tests.support import compile_c, record

BY_THE_CLOCK = {"launch-bound", "transfer-bound", "allocation-in-loop"}
"""A loaded machine can sway these, so their thresholds are tested on made-up times."""


def findings_of(fault, tmp_path):
    record(tmp_path / "trace", [compile_c(Path(__file__).with_name("host.c")), fault])
    return {one.id: one for one in pyanalysis.analyse(tmp_path / "trace").findings}


@pytest.mark.parametrize(
    ("fault", "rule", "words"),
    [
        ("needless-wait", "needless-wait", "clFinish is called 29 times between"),
        ("empty-wait", "needless-wait", "clFinish is called 30 times on a queue that was known to be empty"),
        ("redundant-set-arg", "redundant-set-arg", "300 of 302 calls of clSetKernelArg"),
        ("redundant-set-arg", "redundant-set-arg", "argument 1 of advance"),
        ("repeated-build", "repeated-build", "is built 3 times"),
        ("failed-call", "failed-call", "1 of 3 calls of clSetKernelArg failed: CL_INVALID_ARG_INDEX"),
        ("leak", "leak", "(1.00 KiB), made by clCreateBuffer, was never released"),
        ("event-leak", "leak", "30 events made by clEnqueueNDRangeKernel"),
    ],
)
def test_a_fault_in_the_host_is_found_with_its_evidence(tmp_path, fault, rule, words):
    found = findings_of(fault, tmp_path)
    assert found.keys() - BY_THE_CLOCK == {rule}
    assert words in found[rule].message


@pytest.mark.parametrize("case", ["fixed", "needed-wait", "changing-arguments", "untidy"])
def test_a_sound_host_gets_no_finding(tmp_path, case):
    assert findings_of(case, tmp_path).keys() - BY_THE_CLOCK == set()


def test_all_that_is_held_at_the_exit_is_one_finding_and_no_error(tmp_path):
    record(tmp_path / "trace", [compile_c(Path(__file__).with_name("host.c")), "leak event-leak"])
    (leak,) = (one for one in pyanalysis.analyse(tmp_path / "trace").findings if one.id == "leak")
    assert (leak.function, leak.is_error) == ("clCreateBuffer", False)
    assert "30 events of clEnqueueNDRangeKernel" in leak.evidence


def test_the_failures_that_follow_from_a_failed_build_are_in_its_finding(tmp_path):
    process = MadeUpProcess(tmp_path)
    # From CL/cl.h: BUILD_PROGRAM_FAILURE, INVALID_PROGRAM_EXECUTABLE, INVALID_KERNEL and INVALID_VALUE.
    failures = {"clBuildProgram": -11, "clCreateKernel": -45, "clSetKernelArg": -48, "clGetEventInfo": -30}
    for function, result in failures.items():
        process.call(function, result=result)
    found = {one.function: one for one in pyanalysis.analyse(process.finish(complete=False)).findings}
    assert found.keys() == {"clBuildProgram", "clGetEventInfo"}
    assert "errors of clCreateKernel and clSetKernelArg" in found["clBuildProgram"].evidence


def test_a_leak_names_the_very_object(tmp_path):
    message = findings_of("leak", tmp_path)["leak"].message
    objects = pyanalysis.open(tmp_path / "trace").objects.to_pylist()
    scratch = sorted(row["id"] for row in objects if row["bytes"] == 1024)
    assert message.startswith(f"buffer#{scratch[7]} ")


def made_up_findings(tmp_path, launches, launch_ns, uploads=1, upload_ns=5_000_000):
    process = MadeUpProcess(tmp_path)
    shape = process.shape(process.kernel("step"))
    for _ in range(uploads):
        process.command("clEnqueueWriteBuffer", "host-to-device", upload_ns, bytes=1 << 26)
    for _ in range(launches):
        process.launch(shape, launch_ns)
    return [one.id for one in pyanalysis.analyse(process.finish(complete=False)).findings]


@pytest.mark.parametrize(
    ("launches", "launch_ns", "found"),
    [(2000, 3000, ["launch-bound"]), (20, 300_000, []), (2000, 300_000, [])],
)
def test_many_brief_launches_are_launch_bound_and_the_same_work_batched_is_not(
    tmp_path, launches, launch_ns, found
):
    assert made_up_findings(tmp_path, launches, launch_ns) == found


@pytest.mark.parametrize(
    ("uploads", "launch_ns", "found"),
    [(20, 100_000, ["transfer-bound"]), (1, 100_000, []), (20, 9_000_000, [])],
)
def test_an_upload_for_each_launch_is_transfer_bound_and_one_upload_is_not(
    tmp_path, uploads, launch_ns, found
):
    assert made_up_findings(tmp_path, 20, launch_ns, uploads) == found
