"""Launches each kernel of kernels.cl once, on seeded data."""

from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl

N = 1 << 20
ROWS = 1 << 15


def launches() -> dict[str, tuple[Any, ...]]:
    """Each kernel's global size, local size and arguments."""
    rng = np.random.default_rng(1)
    data, small = rng.random(8 * N + 8, np.float32), rng.random(N, np.float32)
    doubles, pixels = rng.random(N + 1), rng.integers(0, 256, 3 * N, np.uint8)
    order = rng.permutation(N).astype(np.int32)
    starts = np.cumsum([0, *rng.integers(1, 60, ROWS)]).astype(np.int32)
    columns = rng.integers(0, ROWS, N, np.int32)
    line, square = ((N,), (256,)), ((1024, 1024), (32, 8))
    return {
        "saxpy": (*line, small, small),
        "daxpy_offset": (*line, doubles, doubles),
        "scale_float4": (*line, data, data),
        "scale_float8": (*line, data, data),
        "scale_vload4": (*line, data, data),
        "rgb_to_grey": (*line, pixels, pixels),
        "struct_fields": (*line, small, data),
        "vector_components": (*line, small, data),
        "transpose": (*square, small, small, 1024),
        "stencil_2d": (*square, small, small, 1024),
        "stencil_3d": ((96, 96, 96), (16, 4, 4), small, small, 96),
        "convolve_5x5": (*square, small, small, small[:25], 1024),
        "reduce_strided": ((1 << 16,), (256,), small, data, 4 * N),
        "reduce_chunked": ((1 << 16,), (256,), small, data, 64),
        "gemv_rows": ((2048,), (64,), small, data, small, 2048),
        "gemm_naive": ((256, 256), (16, 16), small, small, small, 256),
        "gemm_tiled": ((512, 512), (16, 16), small, small, small, 512),
        "gemm_blocked": ((256, 256), (16, 16), small, small, small, 1024),
        "gather": (*line, small, small, order),
        "scatter": (*line, small, small, order),
        "spmv_csr": ((ROWS,), (128,), small, small, columns, starts, small),
        "spmv_csr_wave": (*line, small, small, columns, starts, small),
        "spmv_ell": ((ROWS,), (128,), small, small, columns, small, 32),
        "histogram": (*line, np.zeros(4096, np.int32), order),
        "bitonic_step": (*line, data, 4),
        "n_body": ((4096,), (128,), small, small, 4096),
        "repeated_load": (*line, small, small),
        "sum_in_memory": ((1 << 16,), (256,), small, data, 64),
        "filter_by_table": (*line, small, data, 8),
    }


def on_device(context: cl.Context, argument: Any) -> Any:
    if isinstance(argument, int):
        return np.int32(argument)
    return cl.Buffer(context, cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR, hostbuf=argument)


def main() -> None:
    context = cl.create_some_context(interactive=False)
    queue = cl.CommandQueue(context)
    program = cl.Program(context, Path(__file__).with_name("kernels.cl").read_text()).build()
    for name, (global_size, local_size, *arguments) in launches().items():
        values = [on_device(context, argument) for argument in arguments]
        cl.Kernel(program, name)(queue, global_size, local_size, *values).wait()


if __name__ == "__main__":
    main()
