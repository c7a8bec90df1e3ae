"""Guards around barriers. Set TEST_GUARDED_KERNELS to try more generated ones."""

import os

import numpy as np
import pytest

from tests.instrument import guarded
from tests.instrument.launches import Launch, floats, in_another_process, ints, line
from tests.support import drivers

SEEDS = range(int(os.environ.get("TEST_GUARDED_KERNELS", "3")))
WAIT = guarded.BARRIER


def outputs_and_figures(source, arguments, items, group, **more):
    """The first buffer after each pass, as words. PoCL may get the plain kernel wrong, so that is not run."""
    launch = Launch(source, arguments, items, group, **more).measure()
    figures = launch.figures()
    assert figures.failure is None, figures.failure
    return {tuple(np.frombuffer(output[0], np.uint32).tolist()) for output in launch.outputs}, figures


def agrees_with_its_reference(seed, device=None):
    kernel = guarded.Kernel(seed)
    arguments = [np.zeros(guarded.ITEMS, np.uint32), ints(guarded.WORDS), guarded.N]
    outputs, figures = outputs_and_figures(
        kernel.source, arguments, guarded.ITEMS, guarded.GROUP, device=device
    )
    assert outputs == {tuple(kernel.out)}, seed
    assert {(one.line, one.kind): one.executions for one in figures.lines} == kernel.accesses, seed
    tests = (one for one in figures.branches if one.kind != "select" and one.line in kernel.reached)
    found = {one.line: (one.executions, one.taken) for one in tests}
    assert found == {number: (times, kernel.taken[number]) for number, times in kernel.reached.items()}, seed


@pytest.mark.parametrize("seed", SEEDS)
def test_generated_kernels_give_the_output_and_the_counts_of_their_reference(seed, each_platform):
    agrees_with_its_reference(seed)


def generated_kernels_agree(device):
    for seed in SEEDS:
        agrees_with_its_reference(seed + 1, device)
    stores_after_a_guarded_barrier(device)


def test_generated_kernels_agree_on_the_current_pocl():
    in_another_process(generated_kernels_agree, drivers.only("current-pocl", drivers.current_pocl()))


def stores_after_a_guarded_barrier(device=None):
    source = f"""__kernel void k(__global int *out, int n) {{
        __local int tile[64];
        int t = get_local_id(0);
        if (n > 0) {{
            tile[t] = t; {WAIT}
            if (n > 1 && t < 32) out[t] = tile[63 - t];
        }}
    }}"""
    outputs, figures = outputs_and_figures(source, [ints(32), 3], 64, 64, device=device)
    assert outputs == {tuple(range(63, 31, -1))}
    assert (line(figures, "out[t]").executions, figures.totals.outside_accesses) == (32, 0)


def test_only_the_work_items_that_pass_a_test_after_a_guarded_barrier_store():
    stores_after_a_guarded_barrier()


def test_a_static_function_may_take_local_memory_and_ask_for_its_work_item():
    source = f"""
    static __attribute__((noinline)) float4 mirrored(__local float4 *tile) {{
        return tile[get_local_size(0) - 1 - get_local_id(0)];
    }}
    static __attribute__((noinline)) float4 first(__local float4 *tile) {{ return tile[0]; }}
    __kernel void k(__global float4 *out) {{
        __local float4 tile[8];
        tile[get_local_id(0)] = get_local_id(0); {WAIT}
        out[get_global_id(0)] = mirrored(tile) + first(tile);
    }}"""
    outputs, figures = outputs_and_figures(source, [floats(64)], 16, 8)
    assert outputs == {tuple(np.float32([7, 6, 5, 4, 3, 2, 1, 0] * 2).repeat(4).view(np.uint32))}
    assert figures.totals.bytes_read_by_space["local"] == 16 * 2 * 16


def test_barriers_may_lie_in_any_kind_of_statement_or_expression(each_platform):
    source = f"""
    typedef struct {{ int sum; int2 pair; }} Both;
    int swap(__local int *tile, int value) {{
        {WAIT} tile[get_local_id(0)] = value; {WAIT}
        return tile[get_local_id(0) ^ 1];
    }}
    Both both(__local int *tile, const int2 pair) {{
        if (pair.y < 0) return (Both){{0, pair}};
        return (Both){{swap(tile, pair.x) + swap(tile, pair.y), pair}};
    }}
    void wait(void) {{ {WAIT} }}
    __kernel void k(__global int *out, __global const int *a, int n) {{
        __local int tile[4];
        int t = get_local_id(0), s = 0;
        if (get_group_id(0)) goto end;
        const int own = a[t], other = swap(tile, own), size = sizeof(swap(tile, 0));
        s += both(tile, (int2)(other, 10)).sum;
        s += ({{ int kept = swap(tile, swap(tile, size)); wait(); kept; }});
        n > 5 ? wait() : (void)s++;
        if (n > 1 || swap(tile, 1)) s += 100; else if (n) wait(); else;
        __attribute__((opencl_unroll_hint(2))) for (s++; swap(tile, n); n--) s += 1000;
        switch (n) {{ default: wait(); case 7: s += 10000; break; case 8 ... 9: s = 0; }}
        event_t copy = async_work_group_copy(tile, a + 4, 4, 0);
        wait_group_events(1, &copy);
        s += tile[t] * 100000;
    end:
        out[get_global_id(0)] = s;
    }}"""
    outputs, figures = outputs_and_figures(source, [ints(8), ints(8), 3], 8, 4)
    assert outputs == {
        (*(t + 10 + 4 + 1 + 100 + 1 + 3000 + 10000 + (4 + t) * 100000 for t in range(4)), 0, 0, 0, 0)
    }
    assert (figures.totals.bytes_read, line(figures, "tile[get_local_id(0) ^ 1]").executions) == (32, 4 * 9)


def test_work_items_that_return_before_a_barrier_do_nothing_more_as_on_a_gpu(each_platform):
    source = f"""__kernel void k(__global int *out, int n) {{
        int i = get_global_id(0);
        if (i < 2 || i >= n) return;
        for (int j = 0; j < n; j++) {{ {WAIT} out[i]++; }}
    }}"""
    outputs, figures = outputs_and_figures(source, [np.zeros(8, np.int32), 5], 8, 8)
    assert (outputs, figures.totals.bytes_written) == ({(0, 0, 5, 5, 5, 0, 0, 0)}, 3 * 5 * 4)
