"""What each experiment writes, and the kernels that it must leave alone."""

import struct
from dataclasses import replace

import pytest

from pyanalysis.opencl.program import from_source
from pyanalysis.rebuild.splices import spliced_units
from pyanalysis.trace.launch_arguments import ArgumentHistory
from pyanalysis.trace.sources import RecordedUnit
from pyanalysis.transform.evidence import doubts
from pyanalysis.transform.geometry import Geometry
from pyanalysis.tuning.choice import Choice
from tests.transform.proposing import edited, of_slot, parsed, proposals, queue, with_changes

HEAD = "kernel void k(global float *y, global float *a, int n) { int i = get_global_id(0); "
SQUARE = ((64, 64), (16, 16))


def kernel(body, before=""):
    return f"{before}{HEAD}{body} }}"


def values(*given):
    return ArgumentHistory(2, values={2: {struct.pack("i", one) for one in given}})


def local_sizes(source, **given):
    return {
        one.resizing.size for one in of_slot(proposals(source, **given), "work-group-size") if one.resizing
    }


@pytest.mark.parametrize(
    ("body", "before", "restricted"),
    [
        ("y[i] += a[i];", "", "ya"),
        ("a += n; if (i) y = a; *y = a[1];", "", "a"),
        ("y[i] = a[i]; barrier(CLK_GLOBAL_MEM_FENCE); y[i] = y[i ^ 1];", "", "a"),
        ("global float *p = y + i; *p = a[i]; mem_fence(CLK_GLOBAL_MEM_FENCE);", "", "a"),
        ("put(y, a);", "void put(global float *p, global float *q) { *p = *q; barrier(0); }", "a"),
        ("atomic_inc((global int *)y); y[1] = vload2(i, a).x;", "", "a"),
        ("((volatile global float *)y)[i] = 1; a[i] = y[0];", "", ""),
        ("((global struct s *)y)->flag = a[i];", "struct s { volatile int flag; };", "a"),
        ("ulong p = (ulong)a; barrier(0); *(global float *)p = 1; y[i] = 1;", "", ""),
    ],
)
def test_restrict_goes_on_no_pointer_through_which_work_items_may_talk(body, before, restricted):
    result = edited(kernel(body, before), "restrict") or ""
    assert "".join(name for name in "ya" if f"*restrict {name}" in result) == restricted


@pytest.mark.parametrize("history", [ArgumentHistory(2, overlap=(0, 1)), ArgumentHistory(2, gap="a pause")])
def test_nothing_is_assumed_of_buffers_that_overlapped_or_are_unknown(history):
    changes = proposals(kernel("for (int j = 0; j < n; j++) y[i] += a[j];"), history=history)
    assert "possible-aliasing" not in {one.id for one in changes}


@pytest.mark.parametrize(
    ("before", "value"),
    [
        ("struct node { global float *next; };", "*((global struct node *)a)->next"),
        ("", "*((global float *global *)a)[j]"),
        ("", "**(global float *global *)a"),
        ("", "*(global float *)*(global ulong *)a"),
        ("global float *global saved;", "a[j] + *saved"),
    ],
)
def test_a_pointer_that_comes_from_memory_may_lead_into_any_buffer(before, value):
    source = kernel(f"for (int j = 0; j < n; j++) y[i] += {value};", before)
    assert "possible-aliasing" not in {one.id for one in proposals(source, options="-cl-std=CL2.0")}


def test_a_buffer_that_is_declared_as_an_array_is_no_pointer_from_memory():
    source = kernel("for (int j = 0; j < n; j++) y[i] += a[j];").replace("*a", "a[]")
    assert edited(source, "sum")


