"""Every way that OpenCL C has of reading, writing or only mentioning memory."""

import numpy as np
import pyopencl as cl
import pytest

from tests.instrument.launches import Part, floats, ints, line, measured, queue_on
from tests.support import opencl_device

N = 256

LVALUES = """
typedef struct { float mass; int tag; float4 at; float history[4]; union { int i; float f; }; } Body;
typedef struct __attribute__((packed)) { char flag; int value; short pair[2]; } Packed;
__constant float TABLE[4] = {1, 2, 3, 2 > 1 ? 4 : 5};
__constant float SCALE = 2;
inline float twice(float x) { return 2 * x; }
int next(int *cursor) { return (*cursor)++; }

__kernel void k(__global float *out, __global float *a, __global float4 *v, __global Body *bodies,
                __global Packed *packed, __constant int *index, __global half *halves) {
    int i = get_global_id(0), cursor = i;
    __global float *p = &a[i];
    float s = sizeof(a[i + 1]) + sizeof(twice(a[i + 2])) + vec_step(v[i + 3]);
    __typeof__(twice(a[i + 4]) + 1) zero = 0;
    __global float *history = bodies[i].history;
    switch (i) { case sizeof(a[5]): s += 1; }
    out[next(&cursor)] += *p;
    out[i + 256]++;
    s += cursor + zero + i[a] + a[index[i & 3]] + TABLE[i & 3] * SCALE + history[1];
    s += v[i].x + v[i].y + v[i].z + v[i].w;
    v[i + 256].xz = (float2)(s, s);
    (v + i + 512)->hi.y = as_float(as_int(a[255 - i]) + 1) + FLT_MIN;
    Body copy = bodies[i];
    bodies[i].at.lo = copy.at.hi;
    bodies[i].f = bodies[i].history[i & 3];
    packed[i].value += packed[i].pair[i & 1];
    vstore4(vload4(i, a), i + 128, out);
    vstore_half(vload3(i, a).z + vloada_half3(0, halves).x, i + 4, halves);
    s += fract(s, out + 1536 + i);
    out[1792 + i] = s + (i & 1 ? a[i + 6] : 0) + (i < 8 && a[i + 7] > 0) + (i % 4 ?: (int)a[i + 8]);
}
"""


@pytest.fixture(scope="module")
def lvalues(each_platform):
    arguments = [floats(8 * N), floats(4 * N), floats(12 * N), floats(16 * N), ints(3 * N), ints(4)]
    return measured(LVALUES, [*arguments, np.ones(2 * N, np.float16)], N, 64, compare=True)


