"""Pairs of kernels, and the application that launches them: `python kernels.py NAME...`.

In a source, `«faulty¦fixed»` marks what differs. A fault on one kind of device may be a virtue on another.
"""

import re
import sys
from dataclasses import dataclass

import numpy as np
import pyopencl as cl

SIDES = ("faulty", "fixed")
_LAUNCHES = 11
_CPU_ELEMENTS, _GPU_ELEMENTS = 1 << 20, 1 << 24
_HEADER = """kernel void NAME(global float *RESTRICT out, global const float *RESTRICT in,
                 global const uint *RESTRICT numbers, int n) {
    int i = get_global_id(0), j = get_global_id(1), l = get_local_id(0), size = get_global_size(0);
"""


@dataclass(frozen=True)
class Pair:
    causes: tuple[str, ...]
    """The ids that name the fault."""
    body: str
    items: tuple[int, ...] = (1 << 16,)
    local: tuple[int, ...] | None = (256,)
    n: int | None = 64
    """None for the number of work-items."""
    restrict: str = "restrict"
    fixed_local: tuple[int, ...] | None = None
    fixed_items_ratio: float = 1
    gpu_scale: int = 16
    """A GPU gets so many times the work-items, in each axis of a 2-D range its root."""


_GROUP_SUM = """local uint part[256];
    part[l] = mine;
    for (int reach = 128; reach; reach /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (l < reach) part[l] += part[l + reach];
    }"""
_FLOAT_ADD = """uint seen, old = *total;
        do {
            seen = old;
            old = atomic_cmpxchg(total, seen, as_uint(as_float(seen) + value));
        } while (old != seen);"""
_ALIASING, _ATOMICS, _COSTLY = ("possible-aliasing",), ("atomic-contention",), ("costly-operation",)
_GROUPS = ("work-group-size", "partial-wave", "too-few-work-groups")
_STRIDE = ("uncoalesced-access", "cache-stride")

PAIRS = {
    "filter": Pair(
        _ALIASING,
        """out[i] = 0;
    for (int k = 0; k < 128; k++)
        out[i] += in[k] * in[i + 32 * k];""",
        (1 << 15,),
        restrict="«¦restrict»",
    ),
    "moments": Pair(
        _ALIASING,
        """for (int k = 0; k < n; k++) {
        out[i] += in[k * 32 + i];
        out[size + i] += in[k * 32 + i] * in[k * 32 + i];
    }""",
        (1 << 14,),
        n=128,
        restrict="«¦restrict»",
        gpu_scale=64,
    ),
    "histogram": Pair(
        _ATOMICS,
        """«¦local uint bins[16];
    if (l < 16) bins[l] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);»
    atomic_inc(«(global uint *)out¦bins» + numbers[i] % 16);
    «¦barrier(CLK_LOCAL_MEM_FENCE);
    if (l < 16) atomic_add((global uint *)out + l, bins[l]);»""",
        (1 << 19,),
    ),
    "total": Pair(
        _ATOMICS,
        """uint mine = 0;
    for (int k = 0; k < 16; k++)
        «atomic_add((global uint *)out, numbers[16 * i + k])¦mine += numbers[16 * i + k]»;
    «¦"""
        + _GROUP_SUM
        + """
    if (l == 0) atomic_add((global uint *)out, part[0]);»""",
        (1 << 15,),
    ),
    "float_total": Pair(
        _ATOMICS,
        """volatile global uint *total = (global uint *)out;
    «for (int k = 0; k < 16; k++) {
        float value = numbers[16 * i + k] & 1;¦uint mine = 0;
    for (int k = 0; k < 16; k++) mine += numbers[16 * i + k] & 1;
    """
        + _GROUP_SUM
        + """
    if (l == 0) {
        float value = part[0];»
        """
        + _FLOAT_ADD
        + "\n    }",
        (1 << 11,),
        gpu_scale=1,
    ),
    "decay": Pair(
        ("double-precision",),
        """float x = in[i] + 1, sum = 0;
    for (int k = 0; k < 16; k++, x += 0.125f)
        sum += exp(-0.7«¦f» / x) * 0.01«¦f»;
    out[i] = sum;""",
        (1 << 14,),
        gpu_scale=256,
    ),
    "polynomial": Pair(
        ("double-precision",),
        """float x = in[i], y = x;
    #pragma unroll
    for (int k = 0; k < 64; k++)
        y = y * x * 0.9«¦f» + 0.1«¦f»;
    out[i] = y;""",
        gpu_scale=64,
    ),
    "fourth_power": Pair(
        _COSTLY,
        """float x = in[i], sum = 0;
    for (int k = 0; k < 16; k++, x += 0.01f)
        sum += «pow(x, 4.0f)¦x * x * x * x»;
    out[i] = sum;""",
        (1 << 13,),
        gpu_scale=256,
    ),
    "remainder": Pair(
        (*_COSTLY, "constant-argument"),
        """uint x = numbers[i];
    for (int k = 0; k < 64; k++)
        x = (x * 5 + k) % «n¦4096»;
    out[i] = x;""",
        (1 << 14,),
        n=4096,
        gpu_scale=256,
    ),
    "halves": Pair(
        _COSTLY,
        """for (int k = 0; k < 4; k++)
        «vstore_half_rte(in[4 * i + k], 4 * i + k, (global half *)out)¦out[4 * i + k] = in[4 * i + k]»;""",
    ),
    "table": Pair(
        ("private-memory",),
        """uint seed = numbers[i], x = seed;
    «uint table[256];
    for (int k = 0; k < 256; k++) table[k] = seed * k + 7;¦»
    for (int k = 0; k < 64; k++)
        x += «table[x >> 24]¦seed * (x >> 24) + 7»;
    out[i] = x;""",
        (1 << 14,),
        gpu_scale=64,
    ),
    "leader": Pair(
        ("serial-section",),
        """uint mine = numbers[i];
    «local uint part[256];
    part[l] = mine;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (l == 0)
        for (int k = 1; k < n; k++)
            part[0] += part[k];¦"""
        + _GROUP_SUM
        + """»
    barrier(CLK_LOCAL_MEM_FENCE);
    out[i] = mine ^ part[0];""",
        (1 << 18,),
        n=256,
    ),
    "prime_range": Pair(
        _GROUPS, "if (i < n) out[i] = 3 * in[i];", (1048573,), None, None, fixed_local=(256,), gpu_scale=1
    ),
    "groups_of_one": Pair(_GROUPS, "out[i] = in[i] + 1;", (1 << 19,), (1,), fixed_local=(256,)),
    "one_group": Pair(
        _GROUPS,
        """int each = (1 << 18) / size;
    for (int k = i * each; k < (i + 1) * each; k++)
        out[k] = sin(in[k]);""",
        (256,),
        fixed_items_ratio=1024,
        gpu_scale=1,
    ),
    "series": Pair(
        ("not-vectorised",),
        """«float¦float8» x = «in[i]¦vload8(i, in)», sum = 0;
    for (int k = 0; k < n; k++)
        sum = sum * x + 0.5f;
    «out[i] = sum¦vstore8(sum, i, out)»;""",
        (1 << 14,),
        n=256,
        fixed_items_ratio=1 / 8,
        gpu_scale=256,
    ),
    "interleaved": Pair(
        _STRIDE,
        """for (int k = «i¦i * n»; k < «size¦(i + 1)» * n; k += «get_global_size(0)¦1»)
        out[k] = 2 * in[k];""",
        (1 << 13,),
        n=128,
    ),
    "chunked": Pair(
        _STRIDE,
        """for (int k = «i * n¦i»; k < «(i + 1)¦size» * n; k += «1¦get_global_size(0)»)
        out[k] = 2 * in[k];""",
        (1 << 13,),
        n=128,
    ),
    "columns": Pair(
        _STRIDE,
        "out[«i * size + j¦j * size + i»] = 2 * in[«i * size + j¦j * size + i»];",
        (1024, 1024),
        (64, 1),
    ),
    "column_sums": Pair(
        _STRIDE,
        """float sum = 0;
    for (int k = 0; k < n; k++)
        sum += in[«k * size + i¦i * n + k»];
    out[i] = sum;""",
        (1 << 11,),
        (64,),
        n=512,
    ),
    "fields": Pair(_STRIDE, "out[«16 * ¦»i] = in[«16 * ¦»i] + 1;"),
    "tile": Pair(
        ("bank-conflict", "cache-stride"),
        """local float tile[32][«32¦33»];
    int m = get_local_id(1);
    tile[m][l] = in[j * size + i];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[(i - l + m) * size + j - m + l] = tile[l][m];""",
        (1024, 1024),
        (32, 32),
    ),
    "four_ways": Pair(
        ("divergent-branch",),
        """float x = in[i];
    int way = «i¦i / 256» % 4;
    if (way == 0)
        for (int k = 0; k < n; k++) x = x * x * 0.5f + 0.25f;
    else if (way == 1)
        for (int k = 0; k < n; k++) x = (x + 0.5f) * (0.5f - x);
    else if (way == 2)
        for (int k = 0; k < n; k++) x = fabs(x - 0.75f) * x;
    else
        for (int k = 0; k < n; k++) x = fmin(x * 1.5f, 1 - x);
    out[i] = x;""",
        (1 << 13,),
        n=256,
        gpu_scale=256,
    ),
}


