"""The one cause that a CPU kernel's samples give, on kernels that were written to have it."""

from dataclasses import replace
from pathlib import Path

import pytest

import pyanalysis
from pyanalysis.grouping import grouped
from pyanalysis.profile.accesses import LineFigures
from pyanalysis.profile.roofline import Roofline, SizeWarning, Throughput
from pyanalysis.profile.samples import Instruction, LineTime, LoopTime, Sampling
from pyanalysis.sections.samples.bottleneck import cpu, totals
from pyanalysis.sections.samples.cpu_code import is_vector
from pyanalysis.trace.kernels import Device
from pyanalysis.trace.results import SectionStatus
from tests.replay.helper import checkpointed, script
from tests.support import clprof
from tests.support.profiles import blank_profile

SOURCE = Path(__file__).with_name("held_back.cl")
CAUSES = {
    "counting": "atomics",
    "chasing": "memory-latency",
    "cached": "scalar-code",
    "dividing": "costly-operation",
    "vectors": "pipe",
}
HOST = f"""
    program = build(open({str(SOURCE)!r}).read())
    for name in {list(CAUSES)}:
        words = 4096 + (1 << 21 if name == "chasing" else 32768)
        launch(program, name, (4096,), (8,), buffer(np.arange(words, dtype=np.uint32)))
"""


@pytest.fixture(scope="module", params=["system", "current"])
def held_back(request, tmp_path_factory):
    env = request.getfixturevalue("current_pocl") if request.param == "current" else None
    trace = tmp_path_factory.mktemp("held_back") / "trace"
    checkpointed(trace, script(HOST), env=env)
    clprof("replay", trace, "--sections", "accesses,samples", env=env)
    return pyanalysis.analyse(trace)


@pytest.mark.parametrize(("kernel", "cause"), CAUSES.items())
def test_kernel_gets_its_cause_and_its_line(held_back, kernel, cause):
    (profile,) = (one for one in held_back.profiles if one.kernel == kernel)
    found = profile.bottleneck
    assert found.cause == cause, found.message
    assert profile.source_line(found.file, found.line).endswith(f"// {kernel}")
    assert f":{found.line}" in found.message


def test_report_gives_the_bottleneck_once_and_in_words(held_back):
    page = pyanalysis.to_text(held_back, everything=True)
    assert page.count("bottleneck") == len(CAUSES)
    assert "scalar-code" not in page


def line_time(line, code):
    whole = sum(one.fraction for one in code)
    vector = sum(one.fraction for one in code if is_vector(one.text, "x86_64"))
    return LineTime("k.cl", line, whole, {}, whole, vector / whole if whole else None, "replay")


def found_in(code, *, runs=(), stride_bytes=None, items=1, **fields):
    """`code` has each instruction's share, line and text. The launch takes a second of processor time."""
    instructions = [
        Instruction(at, text, "k.cl", line, part, {}) for at, (part, line, text) in enumerate(code)
    ]
    whole = sum(one.fraction for one in instructions)
    located = [one for one in instructions if one.line]
    vector = sum(one.fraction for one in instructions if is_vector(one.text, "x86_64")) / whole
    on_lines = sum(one.fraction for one in located)
    sampling = Sampling("perf", "x86_64", 1000, 1, whole, on_lines, {}, vector, None, "replay", 10**9)
    by_line = grouped((one.line, one) for one in located)
    times = (line_time(line, code) for line, code in by_line.items())
    pattern = {"pattern": "stride", "pattern_bytes": stride_bytes} if stride_bytes else {}
    profile = blank_profile(
        sampling=sampling,
        machine_code=tuple(instructions),
        time_by_line=tuple(sorted(times, key=lambda one: -one.fraction)),
        lines=tuple(
            LineFigures(
                "k.cl", line, 1, "k", "a[i]", "load", "global", "a", (0,), times, 4 * times, 4, **pattern
            )
            for line, times in runs
        ),
        sections=(SectionStatus("samples", "measured"),),
        **fields,
    )
    return cpu.find(
        replace(profile, global_size=(items,)),
        sampling,
        Device(1, "cpu", compute_units=2, cache_bytes=32 << 20),
    )


LOAD, WIDE_LOAD = "vmovss xmm0, dword ptr [rdi + rbp*4]", "vmovups zmm0, zmmword ptr [rdi]"
ADD = "vaddss xmm0, xmm0, xmm1"


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (
            [(0.6, 3, "call _cl_pow"), (0.2, 4, "vdivss xmm0, xmm0, dword ptr [rdi]"), (0.2, 5, ADD)],
            "The built-in function `pow` at k.cl:3: 60% of the time, and 80% with other lines.",
        ),
        *(
            (
                [(1.0, 3, f"call Sleef_{symbol}")],
                f"The built-in function `{name}` at k.cl:3: 100% of the time.",
            )
            for name, symbol in [("erf", "erf_u10"), ("erfc", "erfcf_u15"), ("log10", "log10d4_u10avx2")]
        ),
        (
            [(0.3, 3, "call _cl_tan"), (0.4, 3, "call _cl_pow"), (0.3, 3, "call _cl_tan")],
            "Slow operations (`tan`, `pow`) at k.cl:3: 100% of the time.",
        ),
        ([(1, 3, "call 0x1010")], "The library call at k.cl:3: 100% of the time."),
        ([(1, 3, "vsqrtsd xmm0, xmm1, xmm1")], "The square root at k.cl:3: 100% of the time."),
        ([(1, 3, "call _cl_atomic_add")], "Waiting for the atomic at k.cl:3: 100% of the time."),
        (
            [(0.7, 3, "vmovss dword ptr [rsp + rax*4 + 0x40], xmm0"), (0.3, 4, LOAD)],
            "Private memory at k.cl:3: 70% of the time; "
            "it holds arrays, spilled registers, and what PoCL keeps for each work-item.",
        ),
        (
            [(0.8, 3, "vgatherqps xmm5 {k2}, xmmword ptr [ymm3]"), (0.2, 3, LOAD)],
            "Loads and stores at k.cl:3: 100% of the time; most are gathers and scatters.",
        ),
        (
            [(0.3, 3, ADD)],
            "Too little work in a work-group or a launch: 70% of the time is the driver's.",
        ),
    ],
)
def test_instructions_that_take_most_of_the_time_name_the_cause(code, message):
    assert found_in(code).message == message


