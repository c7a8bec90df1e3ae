from dataclasses import replace

import pytest

from pyanalysis.architectures import by_name
from pyanalysis.report.text import profiles
from pyanalysis.sections import FIGURES
from pyanalysis.sections.occupancy.tail_effect import tail_effect
from pyanalysis.sections.occupancy.theoretical import Demand, occupancy
from pyanalysis.sections.roofline.bounds import roofline, size_warning
from pyanalysis.sections.roofline.tables import Peaks
from pyanalysis.sections.roofline.throughput import Work, throughput
from pyanalysis.trace.kernels import Device
from tests.support.profiles import blank_profile

# 100 bytes, 1,000 float operations or 100 double operations a nanosecond.
PEAKS = Peaks(
    "gpu", 100e9, single_flops_per_second=1000e9, double_flops_per_second=100e9, empty_launch_ns=4000
)
CPU = Device(1, "cpu", type=2, compute_units=8)
H100 = Device(1, "H100", type=4, compute_units=132, nvidia_major=9, nvidia_minor=0)


def rounds_on(device, work_groups, arch="sm_90"):
    return tail_effect(device, work_groups, by_name(arch), occupancy(by_name(arch), Demand(256, 32)))


def test_throughput_counts_every_byte_but_the_peak_only_distinct_ones():
    result = throughput(Work(5000, 1000, distinct_bytes=2000, single_flops=70, double_flops=30), 100, PEAKS)
    assert (result.bytes_per_second, result.fraction_of_peak) == (60e9, 0.2)
    assert (result.flops, result.flops_per_second, result.memory_bytes_basis) == (100, 1e9, "distinct")


def test_dram_bytes_from_hardware_take_the_place_of_distinct_bytes():
    work = Work(1000, 1000, distinct_bytes=2000, single_flops=0, dram_bytes=8000)
    assert throughput(work, 100, PEAKS).fraction_of_peak == 0.8
    assert (roofline(work, 100, PEAKS).bound, roofline(work, 100, PEAKS).origin) == ("memory", "hardware")


def test_dram_bytes_of_a_cold_launch_are_not_divided_by_a_warm_launchs_time():
    cold = Work(1000, 1000, distinct_bytes=2000, single_flops=100, dram_bytes=8000, dram_ns=200)
    figures, roof = throughput(cold, 100, PEAKS), roofline(cold, 100, PEAKS)
    assert (figures.bytes_per_second, figures.fraction_of_peak) == (2e10, 0.4)
    assert (roof.bound, roof.fraction_of_roof, roof.flops_per_second) == ("latency", pytest.approx(0.4), 5e8)
    disturbed = Work(1000, 1000, distinct_bytes=2000, dram_ns=200)
    assert throughput(disturbed, 100, PEAKS).fraction_of_peak == 0.2


@pytest.mark.parametrize(
    ("work", "device_ns", "peaks"),
    [(Work(), 100, PEAKS), (Work(1, 1, 2), None, PEAKS), (Work(1, 1, 2), 0, PEAKS), (Work(1, 1, 2), 9, None)],
)
def test_what_is_unknown_stays_null(work, device_ns, peaks):
    assert throughput(work, device_ns, peaks).fraction_of_peak is None
    assert roofline(work, device_ns, peaks) is None


@pytest.mark.parametrize(
    ("work", "bound", "fraction"),
    [
        (Work(distinct_bytes=9000, single_flops=9000), "memory", 0.9),
        (Work(distinct_bytes=100, single_flops=70_000), "compute", 0.7),
        (Work(distinct_bytes=100, single_flops=20_000, double_flops=6000), "compute", 0.8),
        (Work(distinct_bytes=0, half_flops=60_000), "compute", 0.6),
        (Work(distinct_bytes=1000, single_flops=20_000), "latency", 0.2),
    ],
)
def test_the_nearer_roof_bounds_a_kernel_that_comes_near_it(work, bound, fraction):
    result = roofline(work, 100, PEAKS)
    assert (result.bound, result.fraction_of_roof) == (bound, pytest.approx(fraction))
    assert result.message.lower().startswith("neither roof" if bound == "latency" else bound)


@pytest.mark.parametrize(("distinct_bytes", "is_shown"), [(100, True), (9000, False)])
def test_first_screen_gives_the_arithmetic_where_that_is_the_nearer_roof(distinct_bytes, is_shown):
    work = Work(distinct_bytes=distinct_bytes, single_flops=20_000)
    profile = blank_profile(throughput=throughput(work, 100, PEAKS), roofline=roofline(work, 100, PEAKS))
    figures = {key: FIGURES[key].read(profile) for key in ("fraction_of_peak", "flops_per_second")}
    (row,) = profiles._paragraphs(replace(profile, figures=figures), everything=False)["throughput"]
    assert row.plain.endswith(", arithmetic 200 Gflop/s (20% of its peak)") == is_shown
    assert ("flop" in row.plain) == is_shown


def test_integer_work_that_counters_saw_reaches_the_compute_roof():
    work = Work(distinct_bytes=10, single_flops=0)
    assert roofline(work, 100, PEAKS).bound == "latency"
    assert roofline(work, 100, PEAKS, issue_fraction=0.9).bound == "compute"


def test_beating_the_peak_is_put_down_to_a_cache():
    assert "3.0 times the memory's peak" in roofline(Work(distinct_bytes=30_000), 100, PEAKS).message


@pytest.mark.parametrize(
    ("device", "work_groups", "efficiency", "loss"),
    [
        (CPU, 2, 2 / 8, "too-few-work-groups"),
        (CPU, 9, 9 / 16, "part-filled-last-round"),
        (CPU, 16, 1, None),
        (CPU, 801, 801 / 808, None),
        (H100, 66, 66 / 1056, "too-few-work-groups"),
        (H100, 1057, 1057 / 2112, "part-filled-last-round"),
    ],
)
def test_work_groups_that_do_not_fill_their_rounds_are_a_loss(device, work_groups, efficiency, loss):
    result = rounds_on(device, work_groups)
    assert (result.efficiency, result.loss, result.message is None) == (efficiency, loss, loss is None)


def test_rounds_are_of_the_real_device_alone():
    assert rounds_on(H100, 100, arch="gfx1030") is None
    assert rounds_on(replace(CPU, compute_units=None), 100) is None


def test_intel_counts_engines_as_compute_units():
    a770 = Device(1, "A770", type=4, vendor_id=0x8086, intel_device_id=0x56A0, compute_units=512)
    assert rounds_on(a770, 100, arch="dg2").units == 32


def test_a_launch_that_cannot_fill_the_device_is_too_small_until_it_has_the_suggested_size():
    verdict = size_warning(16 * 256, 50_000, PEAKS, rounds_on(H100, 16))
    assert verdict.verdict == "too-small"
    items = verdict.suggested_work_items
    assert size_warning(items, 200_000, PEAKS, rounds_on(H100, items // 256)) is None


def test_few_work_groups_that_reach_a_roof_are_not_too_small():
    roof = roofline(Work(distinct_bytes=4_500_000), 50_000, PEAKS)
    assert size_warning(132 * 256, 50_000, PEAKS, rounds_on(H100, 132), roof) is None


def test_a_launch_as_quick_as_an_empty_one_is_too_short():
    verdict = size_warning(1 << 19, 6000, PEAKS, rounds_on(H100, 2048))
    assert (verdict.verdict, verdict.suggested_work_items) == ("too-short", 1 << 25)
    assert size_warning(1 << 24, 61_000, PEAKS, rounds_on(H100, 65536)) is None
