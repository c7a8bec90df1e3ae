"""One file for each experiment. Its `changes` proposes what is legal for a kernel, and may be nothing."""

from collections.abc import Callable, Iterable

from pyanalysis.transform.change import Change
from pyanalysis.transform.experiments import (
    constant_argument,
    fast_math,
    float_literals,
    local_size,
    native_functions,
    pad_local_array,
    pow_as_product,
    private_sum,
    register_cap,
    required_size,
    restrict,
    round_up_range,
    swap_axes,
    tile_size,
    unroll,
)
from pyanalysis.transform.kernel import KernelSource

EXPERIMENTS: tuple[Callable[[KernelSource], Iterable[Change]], ...] = (
    restrict.changes,
    private_sum.changes,
    pad_local_array.changes,
    swap_axes.changes,
    pow_as_product.changes,
    float_literals.changes,
    native_functions.changes,
    unroll.changes,
    local_size.changes,
    round_up_range.changes,
    tile_size.changes,
    required_size.changes,
    constant_argument.changes,
    register_cap.changes,
    fast_math.changes,
)
