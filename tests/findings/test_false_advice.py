"""Kernels that tempt a rule get no advice that they could not follow."""

from pathlib import Path

import pytest

import pyanalysis
from pyanalysis.sections.samples.findings import cpu
from tests.findings.faults import ITEMS, findings_of, line_of, profile_of
from tests.findings.test_gpu_faults import found, on_gpu, sampled
from tests.replay.helper import checkpointed, script
from tests.support import clprof

SOURCE = Path(__file__).with_name("innocent.cl")
HOST = f"""
    numbers = np.random.default_rng(1).random(1 << 20, dtype=np.float32)
    program = build(open({str(SOURCE)!r}).read(), "-DREAL=double")
    for name in program.get_info(cl.program_info.KERNEL_NAMES).split(";"):
        launch(program, name, ({ITEMS},), (32,), buffer(0 * numbers), buffer(numbers), np.int32(64))
"""


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    trace = tmp_path_factory.mktemp("innocent") / "trace"
    checkpointed(trace, script(HOST))
    clprof("replay", trace, "--all", "--sections", "occupancy,accesses")
    clprof("replay", trace, "-k", "s*", "--sections", "samples")
    return pyanalysis.analyse(trace)


@pytest.mark.parametrize(
    ("kernel", "rule"),
    [
        pytest.param("shade", "costly-operation", id="the whole number is another call's argument"),
        pytest.param("slow_half", "costly-operation", id="the time is tgamma's, not the conversion's"),
        pytest.param("shared_factor", "costly-operation", id="the divisor changes on every trip"),
        pytest.param("sum_as_built", "double-precision", id="a build option asks for doubles"),
        pytest.param("small_histogram", "private-memory", id="counters cannot be computed anew"),
        pytest.param("smooth", "not-vectorised", id="each trip needs the last one's result"),
        pytest.param("scan", "not-vectorised", id="each trip stores the sum so far"),
        pytest.param("neighbours", "divergent-branch", id="a scan's step parts its group in one place"),
        pytest.param("compact", "optimiser-changes-output", id="an atomic hands out places in any order"),
        pytest.param("exchange", "possible-aliasing", id="a macro holds a barrier"),
    ],
)
def test_a_kernel_that_only_looks_faulty_gets_no_finding(report, kernel, rule):
    profile = profile_of(report, kernel)
    assert profile.lines
    assert profile.time_by_line or not kernel.startswith("s")
    assert rule not in {one.id for one in findings_of(report, kernel)}


def test_a_plain_sum_is_still_told_to_do_eight_trips_at_once(report):
    assert "8 trips" in cpu._vectorised(profile_of(report, "squares"))


def test_a_sum_is_told_the_same_if_local_memory_only_gathers_it_at_the_end(report):
    assert "8 trips of the loop at once, as one" in cpu._vectorised(profile_of(report, "sum_area"))


@pytest.mark.parametrize("kernel", ["settle", "sample_at_random"])
def test_trips_cannot_go_together_if_a_function_carries_their_state(report, kernel):
    assert cpu._vectorised(profile_of(report, kernel)) is None


def test_a_local_load_that_never_moves_in_its_loop_is_no_bank_conflict(report):
    line = line_of("pairwise", SOURCE)
    assert [one.bank_conflict_ways for one in profile_of(report, "pairwise").lines if one.line == line] == [
        32
    ]
    conflicts = (one for one in findings_of(report, "pairwise") if one.id == "bank-conflict")
    assert line not in {where.line for one in conflicts for where in one.lines}


def test_an_atomic_that_hands_out_places_is_told_to_reserve_them_together(report):
    (finding,) = (one for one in findings_of(report, "select_odd") if one.id == "atomic-contention")
    assert "reserve all their places with one atomic_add" in finding.change


@pytest.mark.parametrize(
    ("marker", "text", "fires"),
    [
        ("exponential", "MUFU.EX2 R2, R2", False),
        ("quotient", "MUFU.RCP R2, R2", False),
        ("quotient", "MUFU.EX2 R2, R2", True),
        ("powers", "MUFU.RCP R2, R2", True),
    ],
)
def test_pow_is_not_blamed_for_the_rest_of_its_line_on_a_gpu(report, tmp_path, marker, text, fires):
    profile = sampled(on_gpu(report, "bell"), tmp_path, (line_of(marker, SOURCE), text, {"wait": 100}))
    assert ("costly-operation" in found(profile)) == fires
