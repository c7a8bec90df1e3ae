"""Peak device memory, uploads at creation, and the wait for a driver that compiles late."""

import io
import re

import pytest

import pyanalysis
from pyanalysis.report import html
from tests.report.made_up import MadeUpProcess
from tests.support import compile_c, record

MS, MIB = 1_000_000, 1 << 20
HOST = """
#include "host.h"
enum { MIB = 1 << 20 };
int main(void) {
    Host host = host_open();
    cl_mem uploaded = host_buffer(&host, 4 * MIB, calloc(4, MIB));
    cl_mem whole = host_buffer(&host, 8 * MIB, NULL);
    cl_buffer_region half = {0, 4 * MIB};
    cl_mem view = clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &half, NULL);
    CHECK(clReleaseMemObject(whole));                     /* The view keeps it: 12. */
    CHECK(clRetainMemObject(uploaded));
    CHECK(clReleaseMemObject(uploaded));                  /* Still 12. */
    void *shared = clSVMAlloc(host.context, 0, 2 * MIB, 0);  /* 14 */
    clSVMFree(host.context, shared);                      /* 12 */
    host_buffer(&host, 3 * MIB, NULL);                    /* 15, the peak. */
    CHECK(clReleaseMemObject(view));                      /* 7 */
    host_buffer(&host, 6 * MIB, NULL);                    /* 13 */
    const char *source = "kernel void fill(global int *x) { x[get_global_id(0)] = 1; }";
    cl_kernel fill = host_kernel(host_program(&host, source, ""), "fill");
    size_t items = 64;
    CHECK(clSetKernelArg(fill, 0, sizeof uploaded, &uploaded));
    CHECK(clEnqueueNDRangeKernel(host.queue, fill, 1, NULL, &items, &items, 0, NULL, NULL));
    CHECK(clFinish(host.queue));
}
"""


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    trace = tmp_path_factory.mktemp("memory") / "trace"
    record(trace, [compile_c(HOST)], env={"POCL_KERNEL_CACHE": "0"})
    return pyanalysis.analyse(trace)


def test_the_peak_counts_memory_until_its_last_reference_and_its_last_view_are_gone(report):
    assert pyanalysis.to_dict(report)["processes"][0]["peak_device_bytes"] == 15 * MIB
    assert report.processes[0].device_memory.most_bytes[-1] == 13 * MIB


def test_memory_made_from_a_host_pointer_is_an_upload(report):
    uploads = report.processes[0].creation_uploads
    assert (uploads.count, uploads.bytes) == (1, 4 * MIB)
    assert "peak 15.0 MiB; COPY_HOST_PTR uploads 4.00 MiB" in pyanalysis.to_text(report)


def test_the_page_draws_memory_over_time_with_the_peak_at_the_top_of_its_line(report):
    html.write(report, page := io.StringIO())
    chart = re.search(r'<section id="memory">.*?</section>', page.getvalue(), re.DOTALL)[0]
    heights = [float(point.split(",")[1]) for point in re.search(r'"line" points="(.*?)"', chart)[1].split()]
    assert float(re.search(r'cy="(.*?)"', chart)[1]) == min(heights) < heights[-1] < heights[0]
    assert "Peak: 15.0 MiB" in chart


def test_the_peak_is_unknown_if_releases_may_be_missing(tmp_path):
    process = MadeUpProcess(tmp_path)
    process.object("buffer", bytes=MIB)
    process.add("pauses", time_ns=process.now_ns, paused=True)
    assert pyanalysis.analyse(process.finish()).processes[0].peak_device_bytes is None


def test_pocl_makes_a_first_launch_wait_for_its_compiler(report):
    (process,) = report.processes
    assert 0 < process.compiling_wait_ns <= process.host_time.waiting_ns
    assert "waiting for compiling" in pyanalysis.to_text(report, everything=True)


@pytest.mark.parametrize(("platform", "compiling_ms"), [("Portable Computing Language", 300), ("Other", 0)])
def test_only_the_late_start_of_a_first_launch_on_pocl_is_compiling(tmp_path, platform, compiling_ms):
    process = MadeUpProcess(tmp_path)
    process.rows["devices"][0]["platform"] = platform
    shape = process.shape(process.kernel("step"), local=64)
    for _ in range(2):
        enqueue_ns, queued_ns = process.now_ns, process.device_ns
        process.device_ns += 300 * MS
        process.launch(shape, 50 * MS)
        process.call("clFinish", 351 * MS, start_ns=enqueue_ns + 100)
        process.rows["completions"][-1] |= {"queued_ns": queued_ns, "observed_ns": process.now_ns}
    (figures,) = pyanalysis.analyse(process.finish()).processes
    assert (round(figures.compiling_wait_ns / MS), figures.host_time.waiting_ns) == (compiling_ms, 702 * MS)
