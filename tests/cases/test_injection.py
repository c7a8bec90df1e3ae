"""Every injection method, with every kind of host, loader and driver."""

import itertools
import os
from pathlib import Path

import pytest

from tests.cases.harness import HOSTS, Recorded, case, unnoticed
from tests.support import compile_c, compile_library, drivers, python, record, run
from tests.support.compiling import made_once, shared_folder

PYOPENCL_HOST = """
import numpy as np, pyopencl as cl
queue = cl.CommandQueue(cl.create_some_context())
source = "kernel void add(global int *a) { a[get_global_id(0)] += 1; }"
add = cl.Program(queue.context, source).build(cache_dir=False).add
values = np.zeros(64, np.int32)
buffer = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=values)
for _ in range(3):
    add(queue, (64,), (8,), buffer)
cl.enqueue_copy(queue, values, buffer)
print(len(cl.get_platforms()), "platforms,", values[0])
"""

# Passes everything on, and says at exit how many launches it saw.
OTHER_LAYER = r"""
#include "host.h"
#include <CL/cl_layer.h>
static cl_icd_dispatch table;
static const cl_icd_dispatch *next;
static int launches;
static cl_int enqueue(cl_command_queue q, cl_kernel k, cl_uint d, const size_t *o, const size_t *g,
                      const size_t *l, cl_uint n, const cl_event *w, cl_event *e) {
    printf("launch %d\n", ++launches);
    return next->clEnqueueNDRangeKernel(q, k, d, o, g, l, n, w, e);
}
cl_int clGetLayerInfo(cl_layer_info name, size_t size, void *value, size_t *size_ret) {
    (void)name, (void)size, (void)size_ret;
    if (value) *(cl_layer_api_version *)value = CL_LAYER_API_VERSION_100;
    return CL_SUCCESS;
}
cl_int clInitLayer(cl_uint count, const cl_icd_dispatch *target, cl_uint *ours, const cl_icd_dispatch **out) {
    (void)count;
    next = target;
    table.clEnqueueNDRangeKernel = enqueue;
    *ours = sizeof table / sizeof(void *);
    *out = &table;
    return CL_SUCCESS;
}
"""


def opens(*loaders):
    return [compile_c(HOSTS / "opens_loader.c", libraries=()), *loaders]


def fortran():
    def build(output):
        run(["gfortran", HOSTS / "adder.f90", "-o", output, "-lOpenCL"])

    return [made_once(shared_folder() / "programs" / "adder", build)]


def pyopencl_loader():
    import pyopencl

    return next(Path(pyopencl.__file__).parent.glob(".libs/libOpenCL*"))


HOST_COMMANDS = {
    "linked": lambda: case("processes", "launches", "3"),
    "dlopen": lambda: opens("libOpenCL.so.1"),
    "fortran": fortran,
    "pyopencl": lambda: python(PYOPENCL_HOST),
}
LOADERS = {
    "debian": dict,
    "nvidia": lambda: {"LD_LIBRARY_PATH": drivers.nvidia_loader().parent},
    "ocl-icd-2.2": lambda: {"LD_LIBRARY_PATH": drivers.old_loader().parent},
    "wheel": dict,
}
DRIVERS = {
    "pocl-3.1": dict,
    "pocl-7": lambda: drivers.only("current-pocl", drivers.current_pocl()),
    "rusticl": drivers.rusticl,
}


def can_work(method, host, loader, driver):
    return not (
        (host == "pyopencl") != (loader == "wheel")
        or (method == "layer" and loader in ("nvidia", "ocl-icd-2.2"))
        or (method == "preload" and host == "dlopen")
        # Under cl_khr_icd 2.0, the loader keeps a dispatch table of its own.
        or (method == "icd" and (loader, driver) == ("wheel", "pocl-7"))
    )


def matrix():
    """With TEST_FULL_MATRIX, all that can work; else enough to pair each choice with each other one."""
    everything = itertools.product(("auto", "layer", "icd", "preload"), HOST_COMMANDS, LOADERS, DRIVERS)
    seen = set()
    for combination in (one for one in everything if can_work(*one)):
        pairs = set(itertools.combinations(combination, 2))
        if pairs - seen or os.environ.get("TEST_FULL_MATRIX"):
            seen |= pairs
            yield combination


def assert_each_call_once(process, rounds=1):
    once = ("clBuildProgram", "clCreateKernel", "clEnqueueReadBuffer")
    assert {name: process.call_counts[name] for name in once} == dict.fromkeys(once, rounds)
    assert process.call_counts["clEnqueueNDRangeKernel"] == 3 * rounds
    assert [launch["outcome"] for launch in process.launches] == ["completed"] * 3 * rounds


@pytest.mark.parametrize(("method", "host", "loader", "driver"), list(matrix()))
def test_each_call_is_seen_once(trace, method, host, loader, driver):
    variables = LOADERS[loader]() | DRIVERS[driver]()
    result = record(trace, HOST_COMMANDS[host](), "--inject", method, env=variables)
    assert result.stdout == ("first_of(buffer) = 3\n" if host == "linked" else "1 platforms, 3\n")
    process = Recorded(trace).process
    assert_each_call_once(process)
    assert method in ("auto", process.rows("process")[0]["way_in"])


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("method", "host"),
    [*itertools.product(("auto", "icd"), ("linked", "dlopen", "pyopencl")), ("preload", "linked")],
)
def test_each_call_is_seen_once_on_the_gpu(trace, method, host):
    assert_each_call_once(unnoticed(trace, HOST_COMMANDS[host](), "--inject", method).process)


@pytest.mark.parametrize("loader", ["debian", "nvidia"])
def test_loader_that_is_closed_and_opened_again(trace, loader):
    variables = LOADERS[loader]() | {"TEST_CLOSE_LOADER": "1"}
    assert_each_call_once(unnoticed(trace, opens(*["libOpenCL.so.1"] * 3), env=variables).process, 3)


def test_three_loaders_in_one_process(trace):
    command = opens("libOpenCL.so.1", pyopencl_loader(), drivers.nvidia_loader())
    assert_each_call_once(unnoticed(trace, command).process, 3)


def test_under_another_layer(trace):
    recorded = unnoticed(
        trace, HOST_COMMANDS["linked"](), env={"OPENCL_LAYERS": compile_library(OTHER_LAYER)}
    )
    assert "launch 3" in recorded.stdout
    assert_each_call_once(recorded.process)


def test_driver_named_only_in_a_variable_is_kept_for_children_too(trace):
    variables = (
        LOADERS["nvidia"]() | drivers.only("none") | {"OCL_ICD_FILENAMES": drivers.installed_driver("pocl")}
    )
    recorded = unnoticed(trace, case("processes", "forks"), env=variables)
    assert sorted(len(process.launches) for process in recorded.processes) == [0, 2, 3, 4, 5]
