"""A question or a first try is no error in the program. A failure that was not made good is."""

import pytest

import pyanalysis
from tests.support import clprof, compile_c, record

HOST = r"""
#include "host.h"
#define DOES(name) (argc > 1 && !strcmp(argv[1], name))
#define FAILS(call) if ((call) == CL_SUCCESS) return 98
static const char *source = "kernel void k(global int *a, int n) { a[get_global_id(0)] = n + VALUE; }";
static const char *other = "kernel void other(void) {}";

static cl_int launch(Host *host, cl_kernel kernel, size_t items, size_t group) {
    return clEnqueueNDRangeKernel(host->queue, kernel, 1, NULL, &items, &group, 0, NULL, NULL);
}

int main(int argc, char **argv) {
    Host host = host_open();
    cl_int error, one = 1;
    size_t answer;
    if (DOES("build") || DOES("other-build")) {
        cl_program first = clCreateProgramWithSource(host.context, 1, &source, NULL, NULL);
        FAILS(clBuildProgram(first, 1, &host.device, "", NULL, NULL));
        if (DOES("other-build"))
            return !host_program(&host, other, "");
    }
    if (DOES("other-program") && clCreateProgramWithSource(host.context, 0, &other, NULL, NULL))
        return 98;
    cl_kernel kernel = host_kernel(host_program(&host, source, "-DVALUE=1"), "k");
    cl_mem buffer = host_buffer(&host, 4096, NULL);
    if (DOES("questions")) {
        FAILS(clGetDeviceInfo(host.device, 0x4109, sizeof answer, &answer, NULL));
        clCreateContextFromType((cl_context_properties[]){CL_CONTEXT_PLATFORM,
            (cl_context_properties)host.platform, 0}, CL_DEVICE_TYPE_ACCELERATOR, NULL, NULL, &error);
        FAILS(error);
    }
    if (DOES("queue")) {
        clCreateCommandQueueWithProperties(host.context, host.device, (cl_ulong[]){0x7777, 1, 0}, &error);
        FAILS(error);
        host_queue(&host, 0);
    }
    CHECK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
    if (DOES("argument") || DOES("other-argument"))
        FAILS(clSetKernelArg(kernel, DOES("argument") ? 1 : 2, 1, &one));
    CHECK(clSetKernelArg(kernel, 1, sizeof one, &one));
    if (DOES("launch") || DOES("one-launch-of-two")) {
        FAILS(launch(&host, kernel, 1024, 1 << 20));
        CHECK(clGetKernelWorkGroupInfo(kernel, NULL, CL_KERNEL_WORK_GROUP_SIZE, sizeof answer, &answer, 0));
        FAILS(launch(&host, kernel, 1024, 1 << 19));
    }
    if (DOES("small-answer"))
        FAILS(clGetKernelWorkGroupInfo(kernel, NULL, CL_KERNEL_WORK_GROUP_SIZE, sizeof one, &one, NULL));
    if (DOES("other-queue")) {
        Host second = host_open();
        FAILS(launch(&second, kernel, 1024, 16));
    }
    if (DOES("other-range"))
        FAILS(launch(&host, kernel, 1000, 1 << 20));
    if (DOES("other-step")) {
        FAILS(launch(&host, kernel, 1024, 1 << 20));
        CHECK(clSetKernelArg(kernel, 1, sizeof one, &(cl_int){2}));
    }
    CHECK(launch(&host, kernel, 1024, 16));
    if (DOES("one-launch-of-two"))
        FAILS(launch(&host, kernel, 1024, 1 << 20));
    CHECK(clFinish(host.queue));
    if (DOES("null-release"))
        FAILS(clReleaseMemObject(NULL));
}
"""


HEEDLESS = r"""
#include "host.h"
int main(void) {
    const char *source = "kernel void k(global int *a) {}";
    cl_device_id device = NULL;
    clGetDeviceIDs(host_platform(getenv("TEST_PLATFORM")), CL_DEVICE_TYPE_ACCELERATOR, 1, &device, NULL);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_mem buffer = clCreateBuffer(context, 0, 64, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    clBuildProgram(program, 0, NULL, NULL, NULL, NULL);
    cl_kernel kernel = clCreateKernel(program, "k", NULL);
    clSetKernelArg(kernel, 0, sizeof buffer, &buffer);
    clEnqueueTask(queue, kernel, 0, NULL, NULL);
    clReleaseMemObject(buffer);
}
"""


def failed_calls(trace, scenario):
    record(trace, [compile_c(HOST), scenario])
    return [one for one in pyanalysis.analyse(trace).findings if one.id == "failed-call"]


def test_questions_about_a_device_or_a_kind_of_device_are_no_failures(trace):
    assert failed_calls(trace, "questions") == []
    assert "failed" not in clprof("report", trace).stdout


def test_a_program_that_goes_on_without_a_device_gets_one_finding_that_names_that(trace):
    record(trace, [compile_c(HEEDLESS)])
    (finding,) = pyanalysis.analyse(trace).findings
    assert (finding.id, finding.function, finding.is_error) == ("failed-call", "clGetDeviceIDs", True)
    assert "--pose" in finding.change


@pytest.mark.parametrize("scenario", ["build", "queue", "argument", "launch", "null-release"])
def test_a_first_try_or_a_release_of_null_is_counted_and_stays_off_the_first_screen(trace, scenario):
    (finding,) = failed_calls(trace, scenario)
    assert not finding.is_error
    screen = clprof("report", trace).stdout
    assert " failed), " in screen
    assert "failed-call" not in screen


@pytest.mark.parametrize(
    "scenario",
    [
        "other-build",
        "other-argument",
        "other-range",
        "other-step",
        "other-queue",
        "other-program",
        "one-launch-of-two",
        "small-answer",
    ],
)
def test_a_failure_that_is_followed_by_another_success_still_comes_first(trace, scenario):
    (finding,) = failed_calls(trace, scenario)
    assert finding.is_error
    assert " 1 failed-call" in clprof("report", trace).stdout