@pytest.mark.parametrize(
    ("text", "kinds", "width", "executions"),
    [
        ("out[next(&cursor)]", ["load", "store"], 4, N),
        ("out[i + 256]", ["load", "store"], 4, N),
        ("*p", ["load"], 4, N),
        ("i[a]", ["load"], 4, N),
        ("a[index[i & 3]]", ["load"], 4, N),
        ("history[1]", ["load"], 4, N),
        ("v[i + 256].xz", ["store", "store"], 4, N),
        ("(v + i + 512)->hi.y", ["store"], 4, N),
        ("a[255 - i]", ["load"], 4, N),
        ("bodies[i]", ["load"], 64, N),
        ("bodies[i].at.lo", ["store"], 8, N),
        ("bodies[i].f", ["store"], 4, N),
        ("bodies[i].history[i & 3]", ["load"], 4, N),
        ("packed[i].value", ["load", "store"], 4, N),
        ("vload4(i, a)", ["load"], 16, N),
        ("vstore4(vload4(i, a), i + 128, out)", ["store"], 16, N),
        ("vload3(i, a)", ["load"], 12, N),
        ("vloada_half3(0, halves)", ["load"], 6, N),
        ("fract(s, out + 1536 + i)", ["store"], 4, N),
        ("a[i + 6]", ["load"], 4, N // 2),
        ("a[i + 7]", ["load"], 4, 8),
        ("a[i + 8]", ["load"], 4, N // 4),
    ],
)
def test_each_kind_of_access_is_counted_exactly(lvalues, text, kinds, width, executions):
    found = [(one.kind, one.space, one.executions, one.bytes) for one in lvalues.lines if one.text == text]
    assert found == [(kind, "global", executions, executions * width) for kind in kinds]


def test_addresses_sizes_types_and_labels_are_not_accesses(lvalues):
    assert not [one.text for one in lvalues.lines if 11 <= one.line <= 16]


def test_constant_memory_is_counted_apart(lvalues):
    assert [one.argument for one in lvalues.lines if one.space == "constant"] == ["index", "TABLE"]
    assert lvalues.totals.bytes_read_by_space["constant"] == 2 * 4 * N


def test_a_pointer_is_named_for_the_argument_that_it_points_into(lvalues):
    assert (line(lvalues, "*p").argument, line(lvalues, "*p").argument_indices) == ("a", (1,))
    assert line(lvalues, "history[1]").argument == "bodies"


def test_components_of_one_vector_are_one_request(lvalues):
    parts = [line(lvalues, f"v[i].{component}") for component in "xyzw"]
    assert {(one.efficiency, one.pattern, one.excess_transactions) for one in parts} == {(1, "contiguous", 0)}
    assert [one.transactions for one in parts] == [16 * N // 32, 0, 0, 0]


def test_nvidia_splits_a_vector_call_that_is_aligned_only_as_its_elements(lvalues):
    found = line(lvalues, "vload4(i, a)")
    assert (found.requests_per_wave, found.efficiency, found.excess_transactions) == (4, 0.25, 0)
    assert line(lvalues, "vloada_half3(0, halves)").requests_per_wave == 1


def test_nvidia_reads_constant_memory_like_global_memory(lvalues):
    assert [one.transactions for one in lvalues.lines if one.space == "constant"] == [N // 32] * 2


def test_what_cannot_be_counted_is_listed(lvalues):
    [found] = lvalues.uncounted
    assert (found.text, found.executions) == ("packed[i].pair[i & 1]", N)
    assert "packed" in found.reason


def test_unusual_spellings_are_counted_like_the_usual_ones(each_platform):
    source = """
    typedef struct { int a; float b; } Pair;
    typedef float Row[4];
    __attribute__((pure)) float first(__global const float p[]) { return *p; }
    float cell(__global const Row rows[8], __local float tile[][2]) { return rows[1][2] + (*tile)[1]; }
    __global Pair *(shifted)(__global Pair *p, int by) { return p + by; }
    __kernel void k(__global float4 out[], __global Pair pairs[], __global const float a[1024]) {
        __local float tile[2][2];
        int i = get_global_id(0);
        tile[0][1] = 1;
        barrier(CLK_LOCAL_MEM_FENCE);
        float4 v = (float4)pairs->b + (float4)pairs[i].b + (float4)(a[i + 1]) + vload4(i, a);
        v.x += first(a + i) + first(a + i) + *(a + i + 2) + cell((__global const Row *)a, tile);
        v.y += shifted(pairs, i)->a + (i & 1 ? a : a + 3)[i] + "text"[i & 3] + (&out[i + 256])[0][2];
        v.z += _Generic(1, int: a[i + 4], default: a[i + 5]) + __builtin_choose_expr(1, a[i + 6], a[i + 7]);
        if (v.w) out[i] = v, (void)0;
        return;
    }"""
    figures = measured(source, [floats(8 * N), floats(2 * N), floats(4 * N)], N, 64, compare=True)
    loads = {one.text: (one.bytes // N, one.argument) for one in figures.lines if one.kind == "load"}
    # Compilers differ on which arm of the _Generic they take.
    assert [loads.pop(arm) for arm in ("a[i + 4]", "a[i + 5]") if arm in loads] == [(4, "a")]
    assert loads == {
        "*p": (8, "a"),
        "rows[1][2]": (4, "a"),
        "(*tile)[1]": (4, "tile"),
        "pairs->b": (4, "pairs"),
        "pairs[i].b": (4, "pairs"),
        "a[i + 1]": (4, "a"),
        "vload4(i, a)": (16, "a"),
        "*(a + i + 2)": (4, "a"),
        "shifted(pairs, i)->a": (4, "pairs"),
        "(i & 1 ? a : a + 3)[i]": (4, "a"),
        '"text"[i & 3]': (1, None),
        "(&out[i + 256])[0][2]": (4, "out"),
        "a[i + 6]": (4, "a"),
    }
    assert figures.totals.outside_accesses == 0


def test_patterns_are_told_apart_and_neighbours_merged_before_advice(each_platform):
    source = """
    typedef struct { float x, y, z; } Point;
    __kernel void k(__global float *out, __global float *a, __global Point *p, __global float16 *wide) {
        int x = get_global_id(0), y = get_global_id(1), i = y * 4 + x;
        out[i] = p[i].x + p[i].y + p[i].z + a[255 - i] + a[i * i * 17 % 4096]
            + a[y * 64 + x] + a[y * 512 % 4096] + a[y / 2 * 64 + y % 2 * 4 + (x ^ 1)];
        if (i == 5) out[i] = wide[0].s3;
        wide[i + 1] = a[2 * i + 1024] + a[2 * i + 1025];
    }"""
    figures = measured(source, [floats(N), floats(4096), floats(3 * N), floats(32 * N)], (4, 64), (4, 16))
    expected = {
        "p[i].y": ("contiguous", 3 * 4, 3 * 4),
        "a[2 * i + 1025]": ("contiguous", 8, 8),
        "wide[i + 1]": ("contiguous", 64, 64),
        "a[255 - i]": ("contiguous", 4, 4),
        "a[y * 64 + x]": ("contiguous in runs of 16 bytes", 8, 4),
        "a[y * 512 % 4096]": ("broadcast", 8, 8),
        "a[y / 2 * 64 + y % 2 * 4 + (x ^ 1)]": ("contiguous", 4, 4),
        "wide[0].s3": ("one lane", 1, 1),
    }
    for text, answer in expected.items():
        found = line(figures, text)
        assert (found.pattern_text, found.needed_per_request, found.fewest_per_request) == answer, text
    assert line(figures, "a[i * i * 17 % 4096]").pattern == "scattered"
    # Aligned only as floats, so these stay three requests; and no request is wider than 16 bytes.
    assert line(figures, "p[i].y").efficiency == pytest.approx(1 / 3)
    assert line(figures, "wide[i + 1]").efficiency == 0.5


def test_distinct_bytes_count_overlapping_arguments_once(each_platform):
    source = """
    __kernel void k(__global float *whole, __global float *same, __global float *part, __global char *bytes) {
        int i = get_global_id(0);
        float sum = 0;
        for (int pass = 0; pass < 3; pass++) sum += whole[i] + same[i + 128] + part[i];
        part[2 * i + 1024] = sum;
        if (i < 7) bytes[5 * i] += 1;
    }"""
    shared = floats(4096)
    figures = measured(source, [shared, shared, Part(shared, 1024, 8192), np.zeros(33, np.int8)], N, 64)
    totals = figures.totals
    assert (totals.bytes_read, totals.bytes_written) == (9 * 4 * N + 7, 4 * N + 7)
    assert (totals.distinct_bytes_read, totals.distinct_bytes_written) == (4 * 512 + 7, 4 * N + 7)
    assert totals.distinct_bytes == 4 * 512 + 4 * N + 7
    assert [line(figures, text).argument for text in ("whole[i]", "same[i + 128]", "part[i]")] == [
        "whole",
        "same",
        "part",
    ]


def test_reads_outside_every_argument_leave_distinct_bytes_unknown():
    source = """__kernel void k(__global float *out, __global float *a) {
        out[get_global_id(0)] = a[get_global_id(0)];
    }"""
    totals = measured(source, [floats(N), Part(floats(N), 0, 4 * N - 12)], N, 64).totals
    assert (totals.bytes_read, totals.outside_accesses, totals.distinct_bytes_read) == (4 * N, 3, None)


@pytest.mark.parametrize(
    ("options", "verdict"),
    [("-DOUTER= -DINNER=", True), ("-DOUTER=TABLE -DINNER=", None), ("-DOUTER= -DINNER=TABLE", None)],
)
def test_leaving_the_arguments_is_out_of_bounds_unless_the_program_has_memory_of_its_own(options, verdict):
    source = """
    #define TABLE static __global float table[4];
    OUTER
    __kernel void k(__global float *out, __global float *a) {
        INNER
        __local float tile[64];
        event_t copied = async_work_group_copy(tile, a + get_group_id(0) * 64, 64, 0);
        wait_group_events(1, &copied);
        out[get_global_id(0)] = tile[get_local_id(0)];
    }"""
    figures = measured(source, [floats(N), Part(floats(N), 0, 4 * N - 12)], N, 64, f"-cl-std=CL2.0 {options}")
    verdicts = {(one.kind, one.space): one.is_out_of_bounds for one in figures.lines}
    assert verdicts == {
        ("load", "global"): verdict,
        ("store", "global"): False,
        ("load", "local"): None,
        ("store", "local"): None,
    }


def test_local_memory_atomics_and_group_copies(each_platform):
    source = """
    __kernel void k(__global int *out, __global int *in, __local int *given, __global int *total) {
        __local int tile[128], count;
        __local double wide[128];
        __local int4 widest[64];
        int i = get_local_id(0), group = get_group_id(0), left = 64;
        if (i == 0) count = 0;
        event_t copied = async_work_group_copy(tile, in + group * 128, left *= 2, 0);
        copied = async_work_group_strided_copy(given, in + 1024 + group * 256, 64, 4, copied);
        wait_group_events(1, &copied);
        wide[i] = wide[i + 64] = tile[2 * i];
        widest[i] = given[0];
        barrier(CLK_LOCAL_MEM_FENCE);
        atomic_inc(&count);
        atomic_add(total, left);
        barrier(CLK_LOCAL_MEM_FENCE);
        out[get_global_id(0)] = wide[2 * i] + count + widest[i].y;
    }"""
    figures = measured(source, [ints(N), ints(2048), cl.LocalMemory(256), ints(1)], N, 64, compare=True)
    ways = {one.text: one.bank_conflict_ways for one in figures.lines if one.space == "local"}
    assert [ways[text] for text in ("tile[2 * i]", "wide[i]", "wide[2 * i]")] == [2, 1, 2]
    assert [ways[text] for text in ("widest[i]", "widest[i].y", "given[0]")] == [1, 4, 1]
    assert ways["atomic_inc(&count)"] == 32
    assert line(figures, "given[0]").argument_indices == (2,)
    assert line(figures, "atomic_add(total, left)").kind == "atomic"
    copied = 4 * (128 + 64) * 4
    assert (figures.totals.bytes_read, figures.totals.distinct_bytes_read) == (copied + 4 * N, copied + 4)
    assert figures.totals.bytes_written == 2 * 4 * N


def test_a_kernel_whose_only_local_address_is_constant_runs():
    source = """
    static __attribute__((noinline)) int get(__local int *p) { return *p; }
    __kernel void k(__global int *a) {
        __local int shared;
        if (!get_local_id(0)) shared = 3;
        barrier(CLK_LOCAL_MEM_FENCE);
        a[get_global_id(0)] = shared + get(&shared);
    }"""
    figures = measured(source, [ints(N)], N, 64)
    assert (line(figures, "*p").argument, line(figures, "*p").pattern) == ("shared", "broadcast")


def test_a_buffer_image_whose_format_pocl_cannot_give_is_listed():
    source = "kernel void k(read_only image1d_buffer_t in, global float4 *a) { *a = read_imagef(in, 0); }"
    context, flags = queue_on(opencl_device()).context, cl.mem_flags.READ_WRITE
    form = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.FLOAT)
    image = cl.create_image(context, flags, form, (16,), buffer=cl.Buffer(context, flags, 256))
    figures = measured(source, [image, floats(4)], 1, 1)
    assert [one.text for one in figures.uncounted] == ["read_imagef(in, 0)"]


def test_images_count_the_bytes_of_their_format(each_platform):
    source = """
    __constant sampler_t nearest = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
    float4 fetch(read_only image2d_t image, int2 at) { return read_imagef(image, nearest, at); }
    __kernel void k(read_only image2d_t bytes, read_only image2d_t wide, write_only image2d_t out) {
        int2 at = (int2)(get_global_id(0), get_global_id(1));
        write_imagef(out, at, fetch(bytes, at) + fetch(wide, at));
    }"""
    order, kind = cl.channel_order, cl.channel_type
    images = [
        cl.create_image(
            queue_on(opencl_device()).context, cl.mem_flags.READ_WRITE, cl.ImageFormat(*form), (16, 16)
        )
        for form in ((order.RGBA, kind.UNORM_INT8), (order.RGBA, kind.FLOAT), (order.R, kind.FLOAT))
    ]
    totals = measured(source, images, (16, 16), (8, 8)).totals
    assert (totals.bytes_read, totals.bytes_written) == (N * (4 + 16), N * 4)
    assert totals.bytes_read_by_space["image"] == totals.bytes_read
    assert totals.distinct_bytes is None


def test_arithmetic_is_counted_by_precision_and_line(each_platform):
    source = """#pragma OPENCL EXTENSION cl_khr_fp64 : enable
    __kernel void k(__global float *out) {
        int i = get_global_id(0) * 2 + 1;
        float x = -out[i / 2] * (2.0f * 3.0f);
        float4 v = mad((float4)x, (float4)x, (float4)x) + 1.0f;
        double d = x * 0.5;
        for (int j = 0; j < 10; j++) x += sqrt(x * x);
        out[i / 2] = i & 2 ? dot(v, v) : (float)(d / x);
    }"""
    figures = measured(source, [floats(N)], N, 64)
    assert {(one.line, one.precision): one.flops / N for one in figures.arithmetic} == {
        (4, "single"): 1,
        (5, "single"): 12,
        (6, "double"): 1,
        (7, "single"): 30,
        (8, "single"): 3.5,
        (8, "double"): 0.5,
    }
    assert figures.totals.flops_by_precision == {"half": 0, "single": 46.5 * N, "double": 1.5 * N}


def test_a_component_that_a_variable_chooses_is_counted_alone(each_platform):
    source = """
    typedef struct { int tag; volatile int2 pair; } Tagged;
    __kernel void k(__global float4 *v, __global Tagged *tagged, __global float *out) {
        __local float4 own[64];
        int i = get_global_id(0), l = get_local_id(0), first = i / 256;
        own[l] = i;
        v[i][tagged[i].pair[first] & 3] += own[l][first];
        out[i] = v[i + 256].wz[first];
    }"""
    figures = measured(source, [floats(8 * N), 4 * ints(4 * N), floats(N)], N, 64, compare=True)
    store = line(figures, "v[i][tagged[i].pair[first] & 3]", "store")
    assert (store.bytes, store.efficiency, store.pattern_bytes) == (4 * N, 0.25, 16)
    assert line(figures, "tagged[i].pair[first]").bytes == 4 * N
    assert line(figures, "own[l][first]").bank_conflict_ways == 4
    assert figures.totals.distinct_bytes_written == 2 * 4 * N
    assert [one.text for one in figures.uncounted] == ["v[i + 256].wz[first]"]
