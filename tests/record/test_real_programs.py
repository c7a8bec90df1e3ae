"""`clprof run` on programs that were written without it in mind."""

import json
from collections import Counter

import pytest

from tests.support import clprof, compile_library, python, record

# An independent count: it sits in front of the loader, and names each launch that the driver accepts.
WITNESS = r"""
#define _GNU_SOURCE
#include "host.h"
#include <dlfcn.h>
cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
        const size_t *offset, const size_t *global, const size_t *local,
        cl_uint waits, const cl_event *wait_list, cl_event *event) {
    __typeof__(&clEnqueueNDRangeKernel) enqueue = dlsym(RTLD_NEXT, "clEnqueueNDRangeKernel");
    __typeof__(&clGetKernelInfo) ask = dlsym(RTLD_NEXT, "clGetKernelInfo");
    cl_int error = enqueue(queue, kernel, dimensions, offset, global, local, waits, wait_list, event);
    static FILE *log;
    char name[256];
    log = log ? log : fopen("launches.txt", "w");
    if (!error && !ask(kernel, CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL)) fprintf(log, "%s\n", name);
    return error;
}
"""

PYOPENCL_SCRIPT = """
import numpy as np, pyopencl as cl, pyopencl.array as array
queue = cl.CommandQueue(cl.create_some_context())
x = array.to_device(queue, np.arange(1 << 20, dtype=np.float32))
for _ in range(7):
    y = x * x
print(y.get()[3])
"""


def profile(folder, *command):
    result = clprof("run", "--tune-time", "0", "-o", "trace", "--", *command, cwd=folder)
    return result, json.loads(clprof("report", folder / "trace", "--format", "json").stdout)


def witnessed(*command):
    return ["env", f"LD_PRELOAD={compile_library(WITNESS)}", *command]


def launches_by_name(report):
    counts = Counter()
    for kernel in report["kernels"]:
        counts[kernel["name"]] += kernel["launches"]
    return counts


def assert_hottest_kernel_has_lines(result, report):
    hottest = max(report["kernels"], key=lambda kernel: kernel["device_ns"])
    profiles = [profile for profile in report["profiles"] if profile["kernel_id"] == hottest["id"]]
    assert hottest["name"] in result.stderr
    assert any(one["replay"]["status"] == "identical" and one["lines"] for one in profiles), profiles


def test_clblast_tuner_is_counted_exactly_and_its_builds_stay_apart(tmp_path):
    result, report = profile(tmp_path, *witnessed("clblast_tuner_xdot", "-n", "262144", "-runs", "5"))
    assert launches_by_name(report) == Counter((tmp_path / "launches.txt").read_text().split())
    assert sum(kernel["name"] == "Xdot" for kernel in report["kernels"]) >= 6
    assert result.stdout.count("results match") == 12
    assert_hottest_kernel_has_lines(result, report)


def test_clpeak_is_counted_exactly(tmp_path):
    result, report = profile(tmp_path, *witnessed("clpeak", "-p", "0", "-d", "0", "--kernel-latency"))
    assert launches_by_name(report) == Counter((tmp_path / "launches.txt").read_text().split())
    assert "Kernel launch latency" in result.stdout
    assert_hottest_kernel_has_lines(result, report)


def test_pyopencl_arrays_are_profiled_under_the_wheels_own_loader(tmp_path, each_platform):
    result, report = profile(tmp_path, *python(PYOPENCL_SCRIPT))
    assert result.stdout == "9.0\n"
    assert launches_by_name(report) == {"multiply": 7}
    assert_hottest_kernel_has_lines(result, report)


@pytest.mark.slow
def test_record_names_the_hottest_kernel_of_hashcat(trace, tmp_path):
    home = {"HOME": tmp_path, "XDG_DATA_HOME": tmp_path}
    result = record(
        trace, ["hashcat", "-b", "-m", "0", "-D", "1", "--force"], env=home, cwd=tmp_path, timeout=580
    )
    assert "Speed.#1" in result.stdout
    assert "m00000_s04" in result.stderr
