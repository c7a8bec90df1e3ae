"""The rules about what a host repeats: on real programs, and on made-up times where a figure is checked."""

from dataclasses import replace
from itertools import cycle
from pathlib import Path
from types import SimpleNamespace

import msgpack
import pyopencl as cl
import pytest

import pyanalysis
from pyanalysis.device import pinned
from pyanalysis.findings import host
from pyanalysis.sections.roofline.tables import PEAKS, Peaks
from pyanalysis.trace.storage.streams import TableFolder
from pyanalysis.trace.storage.writer import table_of, write_table
from tests import icd
from tests.replay.helper import script
from tests.report.made_up import CPU, GPU, MadeUpProcess
from tests.support import compile_c, python, record

LOOPS = Path(__file__).with_name("loops.py")
MS, MIB = 1_000_000, 1 << 20
C_READS = """
#include "host.h"
int main(void) {
    Host host = host_open();
    const char *source = "kernel void relax(global float *x) { x[get_global_id(0)] *= 0.5f; }";
    cl_kernel relax = host_kernel(host_program(&host, source, ""), "relax");
    size_t items = 1 << 14, group = 256;
    cl_mem x = host_buffer(&host, items * sizeof(float), calloc(items, sizeof(float)));
    CHECK(clSetKernelArg(relax, 0, sizeof x, &x));
    for (int step = 0; step < 500; step++) {
        float first;
        CHECK(clEnqueueNDRangeKernel(host.queue, relax, 1, NULL, &items, &group, 0, NULL, NULL));
        CHECK(clEnqueueReadBuffer(host.queue, x, CL_TRUE, 0, sizeof first, &first, 0, NULL, NULL));
    }
}
"""


def analysed(trace, kind, version, **options):
    record(trace, [*python(LOOPS), kind, version], "--stacks", **options)
    return pyanalysis.analyse(trace)


def by_id(report):
    return {one.id: one for one in report.findings}


@pytest.mark.parametrize(
    ("kind", "rule"),
    [
        ("blocking-read", "blocking-read"),
        ("allocation-in-loop", "allocation-in-loop"),
        ("writes", "transfer-bound"),
        ("at-creation", "transfer-bound"),
    ],
)
def test_a_loops_fault_is_found_on_its_line_and_not_in_the_fixed_twin(tmp_path, kind, rule):
    lines = LOOPS.read_text().splitlines()
    found = by_id(analysed(tmp_path / "faulty", kind, "faulty"))
    assert lines[found[rule].line - 1].endswith(f"# {kind}")
    assert "needless-wait" not in found
    assert rule not in by_id(analysed(tmp_path / "fixed", kind, "fixed"))


def test_a_c_host_that_reads_four_bytes_at_each_step_is_told_so(trace):
    record(trace, [compile_c(C_READS)])
    assert "499 times for a read of 4 B" in by_id(pyanalysis.analyse(trace))["blocking-read"].evidence


def test_a_script_that_reads_each_of_a_few_results_gets_no_finding(trace):
    # By the real clock, one read that is held up for a millisecond makes the script transfer-bound.
    assert analysed(trace, "few-reads", "faulty", env=icd.environment("stated-times")).findings == ()


def test_a_mapped_host_buffer_is_known_as_pinned_and_an_array_is_not(tmp_path):
    for version, is_pinned in (("faulty", False), ("fixed", True)):
        (usage,) = analysed(tmp_path / version, "tiles", version).api_usage
        copies = {one.kind: (one.count, one.is_pinned) for one in usage.transfers if "-to-" in one.kind}
        assert copies == {"host-to-device": (20, is_pinned), "device-to-host": (20, is_pinned)}


def test_pinned_rates_can_be_measured_and_a_cpu_needs_none(device):
    rates = pinned.rates(cl.CommandQueue(cl.Context([device])))
    assert len(rates) == 3
    assert rates.keys() <= set(PEAKS.schema.names)
    assert 1e6 < rates["pinned_upload_bytes_per_second"] < 1e12
    assert pinned.shares_host_memory(device)


UP, DOWN = ("clEnqueueWriteBuffer", "host-to-device"), ("clEnqueueReadBuffer", "device-to-host")


