"""Preprocessing as the device does, and finding the user's own files, lines and words again."""

import os

import pytest

from pyanalysis.instrument.rewriter import builtins
from tests.instrument.launches import Launch, floats, line, measured

N = 64

HEADER = """#ifndef HELPERS
#define HELPERS
#define AT(p, i) (p)[(i) * STEP]
#if defined(cl_khr_fp64) && __OPENCL_VERSION__ >= 120 && defined(FLT_MAX) && true
inline float gather(__global const float *p, int i) {
\treturn /* é */ AT(p, i) + min(p[i], FLT_MAX);
}
#endif
#endif
"""

MAIN = """#include "helpers é.h"
#ifndef min
#define min(a, b) ((a) < (b) ? (a) : (b))
#endif
#define TWICE(x) ((x) + \\
                  (x))
__kernel void k(__global float *out, __global const float *a) {
\tint i = get_global_id(0); // \xff
#if __has_builtin(__builtin_no_such_thing) || defined(__linux__) && defined(no_such_extension)
\tout[0] = 1;
#endif
\tout[i]   =   gather(a, i) + TWICE(a[i + 1]) +
\t\ta[i + 2] + TWICE(1 +
\t\t\ta[i + 8]);
}
"""


@pytest.mark.parametrize(
    ("start", "newline"), [(b"", b"\n"), (b"\xef\xbb\xbf", b"\r\n")], ids=["plain", "windows"]
)
def test_lines_and_columns_are_the_users_own(tmp_path, start, newline):
    folder = tmp_path / "my kérnels"
    (folder / "include d").mkdir(parents=True)
    (folder / "include d" / "helpers é.h").write_bytes(start + HEADER.encode().replace(b"\n", newline))
    source = start + MAIN.encode().replace("\xff".encode(), b"\xff").replace(b"\n", newline)
    launch = Launch(
        source, [floats(N), floats(4 * N)], N, N, '-I "include d" -I gone -D STEP=2 -Werror', folder=folder
    )
    figures = launch.measure().figures()
    header = "include d/helpers é.h"
    assert [(one.file, one.line, one.column, one.text, one.efficiency) for one in figures.lines] == [
        (header, 6, 17, "AT(p, i)", 0.5),
        (header, 6, 32, "p[i]", 1),
        ("k.cl", 12, 2, "out[i]", 1),
        ("k.cl", 12, 36, "a[i + 1]", 0.8),
        ("k.cl", 12, 36, "a[i + 1]", 0.8),
        ("k.cl", 13, 3, "a[i + 2]", 0.8),
        ("k.cl", 14, 4, "a[i + 8]", 1),
        ("k.cl", 14, 4, "a[i + 8]", 1),
    ]
    files = launch.figures().sources
    assert (files[header][0], files["k.cl"][12]) == ("#ifndef HELPERS", "\t\ta[i + 2] + TWICE(1 +")


def test_line_directives_name_the_files_that_a_program_joined():
    source = """#line 1 "common.cl"
float half_of(__global float *p) { return *p / 2; }
#line 40 "main.cl"
__kernel void k(__global float *a) {
    a[get_global_id(0)] = half_of(a + get_global_id(0)); }"""
    launch = Launch(source, [floats(N)], N, N).measure()
    assert [(one.file, one.line, one.column) for one in launch.figures().lines] == [
        ("common.cl", 1, 43),
        ("main.cl", 41, 5),
    ]
    assert launch.figures().sources["main.cl"][39] == "__kernel void k(__global float *a) {"


def test_quotes_in_a_definition_mean_what_they_mean_to_the_driver(each_platform):
    source = "__kernel void k(__global int *a) { a[get_global_id(0)] = sizeof(VALUE); }"
    measured(source, [floats(N)], N, N, ['-DVALUE="1.0f"'], compare=True)


@pytest.mark.parametrize(
    ("options", "precision"),
    [
        ("-cl-std=CL1.0 -cl-single-precision-constant", "single"),
        ("-cl-std=CL1.1 -Werror -cl-opt-disable", "double"),
        ("-cl-std=CL1.2 -w -cl-fast-relaxed-math -cl-mad-enable", "double"),
        ("-cl-std=CL2.0 -cl-kernel-arg-info", "double"),
    ],
)
def test_every_standard_and_option_is_instrumented(options, precision):
    source = """#pragma OPENCL EXTENSION cl_khr_fp64 : enable
        float get(__global float *p, int *at) { return p[*at]; }
        __kernel void k(__global float *a) { int i = get_global_id(0); a[i] = get(a, &i) * 0.1; }"""
    totals = measured(source, [floats(N)], N, N, options).totals
    assert (totals.bytes_read, totals.flops_by_precision[precision]) == (4 * N, N)


