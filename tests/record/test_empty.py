"""An empty result states its one real cause."""

import json
import signal
from pathlib import Path

import pytest

import pyanalysis
from tests.support import clprof, compile_c, compile_library, drivers, python, record

ASKS_ONLY = (
    '#include "host.h"\nint main(void) { cl_uint n = 0; clGetPlatformIDs(0, NULL, &n); return n != 1; }'
)

# Exits at once through the kernel's 32-bit interface, and so needs no 32-bit C library.
THIRTY_TWO_BIT = 'void _start(void) { __asm__("mov $1, %eax; xor %ebx, %ebx; int $0x80"); }'

OPENS_DRIVER = r"""
#include "host.h"
#include <dlfcn.h>
#include <unistd.h>
int main(int argc, char **argv) {
    void *(*find)(const char *) = dlsym(dlopen(argv[argc - 1], RTLD_NOW), "clGetExtensionFunctionAddress");
    cl_uint count = 0;
    ((cl_int(*)(cl_uint, cl_platform_id *, cl_uint *))find("clIcdGetPlatformIDsKHR"))(0, NULL, &count);
    sleep(1);
    return count != 1;
}
"""


def cause(trace, command, *flags, **options):
    """The cause's code and sentence, which the terminal, run.json and the report all give."""
    result = record(trace, command, *flags, **options)
    found = json.loads((trace / "run.json").read_text())["cause"]
    assert f"clprof: {found['message']}" in result.stderr.splitlines()
    report = clprof("report", trace, status=None)
    assert found["message"] in " ".join((report.stdout + report.stderr).split())
    return found["code"], found["message"]


@pytest.mark.parametrize("machine", ["with a driver", "without"])
def test_program_that_makes_no_opencl_call(trace, machine):
    variables = drivers.only("none") if machine == "without" else {}
    assert cause(trace, ["true"], env=variables) == ("no-opencl-call", "true made no OpenCL call.")


def test_program_that_links_opencl_but_leaves_early(trace):
    host = compile_c('#include "host.h"\nint main(int n, char **v) { return n > 1 && v ? clFinish(0) : 2; }')
    assert cause(trace, [host], status=2) == (
        "no-opencl-call",
        f"{host} made no OpenCL call and exited with status 2.",
    )


def test_missing_library_is_named(trace):
    library = compile_library("int f(void) { return 0; }", flags=("-Wl,-soname,libgone.so.3",))
    host = compile_c("int f(void);\nint main(void) { return f(); }", libraries=(str(library),))
    code, message = cause(trace, [host], status=127)
    assert code == "missing-library"
    assert "libgone.so.3 was not found" in message


def test_crash_before_the_first_call(trace):
    code, message = cause(trace, ["sh", "-c", "ulimit -c 0; kill -SEGV $$"], status=-signal.SIGSEGV)
    assert (code, message) == ("crashed", "sh was ended by SIGSEGV before its first OpenCL call.")


@pytest.mark.parametrize("host", ["linked", "linked to NVIDIA's loader", "pyopencl"])
def test_machine_without_a_platform(trace, host):
    variables = drivers.only("none")
    if "NVIDIA" in host:
        variables["LD_LIBRARY_PATH"] = drivers.nvidia_loader().parent
    command = (
        python("import pyopencl; pyopencl.get_platforms()") if host == "pyopencl" else [compile_c(ASKS_ONLY)]
    )
    assert cause(trace, command, env=variables, status=1)[0] == "no-platform"


def test_driver_that_finds_no_gpu_is_named_with_the_files_to_check(trace):
    # The filter hides any real GPU from it.
    variables = drivers.intel() | {"SetCommandStreamReceiver": None, "FilterDeviceId": "0000"}
    # It lingers, so that the driver is seen in it.
    host = compile_c(f"#include <unistd.h>\n{ASKS_ONLY}".replace("return", "sleep(1); return"))
    code, message = cause(trace, [host], env=variables, status=1)
    assert code == "no-platform"
    assert "No device was found by libigdrcl.so" in message
    assert "/dev/dri" in message