def test_no_edit_is_made_that_a_branch_for_other_builds_would_miss():
    def under_if(text):
        return f"\n#ifdef OTHER\n{text}\n#endif\n"

    loop = "for (int j = 0; j < n; j++) { y[i] += a[j]; %s }"
    assert edited(kernel(loop % under_if("y[i] *= 2;")), "sum") is None
    assert edited(kernel(loop % "" + under_if("a[i] = 0;")), "sum")
    assert "restrict y" not in edited(kernel("y[i] = a[i];" + under_if("barrier(0);")), "restrict")
    rows = "y[i + 64 * get_global_id(1)] = 1;"
    assert edited(kernel(rows + under_if("a[get_global_id(1)] = 0;")), "axes", sizes=SQUARE) is None


def test_a_private_sum_touches_its_element_only_if_the_loop_makes_a_trip():
    source = kernel("\n\tfor (uint j = 0; j < n; j++)\n\t\ty[i] += a[j];\n")
    assert edited(source, "sum") == kernel(
        "\n\tfloat y_private = (uint)0 < n ? y[i] : 0;"
        "\n\tfor (uint j = 0; j < n; j++)\n\t\ty_private += a[j];"
        "\n\tif ((uint)0 < n) y[i] = y_private;\n"
    )


def test_sums_of_vectors_and_of_named_types_still_build():
    source = """typedef short real; typedef global uchar *bytes;
    #define T float4
    kernel void k(global T *y, real global *const z, bytes w, global unsigned int *v, int n) {
        for (int j = 0; j < n; j++) { y[n] += 1; z[0] += j; w[n + 1]++; v[0] /= 2; }
    }"""
    result = edited(source, "sum")
    assert all(f"{name}_private =" in result for name in ("T y", "real z", "uchar w", "uint v"))
    from_source(queue().context, result.encode())


@pytest.mark.parametrize(
    "body",
    [
        "for (int j = 0; j < n; j++) y[j] += a[j];",
        "for (int j = 0; j < n; j++) { y[i] += a[j]; i++; }",
        "for (int j = 0; j < n; j++) y[i] += y[j];",
        "for (int j = 0; j < n; j++) if (a[j]) y[i] += 1;",
        "for (int j = 0; j < n; j++) { if (a[j]) break; y[i] += 1; }",
        "for (int j = 0; j < n; j++) { y[i] += 1; if (a[j]) return; }",
        "for (int j = 0; j < n; j++) { y[i] += 1; barrier(0); }",
        "for (int j = 0; j < n; j++) { y[i] += 1; n--; }",
        "for (int j = 0; j < n; j++) { y[i] += 1; { int i = j; y[i] += 1; } }",
        "for (int j = 0; j < n; j++) { y[i] += 1; y++; }",
        "for (int j = 0; j < n; j++) y[(int)a[0]] += 1;",
        "for (int j = i++; j < n; j++) y[0] += 1;",
        "global float *p = y; for (int j = 0; j < n; j++) y[i] += p[i];",
        "int *p = &i; for (int j = 0; j < n; j++) { y[i] += 1; ++*p; }",
        "for (int j = 0; j < n; j++) { y[i] += 1; a[j] = (&y[i])[1]; }",
        "\n#define ADD y[i] += a[j]\nfor (int j = 0; j < n; j++) ADD;",
        "\n#define TEST j < n\nfor (int j = 0; TEST; j++) y[i] += 1;",
    ],
)
def test_a_sum_stays_in_memory_where_anything_else_could_see_it(body):
    assert edited(kernel(body), "sum") is None


def test_a_sum_and_an_unrolling_of_one_loop_leave_the_pragma_next_to_it():
    source = kernel("if (n) for (int j = 0; j < 8; j++) y[i] += a[j]; else y[i] = 0;")
    changes = proposals(source)
    assert with_changes(source, [of_slot(changes, "unroll")[0], *of_slot(changes, "sum")]) == kernel(
        "if (n) { float y_private = y[i]; \n#pragma unroll 2\n"
        "for (int j = 0; j < 8; j++) y_private += a[j]; y[i] = y_private; } else y[i] = 0;"
    )


