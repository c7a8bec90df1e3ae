import re
import shutil

import pytest

import pyanalysis
from tests.support import compile_c, compile_library, record, run

LIBRARY = """
#include "host.h"

int innocent(void) { return 1; }

__attribute__((noinline)) static void hidden(cl_command_queue queue) { CHECK(clFlush(queue)); }

int exported(cl_command_queue queue) {
    hidden(queue);
    return innocent();
}
"""

STENCIL = """
#include "host.h"

int exported(cl_command_queue queue);

static inline void advance(const Host *host, cl_kernel kernel, cl_mem grid) {
    size_t items = 64;
    CHECK(clSetKernelArg(kernel, 0, sizeof grid, &grid)); // redundant-set-arg
    CHECK(clEnqueueNDRangeKernel(host->queue, kernel, 1, NULL, &items, &items, 0, NULL, NULL));
}

int main(void) {
    Host host = host_open();
    const char *source = "__kernel void stencil(__global int *a) { a[get_global_id(0)] += a[64]; }";
    cl_kernel kernel = host_kernel(host_program(&host, source, ""), "stencil");
    cl_mem grid = clCreateBuffer(host.context, 0, 512, NULL, NULL);
    clCreateBuffer(host.context, 0, 64, NULL, NULL); // leak
    clCreateBuffer(host.context, 0, 0, NULL, NULL); // failed-call
    for (int step = 0; step < 2000; step++)
        advance(&host, kernel, grid); // caller
    exported(host.queue);
    CHECK(clFinish(host.queue));
    CHECK(clReleaseMemObject(grid));
    CHECK(clReleaseContext(host.context));
    return 0;
}
"""


def marked(word):
    return next(number for number, line in enumerate(STENCIL.splitlines(), 1) if line.endswith(word))


@pytest.fixture(scope="module", params=["-gdwarf-4", "-gdwarf-5"])
def recorded(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sites")
    library = shutil.copy(
        compile_library(LIBRARY, flags=["-O1", "-fno-toplevel-reorder"]), folder / "libhidden.so"
    )
    run(["strip", library])
    program = shutil.copy(
        compile_c(STENCIL, flags=["-O2", request.param], libraries=[library, "-lOpenCL"]), folder / "stencil"
    )
    record(folder / "trace", [program], "--stacks")
    return folder


def site_of(report, function):
    (site,) = (site for site in report.call_sites if site.function == function)
    return site


def test_a_call_site_has_its_function_file_and_line_through_inlining(recorded):
    report = pyanalysis.analyse(recorded / "trace")
    site = site_of(report, "clSetKernelArg")
    assert site.count == 2000
    assert [(frame.function, frame.line) for frame in site.frames] == [
        ("advance", marked("redundant-set-arg")),
        ("main", marked("caller")),
    ]
    assert re.fullmatch(rf"[\w-]+\.c:{marked('redundant-set-arg')} in advance", site.site)
    assert sum(one.total_ns for one in report.call_sites) == sum(one.total_ns for one in report.calls)
    assert site.site in pyanalysis.to_text(report, everything=True)


def test_a_kernel_shows_the_line_that_launches_it(recorded):
    (site,) = pyanalysis.analyse(recorded / "trace").kernels[0].launched_from
    assert (site.line, site.launches) == (marked("redundant-set-arg") + 1, 2000)


def test_a_stripped_function_is_an_offset_and_never_the_nearest_exported_name(recorded):
    site = site_of(pyanalysis.analyse(recorded / "trace"), "clFlush")
    assert re.fullmatch(r"libhidden\.so\+0x[0-9a-f]+", site.site)
    assert [frame.function for frame in site.frames] == [None, "exported", "main"]


def test_findings_about_the_host_name_the_line_of_the_call(recorded):
    findings = pyanalysis.analyse(recorded / "trace").findings
    lines = {(one.id, one.function): one.line for one in findings}
    assert lines["redundant-set-arg", "clSetKernelArg"] == marked("redundant-set-arg")
    assert lines["failed-call", "clCreateBuffer"] == marked("failed-call")
    assert lines["leak", "clCreateBuffer"] == marked("leak")


def test_a_program_that_was_rebuilt_or_is_gone_lends_no_names(recorded):
    program, kept = recorded / "stencil", recorded / "kept"
    program.rename(kept)
    try:
        for replacement in (
            None,
            compile_c(STENCIL.replace("2000", "2001"), libraries=[recorded / "libhidden.so", "-lOpenCL"]),
        ):
            if replacement:
                shutil.copy(replacement, program)
            assert site_of(pyanalysis.analyse(recorded / "trace"), "clSetKernelArg").site.startswith(
                "stencil+0x"
            )
    finally:
        kept.replace(program)


@pytest.mark.parametrize(("name", "has_lines"), [("libpython3.12.so.1.0", False), ("libpythonic.so", True)])
def test_frames_of_the_python_interpreter_get_a_function_and_no_line(tmp_path, name, has_lines):
    library = shutil.copy(compile_library(LIBRARY, flags=["-O1", "-g"]), tmp_path / name)
    record(tmp_path / "trace", [compile_c(STENCIL, libraries=[library, "-lOpenCL"])], "--stacks")
    frame = site_of(pyanalysis.analyse(tmp_path / "trace"), "clFlush").frames[0]
    assert (frame.function, frame.line is not None) == ("hidden", has_lines)