def source(name: str, side: str) -> str:
    pair = PAIRS[name]
    text = _HEADER.replace("NAME", f"{name}_{side}").replace("RESTRICT", pair.restrict)
    text += f"    {pair.body}\n}}\n"
    return re.sub("«(.*?)¦(.*?)»", rf"\{SIDES.index(side) + 1}", text, flags=re.DOTALL)


def _sizes(pair: Pair, side: str, is_cpu: bool) -> tuple[tuple[int, ...], tuple[int, ...] | None, int]:
    """The range, the local size and `n`."""
    items = [one if is_cpu else one * round(pair.gpu_scale ** (1 / len(pair.items))) for one in pair.items]
    n, local = pair.n or items[0], pair.local
    if side == "fixed":
        local = pair.fixed_local or local
        across = local[0] if local else 1
        items[0] = -(-round(items[0] * pair.fixed_items_ratio) // across) * across
    return tuple(items), local, n


def main(names: list[str]) -> None:
    context = cl.create_some_context(interactive=False)
    queue = cl.CommandQueue(context)
    is_cpu = bool(queue.device.type & cl.device_type.CPU)
    random, elements = np.random.default_rng(1), _CPU_ELEMENTS if is_cpu else _GPU_ELEMENTS
    arrays = random.random(elements, np.float32), random.integers(1 << 32, size=elements, dtype=np.uint32)
    inputs = [cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=one) for one in arrays]
    out = cl.Buffer(context, cl.mem_flags.READ_WRITE, 4 * elements)
    for name in names:
        kernels = [cl.Program(context, source(name, side)).build().all_kernels()[0] for side in SIDES]
        # By turns, so that a busy machine slows both alike.
        for _ in range(_LAUNCHES):
            for side, kernel in zip(SIDES, kernels, strict=True):
                items, local, n = _sizes(PAIRS[name], side, is_cpu)
                cl.enqueue_fill_buffer(queue, out, np.float32(0), 0, out.size)
                kernel(queue, items, local, out, *inputs, np.int32(n))
    queue.finish()


if __name__ == "__main__":
    main(sys.argv[1:])
