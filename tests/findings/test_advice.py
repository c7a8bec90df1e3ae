"""Kernels whose waste looks alike get the change that suits its cause, or none."""

import re

import numpy as np
import pytest

import pyanalysis
from tests.replay.helper import checkpointed, script
from tests.support import clprof

ITEMS = 4096
KERNELS = """
#define I get_global_id(0)
#define FLOATS global float *out, global const float *in, global const int *numbers
kernel void masked(FLOATS) { if (numbers[I] % 5 == 0) out[I] = in[I]; }
kernel void masked_field(FLOATS) { if (numbers[I] % 2) out[I] = in[8 * I]; }
kernel void alternate(FLOATS) { if (I % 2) out[I] = in[I]; }
kernel void field_in_steps(FLOATS) { for (int i = I; i < 16384; i += 4096) out[4 * i] = 1; }
kernel void rows_in_steps(FLOATS) {
    for (int i = I; i < 8192; i += 4096)
        for (int j = 0; j < 8; j++) out[8 * i + j] = 1;
}
kernel void gathered(FLOATS) { out[I] = in[numbers[I] * 7919 % 65521]; }
kernel void sparse_rows(FLOATS) {
    float sum = 0;
    for (int j = numbers[I]; j < numbers[I + 1]; j++) sum += in[j];
    out[I] = sum;
}
kernel void row_starts(FLOATS) { out[I] = in[numbers[I]]; }
kernel void tall_groups(FLOATS) { out[get_global_id(1) * 64 + I] = 1; }
kernel void odd_groups(FLOATS) { out[get_global_id(1) * 80 + I] = 1; }
kernel void overruns(FLOATS) { out[I] = numbers[I + 1] + numbers[I + 2]; }
kernel void wide_shift(FLOATS) { ((global float4 *)out)[I] = ((global float4 *)in)[I + 1]; }
kernel void breaks(FLOATS) {
    float x = in[I];
    for (int j = 0; j < 1000; j++) {
        if (j == I % 32) { x += 1; break; }
        x = sin(x);
    }
    out[I] = x;
}
kernel void trees(FLOATS) {
    local float part[64];
    int t = get_local_id(0), lane = t % 16;
    if (I / 64 < get_num_groups(0)) {
        part[t] = in[I];
        for (int reach = 8; reach; reach /= 2) {
            barrier(CLK_LOCAL_MEM_FENCE);
            if (lane < reach) part[t] += part[t + reach];
        }
        if (lane == 0) out[I / 16] = part[t];
        if (lane % 4 == 1) out[4096 + I] = sin(in[I]);
    }
}
kernel void most_lanes(FLOATS) { if (I % 16) out[I] = sin(in[I]); else out[I] = cos(in[I]); }
kernel void first_lanes(FLOATS) { if (get_local_id(0) < 16) out[I] = sin(in[I]); }
float larger(float a, float b) { if (a <= b) return b; else return a; }
kernel void chosen(FLOATS) { out[I] = larger(I % 2, 0.5f); }
kernel void ragged(FLOATS) {
    int x = I;
    for (int k = max(0, x - 3); k < min(x + 4, 640); k++) out[x] = k;
}
kernel void filling(FLOATS) {
    local float tile[8][8];
    tile[get_local_id(1)][get_local_id(0)] = in[I * 64 + get_global_id(1)];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(1) * 64 + I] = tile[get_local_id(0)][get_local_id(1)];
}
kernel __attribute__((reqd_work_group_size(1, 24, 1))) void required(FLOATS) {
    out[get_global_id(1) * 64 + I] = 1;
}
kernel void looped(FLOATS) {
    float sum = 0;
    for (int j = 0; j < 128; j++) sum += in[I * 1024 + 8 * j];
    out[I] = sum;
}
kernel void unrolled(FLOATS) {
    float sum = 0;
    UNROLLED
    out[I] = sum;
}
""".replace("UNROLLED", "\n".join(f"sum += in[I * 1024 + {8 * j}];" for j in range(128)))
RANGES = {
    "tall_groups": ((64, 64), (1, 32)),
    "odd_groups": ((80, 64), (10, 16)),
    "ragged": ((640,), (40,)),
    "filling": ((64, 64), (8, 8)),
    "required": ((64, 48), (1, 24)),
    "looped": ((64,), (64,)),
    "unrolled": ((64,), (64,)),
}
STARTS = "np.cumsum(np.random.default_rng(1).integers(1, 24, 4097), dtype=np.int32)"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    trace = tmp_path_factory.mktemp("advice") / "trace"
    host = f"""
        program = build({KERNELS!r})
        arrays = np.zeros(1 << 16, np.float32), np.ones(1 << 16, np.float32), {STARTS}
        for name in {re.findall(r"void (.+?)[(]", KERNELS)}:
            launch(program, name, *{RANGES}.get(name, (({ITEMS},), (64,))), *map(buffer, arrays))
    """
    checkpointed(trace, script(host))
    clprof("replay", trace, "--all", "--sections", "occupancy,accesses")
    return pyanalysis.analyse(trace, arch="sm_90")