def test_a_program_linked_from_parts_is_followed_across_them(each_platform):
    units = {
        "main.cl": """float fetch(__global float *p, int i);
            static int step(void) { return 1; }
            __kernel void k(__global float *out, __global float *a) {
                out[get_global_id(0) * step()] = fetch(a, get_global_id(0));
            }""",
        "library.cl": """static int step(void) { return 2; }
            float fetch(__global float *p, int i) { return p[i * step()]; }""",
    }
    found = line(measured(units, [floats(N), floats(2 * N)], N, N, compare=True), "p[i * step()]")
    assert (found.file, found.argument, found.efficiency) == ("library.cl", "a", 0.5)


def test_overloads_long_sums_and_newer_standards_are_rewritten(each_platform):
    terms = " + ".join(["1"] * 1500)
    source = f"""
    __constant float ONE = 1;
    float __attribute__((overloadable)) get(__global float *p) {{ return *p; }}
    float __attribute__((overloadable)) get(__global int *p) {{ return p[1]; }}
    void set(float *own, float value) {{ *own = value; }}
    __kernel __attribute__((reqd_work_group_size(64, 1, 1))) void k(__global float *a) {{
        float s;
        set(&s, get(a + get_global_id(0)) + {terms});
        a[get_global_id(0)] = s * ONE;
    }}"""
    figures = measured(source, [floats(N)], N, N, "-cl-std=CL3.0", compare=True)
    assert (figures.totals.bytes_read, figures.totals.flops) == (4 * N, 1501 * N)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ('#include "gone.h"', "the preprocessor refused it: gone.h: No such file"),
        ("a[0] = vendor_magic(1);", "libclang cannot parse it: use of undeclared identifier 'vendor_magic'"),
        ("while (({ if (a[0]) break; 1; })) a[0] = 1;", "a loop's header holds `break` or `continue`"),
        ("while (a[1]) for (; a[2]; ({ if (a[0]) continue; })) a[2] = 0;", "a loop's header holds"),
        ("int __clprof_path = 1;", "the driver would not build the rewritten kernel: redefinition"),
    ],
)
def test_a_kernel_that_cannot_be_rewritten_gives_the_cause_and_the_line(body, cause):
    source = f"\n__kernel void k(__global float *a) {{\n\n{body}\n}}"
    figures = Launch(source, [floats(N)], N, N).measure().figures()
    assert figures.failure.reason.startswith(cause)
    assert (figures.failure.file, figures.failure.line, figures.totals) == ("k.cl", 4, None)


def test_a_bug_in_the_rewriter_is_raised_and_not_blamed_on_the_kernel(monkeypatch):
    monkeypatch.setattr(builtins, "flops", lambda name, _: {}[name])
    with pytest.raises(KeyError, match="sqrt"):
        Launch("__kernel void k(__global float *a) { a[0] = sqrt(a[0]); }", [floats(N)], N, N).measure()


def test_a_kernel_that_is_nested_too_deeply_is_refused_at_its_line():
    source = f"__kernel void k(__global float *a) {{\n a[0] = a[1]{' + 1' * 10_000}; }}"
    failure = Launch(source, [floats(N)], N, N).measure().figures().failure
    assert (failure.reason, failure.line) == ("k is nested more than 10,000 levels deep", 2)


def test_names_may_have_letters_from_outside_ascii():
    source = """__kernel void k(__global float *größe) {
        __local float Δ[64];
        Δ[get_local_id(0)] = größe[get_global_id(0)];
    }"""
    assert measured(source, [floats(N)], N, 64).totals.bytes_read == 4 * N


def test_a_vector_index_out_of_range_counts_nothing():
    source = "__kernel void k(__global float4 *v) { float x = v[0][-9] + v[0][-1] + v[0][9]; }"
    assert measured(source, [floats(N)], N, N).totals.bytes_read == 0


def test_what_the_kernel_does_not_reach_need_not_parse():
    source = """__kernel void other(__global float *a) { a[0] = vendor_magic(1); }
                __kernel void k(__global float *a) { a[get_global_id(0)] = 1; }"""
    assert measured(source, [floats(N)], N, N).totals.bytes_written == 4 * N


def test_without_a_c_compiler_the_cause_says_what_to_install(monkeypatch):
    launch = Launch("__kernel void k() {}", [], N, N)
    monkeypatch.setenv("PATH", os.devnull)
    assert "install a C compiler" in launch.measure().figures().failure.reason