def uploading(tmp_path, addresses, pinned_rate, ways=(UP,)):
    """The host's findings on 64 MiB uploads of 8 ms from `addresses`, each before a launch of 2 ms."""
    process = MadeUpProcess(tmp_path, device="Some GPU", device_type=GPU)
    shape = process.shape(process.kernel("step"))
    buffer = msgpack.ExtType(1, bytes([process.object("buffer", bytes=64 * MIB)]))
    for address, way in zip(addresses, cycle(ways), strict=False):
        process.command(*way, 8 * MS, bytes=64 * MIB)
        process.rows["calls"][-1]["arguments"] = b"".join(
            map(msgpack.packb, [0, buffer, 0, 0, 64 * MIB, address])
        )
        process.launch(shape, 2 * MS)
    report = pyanalysis.analyse(process.finish(complete=False))
    peaks = Peaks(
        "Some GPU",
        pinned_upload_bytes_per_second=pinned_rate,
        pinned_download_bytes_per_second=pinned_rate,
        pinning_bytes_per_second=64 * MIB * 50,
    )
    write_table(tmp_path, PEAKS, table_of(PEAKS, [vars(peaks)]))
    profile = SimpleNamespace(
        is_replayed=True, tables=TableFolder(tmp_path, pyanalysis.open(tmp_path).problems)
    )
    report = replace(report, profiles=(profile,))
    return {one.id: one.estimated_saving_ns for rule in host.RULES for one in rule(report)}


def test_pinning_saves_the_difference_in_rates_less_its_own_cost_and_is_the_only_finding(tmp_path):
    # Pinned, an upload takes 1 ms, and pinning the one array takes 20.
    assert uploading(tmp_path, [1 << 40] * 20, 64 * MIB * 1000) == {"pageable-transfer": (20 * 7 - 20) * MS}


def test_arrays_that_each_go_up_once_are_not_worth_pinning(tmp_path):
    assert uploading(tmp_path, [number << 40 for number in range(1, 21)], 64 * MIB * 1000) == {}


def test_pinning_is_no_advice_where_it_is_no_faster(tmp_path):
    assert uploading(tmp_path, [1 << 40] * 20, 64 * MIB * 125) == {"transfer-bound": 19 * 8 * MS}


def test_the_time_between_launches_that_wait_for_a_read_is_claimed_once(tmp_path):
    process = MadeUpProcess(tmp_path)
    shape = process.shape(process.kernel("step"))
    for _ in range(301):
        process.launch(shape, 30_000)
        process.command("clEnqueueReadBuffer", "device-to-host", 1000, bytes=4)
        process.call("clFinish", 90_000)
        process.device_ns += 50_000 - 1020
    (finding,) = pyanalysis.analyse(process.finish(complete=False)).findings
    assert (finding.id, finding.estimated_saving_ns) == ("blocking-read", 300 * 50_000)


def test_one_read_that_was_held_up_does_not_make_a_program_transfer_bound(tmp_path):
    process = MadeUpProcess(tmp_path)
    shape = process.shape(process.kernel("step"))
    for read_ns in (1000, 1000, 5 * MS, *[1000] * 7):
        process.launch(shape, 30_000)
        process.command("clEnqueueReadBuffer", "device-to-host", read_ns, bytes=4)
    assert pyanalysis.analyse(process.finish(complete=False)).findings == ()


def test_a_repeated_build_is_placed_at_the_repeat_and_not_where_most_builds_are(trace):
    host = """
        for name in "abc":
            cl._cl._Program(context, f"kernel void {name}() {{}}").build(b"")
        cl._cl._Program(context, "kernel void a() {}").build(b"")
    """
    command = script(host)
    record(trace, command, "--stacks")
    line = by_id(pyanalysis.analyse(trace))["repeated-build"].line
    assert "void a()" in command[-1].split("\n")[line - 1]


def test_a_library_that_is_linked_into_a_launched_program_is_not_unused(trace):
    host = """
        helper = cl.Program(context, "int f(int x) { return x + 1; }").compile()
        library = cl.link_program(context, [helper], ["-create-library"])
        main = cl.Program(context, "int f(int); kernel void k(global int *a) { *a = f(1); }").compile()
        launch(cl.link_program(context, [main, library]), "k", (1,), None, buffer(np.zeros(1, "i")))
    """
    record(trace, script(host))
    (usage,) = pyanalysis.analyse(trace).api_usage
    assert [one.is_unused for one in usage.programs] == [False] * 4