def messages(report, kernel, rule="uncoalesced-access"):
    return {one.source: one.message for one in report.findings if (one.kernel, one.id) == (kernel, rule)}


def profile(report, kernel):
    (found,) = (one for one in report.profiles if one.kernel == kernel)
    return found


@pytest.mark.parametrize("kernel", ["masked", "alternate"])
def test_holes_that_a_condition_leaves_are_not_blamed_on_the_layout(report, kernel):
    (store,) = (line for line in profile(report, kernel).lines if line.kind == "store")
    assert store.pattern == "contiguous"
    assert store.efficiency <= 0.5
    assert messages(report, kernel) == {}


def test_a_stride_is_seen_across_idle_lanes(report):
    assert list(messages(report, "masked_field")) == ["in[8 * I]"]
    assert "`in` 32 bytes apart" in messages(report, "masked_field")["in[8 * I]"]


@pytest.mark.parametrize(
    ("kernel", "rule", "change"),
    [
        ("gathered", "uncoalesced-access", "Sort or group the indices"),
        ("sparse_rows", "uncoalesced-access", "Give each row to a whole wave"),
        ("field_in_steps", "uncoalesced-access", "keep each field in an array of its own"),
        ("rows_in_steps", "uncoalesced-access", "Interleave the work-items' rows"),
        ("row_starts", "uncoalesced-access", "Pack the elements"),
        ("tall_groups", "uncoalesced-access", "The work-group is 1 wide"),
        ("filling", "uncoalesced-access", "It has a tile already"),
        ("required", "uncoalesced-access", "Its work-group's size is fixed"),
        ("odd_groups", "misaligned-access", "a multiple of 8 wide in dimension 0, instead of 10"),
    ],
)
def test_the_change_suits_the_cause(report, kernel, rule, change):
    (message,) = messages(report, kernel, rule).values()
    assert change in message


def test_one_sector_in_seventeen_is_neither_a_finding_nor_a_worst_line(report):
    shifted = profile(report, "wide_shift")
    assert sorted(line.needed_per_request for line in shifted.lines) == [16, 17]
    assert (shifted.worst_line, messages(report, "wide_shift", "misaligned-access")) == (None, {})


def test_lanes_that_break_out_of_a_loop_are_idle_until_the_last_one_does(report):
    (test,) = (one for one in profile(report, "breaks").branches if one.text.startswith("j =="))
    assert (test.kind, test.idle_lane_fraction) == ("loop", 1 - np.mean(range(1, 33)) / 32)
    assert "equal numbers of trips" in messages(report, "breaks", "divergent-branch")[test.text]


def test_several_trees_in_a_work_group_and_their_leaders_are_no_divergent_branches(report):
    assert list(messages(report, "trees", "divergent-branch")) == ["lane % 4 == 1"]
    assert list(messages(report, "most_lanes", "divergent-branch")) == ["I % 16"]


@pytest.mark.parametrize("kernel", ["first_lanes", "chosen"])
def test_one_boundary_in_a_group_and_a_choice_of_value_are_no_divergent_branches(report, kernel):
    assert profile(report, kernel).branches[0].divergent_fraction >= 0.5
    assert messages(report, kernel, "divergent-branch") == {}


def test_lanes_that_never_held_a_work_item_are_a_partial_wave_and_no_divergence(report):
    assert "37.5% of the lanes" in messages(report, "ragged", "partial-wave")[None]
    assert messages(report, "ragged", "divergent-branch") == {}


def test_a_size_that_an_attribute_fixes_is_no_partial_wave(report):
    assert messages(report, "required", "partial-wave") == {}


@pytest.mark.parametrize(("kernel", "lines"), [("looped", 1), ("unrolled", 128)])
def test_strided_loads_are_one_finding_with_all_their_lines(report, kernel, lines):
    (finding,) = (one for one in report.findings if (one.kernel, one.id) == (kernel, "uncoalesced-access"))
    first = finding.lines[0].line
    assert [one.line for one in finding.lines] == list(range(first, first + lines))
    assert (f"also on lines {first + 1} to {first + 127}." in finding.evidence) == (lines > 1)


def test_one_read_past_the_end_is_an_error_at_its_expression(report):
    (finding,) = (one for one in report.findings if one.id == "out-of-bounds")
    assert (finding.kernel, finding.source, finding.is_error) == ("overruns", "numbers[I + 2]", True)
    assert "read `numbers` outside its buffer here; the launch does so 1 time in all" in finding.message