@pytest.mark.parametrize(
    "body",
    [
        "\n#pragma unroll 4\nfor (int j = 0; j < n; j++) y[j] = 1;",
        "\n#define EACH(j) for (int j = 0; j < n; j++)\nEACH(j) y[j] = 1;",
        "\n#if 0\nfor (int j = 0; j < n; j++) y[j] = 1;\n#endif\n /* for (;;) */",
    ],
)
def test_a_loop_with_a_hint_or_that_is_not_written_out_is_not_unrolled(body):
    assert edited(kernel(body), "unroll") is None


def test_the_loops_that_the_profile_saw_time_in_are_unrolled():
    source = kernel("".join(f"\nfor (int j{k} = 0; j{k} < n; j{k}++)\n  y[j{k}] += {k};" for k in range(5)))
    changes = of_slot(proposals(source, hot_lines=(("  y[j4] += 4;", 0.9),)), "unroll")
    assert changes[0].description == "Unroll `for (int j4 = 0; j4 < n; j4++)` 2 times"


def test_what_another_kernel_runs_is_never_edited():
    shared = "float f(float x) { for (int j = 0; j < x; j++) x = pow(x, 2.0f) + sin(x); return x; }\n"
    other = "kernel void other(global float *y) { *y = f(*y); }\n"
    assert {"unroll", "pow", "native"} <= {
        one.slot.split()[0] for one in proposals(kernel("y[i] = f(a[i]);", shared))
    }
    assert {one.slot for one in proposals(kernel("y[i] = f(a[i]);", shared + other)) if one.splices} == {
        "restrict"
    }
    called = kernel("y[i] = a[n];") + "kernel void other(global float *y) { k(y, y, 1); }"
    assert not any(one.splices for one in proposals(called, history=values(4)))


def test_a_kernel_that_a_macro_names_is_never_edited():
    source = kernel("for (int j = 0; j < n; j++) y[i] += a[j];").replace("void k", "void NAME")
    assert not any(one.splices for one in proposals(source, options="-DNAME=k"))


def test_only_an_argument_that_never_changed_becomes_a_constant():
    assert edited(kernel("y[i] = n;"), "constant", history=values(-4)) == (
        "kernel void k(global float *y, global float *a, int n_unused) "
        "{ const int n = -4; int i = get_global_id(0); y[i] = n; }"
    )
    assert edited(kernel("y[i] = n;"), "constant", history=values(4, 5)) is None
    assert edited(kernel("y[i] = n++;"), "constant", history=values(4)) is None


def test_swapping_axes_changes_every_call_or_none():
    source = kernel("y[i + get_global_size(0) * get_global_id(1)] = 1;")
    swapped = "int i = get_global_id(1); y[i + get_global_size(1) * get_global_id(0)] = 1;"
    assert swapped in edited(source, "axes", sizes=SQUARE)
    for body in (
        "\n#define ROW get_global_id(1)\ny[ROW] = 1;",
        "y[get_global_id(n)] = 1;",
        "y[get_local_id(1)] = 1;",
    ):
        assert edited(kernel(body), "axes", sizes=SQUARE) is None
    assert edited(source, "axes", sizes=SQUARE, history=ArgumentHistory(1, has_offsets=True)) is None


def test_the_host_must_swap_too_unless_every_range_is_square():
    source, oblong = kernel("y[i + 64 * get_global_id(1)] = 1;"), ((64, 8), (16, 8))
    assert not of_slot(proposals(source, sizes=SQUARE), "axes")[0].is_on_host
    [change] = of_slot(proposals(source, sizes=SQUARE, others=[oblong]), "axes")
    assert change.resizing.applied(Geometry(*oblong)) == Geometry((8, 64), (8, 16))


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("y[i] = 1;", {1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024}),
        ("y[get_group_id(0) * 64 + get_local_id(0)] = 1;", set()),
        ("local float t[64]; t[get_local_id(0)] = get_local_size(0); y[i] = t[0];", {1, 2, 4, 8, 16, 32, 64}),
        ("y[i] = elsewhere();", set()),
    ],
)
def test_local_sizes_are_those_that_the_kernel_could_be_written_for(body, expected):
    assert {size for (size,) in local_sizes(kernel(body, "float elsewhere(void);"))} == expected