def test_only_a_function_that_the_source_calls_is_named():
    code = [(0.6, 1, "call __pocl_argReductionS"), (0.4, 1, "call _cl_pow")]
    found = found_in(code, sources={"k.cl": ["x = sin(x) + pow(x, y);"]})
    assert found.message.startswith("Slow operations (library call, `pow`) at k.cl:1")


def test_launch_that_leaves_cores_idle_has_too_little_work_whatever_it_runs():
    size = SizeWarning("too-small", 4096, "", cause="it has 1 work-group")
    assert found_in([(1, 3, "call _cl_pow")], size=size).message == (
        "Too little work: it has 1 work-group. The hottest line is k.cl:3, with 100%."
    )


def test_code_that_has_lost_its_line_is_placed_in_its_loop_and_not_on_a_cold_line():
    loops = (LoopTime("k.cl", 1, 9, 1.0, 0, "replay"), LoopTime("k.cl", 2, 5, 0.99, 0, "replay"))
    found = found_in([(0.98, None, LOAD), (0.02, 3, ADD)], runs=[(4, 10**7)], time_by_loop=loops)
    assert found.message == (
        "Waiting for memory: 98% of the time; an access there takes 98 ns or more. "
        "The loop at k.cl:2 takes 99%."
    )


def test_misses_add_up_over_lines():
    found = found_in([(0.4, 3, LOAD), (0.3, 4, LOAD), (0.3, 5, ADD)], runs=[(3, 10**7), (4, 10**7)])
    assert found.message == (
        "Waiting for memory at k.cl:3: 40% of the time, and 70% with other lines; "
        "an access there takes 40 ns or more."
    )


def test_one_slow_access_is_seen_among_a_lines_fast_ones_and_many_fast_ones_are_not_slow():
    runs = [(3, 10**8)] * 10
    assert found_in([(0.91, 3, LOAD), *[(0.01, 3, LOAD)] * 9], runs=runs).cause == "memory-latency"
    assert found_in([(0.1, 3, LOAD)] * 10, runs=runs).cause == "scalar-code"


@pytest.mark.parametrize(
    ("stride_bytes", "access_ns", "cause"),
    [(4096, 2, "memory-latency"), (4096, 1, "scalar-code"), (8, 2, "scalar-code")],
)
def test_a_new_cache_line_each_time_is_a_miss_once_it_is_slower_than_a_hit(stride_bytes, access_ns, cause):
    items = 10**9 // access_ns
    found = found_in([(1, 3, LOAD)], runs=[(3, items)], stride_bytes=stride_bytes, items=items)
    assert found.cause == cause


def test_time_that_sampling_adds_to_a_launch_is_not_taken_for_misses():
    code, runs = [(1, 3, LOAD)], [(3, 10**8)]
    assert found_in(code, runs=runs).cause == "memory-latency"
    assert found_in(code, runs=runs, device_ns=10**8).cause == "scalar-code"


def test_private_array_behind_a_pointer_is_not_timed_by_the_counts_of_global_accesses():
    code = [(0, 2, "lea rdi, [rsp + 0x40]"), (1, 3, LOAD)]
    assert found_in(code, runs=[(5, 1000)]).message == "Loads and stores at k.cl:3: 100% of the time."


def test_code_that_is_about_half_vectorised_is_called_neither_scalar_nor_vector():
    found = found_in([(0.55, 3, "vaddps ymm0, ymm0, ymm1"), (0.45, 4, ADD)])
    assert found.message.startswith("Partly scalar code: 45% ")


def test_scalar_code_is_placed_on_its_own_line_not_on_a_hotter_one_of_vector_code():
    found = found_in([(0.45, 3, "vaddps ymm0, ymm0, ymm1"), (0.3, 4, ADD), (0.25, 5, ADD)])
    assert (found.cause, found.line) == ("scalar-code", 4)
    assert found.message.endswith("The line with most of it is k.cl:4, with 30%.")


def test_accesses_that_were_not_counted_are_called_neither_hits_nor_misses():
    assert found_in([(1, 3, LOAD)]).message == "Loads and stores at k.cl:3: 100% of the time."


@pytest.mark.parametrize(("mebibytes", "cause"), [(256, "dram-bandwidth"), (8, "loads-and-stores")])
def test_only_data_that_exceed_the_cache_can_be_held_back_by_dram(mebibytes, cause):
    near_peak = Roofline("memory", "memory", 0.8, None, None, None, 1e10, None, "", "replay")
    fields = {"roofline": near_peak, "throughput": Throughput(memory_bytes=mebibytes << 20)}
    assert found_in([(1, 3, WIDE_LOAD)], runs=[(3, 10**9)], **fields).cause == cause


def test_a_launch_that_is_too_short_for_its_throughput_is_not_said_to_saturate_dram():
    near_peak = Roofline("memory", "memory", 1.08, None, None, None, 1e10, None, "", "replay")
    short = SizeWarning("too-short", 4096, "", launching_fraction=0.3)
    assert totals.bandwidth(blank_profile(roofline=near_peak)).cause == "dram-bandwidth"
    assert totals.bandwidth(blank_profile(roofline=near_peak, size=short)) is None
