"""Lanes form a request by call path and loop iteration, and counts follow every jump."""

import pytest

from tests.instrument.launches import branch, floats, line, measured

N = 256

SOURCE = """
#define TIMES 4
float fetch(__global const float *p, int at);
static int nothing(void) { return 0; }
__kernel void other(__global float *out, int at) { out[at + 256] = nothing(); }
__kernel void unreached(__global float *out) { out[0] = fetch(out, 1); }

__kernel void k(__global float *out, __global const float *a, __global const float *b) {
    #pragma OPENCL FP_CONTRACT OFF
    int i = get_global_id(0), n = 0;
    float s = 0;
    if (i < 512)
        #pragma unroll TIMES
        for (int j = 0; j < TIMES; j++)
            if (((i + j) & 3) == 0) s += a[i];
            else n++;
    else s = 1;
    for (int row = 0; row < 2; row++) {
        for (int j = 0; j < (i & 3); j++) s += a[i + 32];
        for (n = 0;;) { s += a[i + 64]; if (++n == 2) break; }
    }
    if (i & 1) s += fetch(a, i); else s += fetch(b, 16 * i);
    n = 0;
again:
    if (((i + n) & 3) == 0) s += b[i];
    if (++n < 4) goto again;
    switch (i & 7) {
    case 0: case 1: s += b[i + 32];
    case 2: s += b[i + 64]; break;
    case 3: goto done;
    default: do { if (i & 1) continue; s += b[i + 96]; } while (0);
    }
    switch (i / 32) { case 0 ... 3: s += b[i + 128]; }
    n = 0;
    do s += b[i + 160]; while (++n < 3);
    while (n--) { if (n == 1) continue; s += ({ float t = b[i + 192]; t; }); }
    for (int j = 0; j < 8; j += 3) s += a[i + 96];
    for (int j = 0; j <= 8; j++) { s += a[i + 128]; j += i & 1; }
    for (int j = 0; j < 8; j++) { if (j == 2) break; s += a[i + 160]; }
    if (s > 9) s = fabs(s) - 1;
    if (0) s += b[i + 224];
    other(out, i);
    if (i >= 128) return;
done:
    out[i] = s;
}
float fetch(__global const float *p, int at) { return p[at]; }
"""


@pytest.fixture(scope="module")
def figures(each_platform):
    return measured(SOURCE, [floats(2 * N), floats(2 * N), floats(16 * N)], N, 64, compare=True)


def test_lanes_in_different_iterations_are_not_one_request(figures):
    assert (line(figures, "a[i]").efficiency, line(figures, "a[i]").active_lane_fraction) == (0.25, 0.25)


def test_a_loop_made_of_goto_has_iterations_too(figures):
    assert line(figures, "b[i]").efficiency == 0.25


def test_lanes_meet_again_after_loops_of_different_lengths(figures):
    assert line(figures, "a[i + 32]").requests == 2 * 3 * N // 32
    assert (line(figures, "a[i + 64]").efficiency, line(figures, "out[i]").requests) == (1, N // 32)


def test_two_calls_of_a_helper_are_two_requests_and_the_worse_argument_comes_first(figures):
    found = line(figures, "p[at]")
    assert (found.function, found.requests, found.argument) == ("fetch", 2 * N // 32, "b, a")
    assert found.pattern_text == "stride 128 bytes"


def test_counts_follow_fall_through_and_every_jump(figures):
    expected = {
        "a[i + 32]": 2 * N * 6 // 4,
        "a[i + 64]": 4 * N,
        "b[i + 32]": N * 2 // 8,
        "b[i + 64]": N * 3 // 8,
        "b[i + 96]": N * 2 // 8,
        "b[i + 128]": N * 7 // 16,
        "b[i + 160]": 3 * N * 7 // 8,
        "b[i + 192]": 2 * N * 7 // 8,
        "a[i + 96]": 3 * N * 7 // 8,
        "a[i + 128]": (9 * 4 + 5 * 3) * N // 8,
        "a[i + 160]": 2 * N * 7 // 8,
        "out[at + 256]": N * 7 // 8,
        "out[i]": N * 7 // 16 + N // 8,
    }
    assert {text: line(figures, text).executions for text in expected} == expected
    assert not {"b[i + 224]", "out[0]"} & {one.text for one in figures.lines}


def test_a_branch_diverges_only_where_one_wave_goes_both_ways(figures):
    uniform, loop = branch(figures, "i >= 128"), branch(figures, "j < (i & 3)")
    assert (uniform.divergent_fraction, uniform.idle_lane_fraction, uniform.taken) == (0, 0, N * 7 // 16)
    assert branch(figures, "((i + j) & 3) == 0").divergent_fraction == 1
    assert (loop.kind, loop.divergent_fraction, loop.idle_lane_fraction) == ("loop", 0.75, 0.375)


def test_a_branch_around_a_little_private_arithmetic_is_short(figures):
    assert [one.text for one in figures.branches if one.is_short] == ["s > 9"]


def test_a_switch_has_as_many_ways_as_statements_jumped_to(figures):
    assert branch(figures, "i & 7").idle_lane_fraction == 0.75
    assert branch(figures, "i / 32").divergent_fraction == 0


def test_long_loops_are_sampled_to_their_end_and_rare_sites_are_kept(each_platform):
    source = """
    __kernel void k(__global float *out, __global const float *a) {
        int i = get_global_id(0);
        float s = 0;
        for (int j = 0; j < 512; j++) s += a[j < 256 ? i : 8 * i];
        if (get_group_id(0) == 77) out[i] = s;
    }"""
    figures = measured(source, [floats(1 << 13), floats(1 << 16)], 1 << 13, 64)
    hot, rare = figures.lines
    assert (hot.executions, rare.executions, rare.sampled_fraction) == (512 << 13, 64, 1)
    assert hot.sampled_fraction == pytest.approx(1 / 32, rel=0.1)
    assert figures.sampled_fraction == pytest.approx(1 / 32, rel=0.1)
    assert hot.efficiency == pytest.approx(8 / 36, rel=0.05)


def test_kernels_with_more_branches_than_private_counters_count_the_same():
    steps = " else ".join(f"if (i == {n}) out[i] = {n};" for n in range(40))
    source = f"__kernel void k(__global float *out) {{ int i = get_global_id(0); {steps} }}"
    figures = measured(source, [floats(4096)], 4096, 4096, "-cl-std=CL1.1")
    assert [one.executions for one in figures.branches] == list(range(4096, 4056, -1))
    assert figures.totals.bytes_written == figures.totals.distinct_bytes == 4 * 40
