"""The generated code under compilers other than Debian's PoCL, and what only they accept."""

import numpy as np
import pytest

from tests.instrument.launches import floats, in_another_process, line, measured
from tests.support import drivers

N = 256


def follows_generic_pointers(device=None, standard="CL3.0"):
    source = """
    float get(const float *p) { return *p + vload2(0, p).y; }
    __kernel void k(__global float *out, __global const float *a, __global atomic_int *count) {
        __local float tile[65];
        int i = get_global_id(0), l = get_local_id(0);
        float own[2] = {1, 2};
        tile[l] = tile[64] = 3;
        work_group_barrier(CLK_LOCAL_MEM_FENCE);
        out[i] = get(own) + get(i < 64 ? (const float *)(tile + l) : (const float *)(a + 2 * i));
        atomic_fetch_add_explicit(count, 1, memory_order_relaxed, memory_scope_device);
    }"""
    arguments = [floats(N), floats(2 * N), np.zeros(1, np.int32)]
    figures = measured(source, arguments, N, 64, f"-cl-std={standard}", compare=True, device=device)
    found = [(one.space, one.argument, one.executions) for one in figures.lines if one.text == "*p"]
    assert found == [("global", "a", 192), ("local", "tile", 64)]
    assert figures.totals.bytes_read == 192 * 12 + 4 * N
    assert figures.totals.distinct_bytes_read == 192 * 8 + 4


def follows_a_loop(device):
    source = """__kernel void k(__global float *out, __global const float *a) {
        int i = get_global_id(0);
        for (int j = 0; j < i % 4; j++) out[i] = a[2 * i];
    }"""
    found = line(measured(source, [floats(N), floats(2 * N)], N, 32, compare=True, device=device), "a[2 * i]")
    assert (found.executions, found.efficiency) == (N * 6 // 4, 0.25)


def test_generic_pointers_are_counted_in_the_space_that_they_point_to():
    in_another_process(follows_generic_pointers, drivers.only("current-pocl", drivers.current_pocl()))


def test_mesas_compiler_builds_the_rewritten_kernel():
    in_another_process(follows_a_loop, drivers.rusticl())


@pytest.mark.gpu
def test_nvidias_generic_pointers_are_followed():
    follows_generic_pointers(standard="CL2.0")


@pytest.mark.gpu
def test_a_kernel_that_needs_all_its_registers_still_launches_in_the_largest_groups():
    names = [f"v{n}" for n in range(48)]
    steps = " ".join(f"{name} = {name} * {names[n - 1]} + a[times];" for n, name in enumerate(names))
    source = f"""__kernel void k(__global float *a, int times) {{
        int i = get_global_id(0);
        float {", ".join(f"{name} = a[i + {n}]" for n, name in enumerate(names))};
        while (times--) {{ {steps} }}
        a[i + 2048] = {" + ".join(names)};
    }}"""
    assert measured(source, [floats(4096), 2], 1024, 1024).totals.bytes_read == 1024 * 48 * 3 * 4


@pytest.mark.gpu
def test_inline_assembly_is_kept_and_listed_if_it_may_touch_memory():
    source = r"""
    __kernel void k(__global uint *out, __global const uint *a) {
        uint lane, loaded;
        asm volatile("mov.u32 %0, %%laneid;" : "=r"(lane));
        asm volatile("ld.global.u32 %0, [%1];" : "=r"(loaded) : "l"(a + lane));
        out[get_global_id(0)] = loaded + a[lane];
    }"""
    figures = measured(source, [floats(N), floats(N)], N, 64, compare=True)
    assert [(one.line, one.executions) for one in figures.uncounted] == [(5, N)]
    assert figures.totals.bytes_read == 4 * N