def test_a_required_size_changes_with_the_launch_and_must_divide_every_range():
    source = "__attribute__((reqd_work_group_size(2 * 32, 1, 1))) " + kernel("y[i] = 1;")
    given = {"required_size": (64, 1, 1), "others": [((128,), (64,))]}
    assert max(local_sizes(source, **given)) == (128,)
    assert edited(source, "work-group-size", **given).startswith(
        "__attribute__((reqd_work_group_size(1, 1, 1)))"
    )


def test_a_macro_that_sizes_the_tile_is_set_with_the_local_size_unless_others_use_it():
    source = kernel("local float t[SIDE]; t[get_local_id(0)] = 1; barrier(0); y[i] = t[0];")
    defined, other = (
        "#define SIDE (64)\n#define TWICE 2 * SIDE\n",
        "kernel void o(global int *y) { *y = TWICE; }\n",
    )

    def doubling(changes):
        return [one for one in changes if one.resizing and one.resizing.size == (128,)]

    assert with_changes(defined + source, doubling(proposals(defined + source))).startswith(
        "#define SIDE 128\n"
    )
    assert [one.options for one in doubling(proposals(source, options="-D SIDE=64"))] == ["-DSIDE=128"]
    assert doubling(proposals(defined + other + source)) == []
    chosen = "#if SIDE > 64\n#define STEP 2\n#else\n#define STEP 1\n#endif\n" + other.replace("TWICE", "STEP")
    assert doubling(proposals(defined + chosen + source)) == []
    assert doubling(proposals(defined + source, history=ArgumentHistory(1, gap="a pause"))) == []


@pytest.mark.parametrize(("old", "new"), [("int n", "local float *u"), ("t[SIDE]", "t[SIDE], u[64]")])
def test_a_tile_does_not_outgrow_local_memory_of_another_size(old, new):
    source = kernel("local float t[SIDE]; y[i] = t[get_local_id(0)] + u[get_local_id(0)];").replace(old, new)
    assert local_sizes(source, options="-DSIDE=64") == {(16,), (32,)}


@pytest.mark.parametrize(
    ("recorded", "varied", "doubt"),
    [
        ({}, {0, 1}, None),
        ({}, {0}, "its checkpoint writes one value at most to `a`"),
        ({"unchecked_arguments": {2}}, {0, 1}, "`n` had values that no checkpoint has"),
        ({"has_unchecked_shapes": True}, {0, 1}, "some of its shapes have no checkpoint"),
    ],
)
def test_checkpoints_are_doubted_if_they_could_hide_a_fault(recorded, varied, doubt):
    source = parsed(kernel("y[i] = n; a[get_group_id(0)] = get_local_size(0);"))
    source.recorded = replace(source.recorded, **recorded)
    assert next(doubts(source, varied), None) == doubt


@pytest.mark.parametrize(
    ("body", "limit", "is_rounded"),
    [
        ("if (i < n) y[i] = 1;", 1021, True),
        ("if (i >= n) { return; } y[i] = 1;", 1000, True),
        ("if (i < n) y[i] = 1;", 1022, False),
        ("if (i <= n) y[i] = 1;", 1021, False),
        ("y[i] = 1;", 1021, False),
        ("float x = a[i]; if (i < n) y[i] = x;", 1021, False),
        ("if (i < n) y[i] = 1; a[i] = 1;", 1021, False),
        ("if (i < n) y[i] = get_global_size(0);", 1021, False),
    ],
)
def test_a_range_grows_only_if_the_kernel_ignores_the_extra_work_items(body, limit, is_rounded):
    sizes = local_sizes(kernel(body), sizes=((1021,), None), history=values(limit))
    assert ((256,) in sizes) == is_rounded