def building(tmp_path, programs, launched, build_ms, fetches=False):
    process = MadeUpProcess(tmp_path)
    for number in range(programs):
        kernel = process.kernel(f"kernel{number}", f"source {number}".encode())
        process.call("clBuildProgram", build_ms * MS)
        if fetches:
            program = msgpack.ExtType(1, bytes([process.rows["builds"][-1]["program"]]))
            # CL_PROGRAM_BINARIES, from CL/cl.h.
            process.call("clGetProgramInfo", 0, arguments=msgpack.packb(program) + msgpack.packb(0x1166))
        if number < launched:
            process.launch(process.shape(kernel), MS)
    return by_id(pyanalysis.analyse(process.finish())).get("build-time")


def test_builds_that_overlap_on_two_threads_save_only_their_share_of_the_wall_time(tmp_path):
    process = MadeUpProcess(tmp_path)
    for number in range(10):
        # Each pair starts all but together.
        start_ns = process.now_ns = process.now_ns - (100 * MS - 1) * (number % 2)
        kernel = process.kernel(f"kernel{number}", f"source {number}".encode())
        process.call("clBuildProgram", 100 * MS, thread=1 + number % 2, start_ns=start_ns)
    process.launch(process.shape(kernel), MS)
    finding = by_id(pyanalysis.analyse(process.finish()))["build-time"]
    assert finding.estimated_saving_ns == pytest.approx(450 * MS)
    assert "take 450 ms to build" in finding.evidence


def test_programs_that_are_never_launched_cost_their_builds(tmp_path):
    finding = building(tmp_path, programs=10, launched=2, build_ms=100)
    assert finding.estimated_saving_ns == 800 * MS
    assert "8 of the 10 programs" in finding.evidence
    assert "binary" not in finding.message


def test_many_slow_builds_with_no_binary_kept_are_told_to_keep_them(tmp_path):
    finding = building(tmp_path, programs=6, launched=6, build_ms=500)
    assert finding.estimated_saving_ns == 3000 * MS
    assert "clCreateProgramWithBinary" in finding.change


@pytest.mark.parametrize(
    "case",
    [
        {"programs": 6, "launched": 6, "build_ms": 500, "fetches": True},
        {"programs": 1, "launched": 1, "build_ms": 2000},
        {"programs": 6, "launched": 0, "build_ms": 500},
    ],
    ids=["keeps its binaries", "has one program", "only builds"],
)
def test_a_host_that_builds_what_it_must_gets_no_build_time(tmp_path, case):
    assert building(tmp_path, **case) is None


@pytest.mark.parametrize(("kernel_ns", "saved_ns"), [(30_000, 20_000), (4000, 12_000)])
def test_removing_a_wait_leaves_what_the_launchs_calls_take(tmp_path, kernel_ns, saved_ns):
    process = MadeUpProcess(tmp_path)
    shape = process.shape(process.kernel("step"))
    for _ in range(101):
        process.call("clSetKernelArg", 11_900)
        process.launch(shape, kernel_ns)
        process.call("clFinish")
        process.device_ns += 20_000 - 10
    finding = by_id(pyanalysis.analyse(process.finish(complete=False)))["needless-wait"]
    assert finding.estimated_saving_ns == pytest.approx(100 * saved_ns, rel=0.03)


@pytest.mark.parametrize(("device_type", "lost_ns"), [(GPU, 2000), (CPU, 12_000)])
def test_calls_that_a_gpus_kernels_overlap_are_no_saving(tmp_path, device_type, lost_ns):
    process = MadeUpProcess(tmp_path, device_type=device_type)
    shape = process.shape(process.kernel("step"))
    for _ in range(300):
        process.call("clSetKernelArg", 11_900)
        process.launch(shape, 11_000)
        process.device_ns += 2000 - 10
    finding = by_id(pyanalysis.analyse(process.finish(complete=False)))["launch-bound"]
    assert finding.estimated_saving_ns == pytest.approx(300 * lost_ns, rel=0.03)


def test_one_array_that_goes_up_and_comes_back_once_is_not_worth_pinning(tmp_path):
    assert uploading(tmp_path, [1 << 40] * 2, 64 * MIB * 1000, [UP, DOWN]) == {}