def test_program_that_may_write_no_file_is_told_of_its_limit(trace):
    command = ["sh", "-c", f"trap '' XFSZ; ulimit -f 0; {compile_c(ASKS_ONLY)}"]
    code, message = cause(trace, command)
    assert code == "unwritable"
    assert "ulimit -f" in message


def test_program_that_never_enqueues(trace):
    host = compile_c(ASKS_ONLY)
    assert cause(trace, [host]) == (
        "never-enqueued",
        f"{host} made 1 OpenCL call, but never enqueued a command.",
    )


@pytest.mark.parametrize("flags", [(), ("--stacks",)], ids=["quick reader", "full reader"])
def test_program_that_gives_up_is_told_its_last_error(trace, flags):
    host = compile_c(
        '#include "host.h"\nint main(void) { Host h = host_open(); host_program(&h, "oops", ""); }'
    )
    code, message = cause(trace, [host], *flags, status=99)
    assert code == "never-enqueued"
    assert message.endswith("Its last error was CL_BUILD_PROGRAM_FAILURE from clBuildProgram.")


IGNORES_ERRORS = r"""
#include "host.h"
int main(void) {
    cl_device_id device = NULL;
    const char *source = "kernel void k(global int *a) { *a = 1; }";
    size_t items = 1;
    clGetDeviceIDs(host_platform("Portable"), CL_DEVICE_TYPE_GPU, 1, &device, NULL);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, 4, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    clBuildProgram(program, 1, &device, NULL, NULL, NULL);
    cl_kernel kernel = clCreateKernel(program, "k", NULL);
    clSetKernelArg(kernel, 0, sizeof buffer, &buffer);
    clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, NULL);
    clFinish(queue);
    clReleaseContext(context);
}
"""


@pytest.mark.parametrize("flags", [(), ("--stacks",)], ids=["quick reader", "full reader"])
def test_program_that_goes_on_without_its_gpu_is_told_the_first_error_and_of_pose(trace, flags):
    code, message = cause(trace, [compile_c(IGNORES_ERRORS)], *flags)
    assert code == "never-enqueued"
    assert "Its errors began with CL_DEVICE_NOT_FOUND from clGetDeviceIDs." in message
    assert "--pose" in message
    assert [one.function for one in pyanalysis.analyse(trace).findings] == ["clGetDeviceIDs"]


def test_program_that_opens_its_driver_itself(trace):
    code, message = cause(trace, [compile_c(OPENS_DRIVER, libraries=()), drivers.installed_driver("pocl")])
    assert code == "bypassed-loader"
    assert "libpocl" in message


def test_program_that_links_its_driver_is_told_of_preload_which_works(trace, tmp_path):
    runtime = next(Path("/usr/lib").glob("*/liboclgrind-rt.so"))
    source = Path(__file__).with_name("scale.c")
    host = compile_c(source, libraries=(str(runtime),))
    (tmp_path / "libOpenCL.so").symlink_to(runtime)
    variables = drivers.choosing("Oclgrind") | {"LD_LIBRARY_PATH": tmp_path}
    code, message = cause(trace, [host], env=variables)
    assert (code, "--inject preload" in message) == ("bypassed-loader", True)
    assert "3 launches" in record(tmp_path / "again", [host], "--inject", "preload", env=variables).stderr


def test_way_in_that_the_loader_ignores(trace, scale):
    variables = {"LD_LIBRARY_PATH": drivers.nvidia_loader().parent}
    code, message = cause(trace, [scale, "20000"], "--inject", "layer", env=variables)
    assert (code, "--inject layer" in message) == ("bypassed-loader", True)


def test_32_bit_program(trace):
    host = compile_c(THIRTY_TWO_BIT, flags=("-m32", "-nostdlib", "-static"))
    assert cause(trace, [host], status=None)[0] == "32-bit"