@pytest.mark.parametrize(
    ("body", "padded"),
    [
        ("local float t[8][32]; y[i] = t[i][n];", "t[8][32 + 1]"),
        ("\n#define W 1 << 5\nlocal float t[8][W]; y[i] = t[i][n];", "t[8][(W) + 1]"),
        ("local float t[8][32]; y[i] = *(&t[0][0] + i);", None),
        ("local float t[8][32]; y[i] = vload4(0, t[i]).x;", None),
        ("local float t[8][32]; y[i] = t[i][n] + sizeof t;", None),
        ("local float t[8][32]; y[i] = t[i][n];\n#if OTHER\ny[i] = (*t)[i];\n#endif\n", None),
    ],
)
def test_a_local_array_is_padded_only_if_no_pointer_shows_its_layout(body, padded):
    result = edited(kernel(body), "pad")
    assert padded in result if padded else result is None


@pytest.mark.parametrize(
    ("slot", "before", "after"),
    [
        ("pow", "pow(a[i], 3.0f) + pown(y[i] + 1, 2)", "(a[i] * a[i] * a[i]) + ((y[i] + 1) * (y[i] + 1))"),
        ("pow", "pow(a[i++], 2.0f) + pow(a[i], 2.5f) + pow(a[i], a[0])", None),
        ("literals", "a[i] * 0.5 + 1e3 * M_PI + 2.0f", "a[i] * 0.5f + 1e3f * (float)M_PI + 2.0f"),
        ("native", "exp(a[i]) + sqrt(2.0 * a[i])", "native_exp(a[i]) + sqrt(2.0 * a[i])"),
    ],
)
def test_changes_that_round_differently_say_so(slot, before, after):
    source = kernel(f"y[i] = {before};")
    assert edited(source, slot) == (after and kernel(f"y[i] = {after};"))
    assert not any(one.is_exact for one in of_slot(proposals(source), slot))


def test_register_caps_are_the_steps_around_what_the_kernel_has():
    def probes(**given):
        return [
            one.options
            for one in of_slot(proposals(kernel("y[i] = 1;"), **given), "registers")
            if one.is_probe
        ]

    assert probes() == [f"-cl-nv-maxrregcount={cap}" for cap in (40, 48, 255)]
    assert probes(others=[((4096,), (1024,))])[-1] == "-cl-nv-maxrregcount=64"


def test_more_registers_assume_groups_that_still_launch():
    caps = of_slot(proposals(kernel("y[i] = 1;")), "registers")
    assumed = {one.options.partition("=")[2]: one.assumption for one in caps}
    assert (assumed["40"], assumed["64"]) == (None, None)
    assert "at most 256 work-items" in assumed["255"]


def test_edits_land_in_an_included_file_and_later_includes_keep_their_lines():
    header = (
        b"\xef\xbb\xbf// caf\xe9\r\n"
        + kernel("\r\n  while (n--) y[n] = a[i];\r\n").encode()
        + b'\r\n#include "b.h"'
    )
    includes = {(None, 2): {b"": "a.h"}, ("a.h", 5): {b"": "b.h"}}
    unit = RecordedUnit(b'// main\r\n#include "a.h"\r\n', b"", {"a.h": header, "b.h": b"\n"}, includes)
    changes = proposals(unit)
    [new] = spliced_units(
        [unit], Choice().plus(*of_slot(changes, "restrict"), of_slot(changes, "unroll")[0]).splices
    )
    expected = header.replace(b"*y", b"*restrict y").replace(b"*a", b"*restrict a")
    assert new.files["a.h"] == expected.replace(b"while", b"#pragma unroll 2\r\n  while")
    assert new.includes == {(None, 2): {b"": "a.h"}, ("a.h", 6): {b"": "b.h"}}
