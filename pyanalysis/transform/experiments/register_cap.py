"""Give NVIDIA's assembler another limit on registers: fewer for more waves, or more for fewer stalls.

With no limit it aims at full occupancy, which a small launch cannot use. For sm_90, a sum that is unrolled
32 times then gets 32 registers and starts 13 loads at once. Under a limit of 128 it gets 80, and starts 64.
"""

import math
from collections.abc import Iterator

from pyanalysis.opencl import nvidia
from pyanalysis.transform.change import MORE_REGISTERS, Change, Stage
from pyanalysis.transform.kernel import KernelSource

_CAPS = (32, 40, 48, 56, 64, 72, 80, 96, 128, 168, 255)
"""The most registers at each number of waves that a multiprocessor holds."""
_LOWER_PROBES = 2


def changes(kernel: KernelSource) -> Iterator[Change]:
    target, registers = kernel.target, kernel.target.registers
    if not (target.is_nvidia and registers):
        return
    # The largest group must still launch, and it may have no checkpoint.
    items = max(math.prod(one.local_size or target.local_size) for one in kernel.recorded.geometries)
    lower = [cap for cap in _CAPS if cap < registers]
    higher = [cap for cap in _CAPS if registers < cap <= nvidia.max_registers(items)]
    for cap in (*lower, *higher):
        largest = nvidia.max_group_items(cap)
        yield Change(
            "register-limited" if cap in lower else MORE_REGISTERS,
            f"Let it use {'at most' if cap in lower else 'up to'} {cap} registers",
            cause=f"With {registers} registers, too few waves are resident."
            if cap in lower
            else f"The compiler holds it to {registers} registers, too few to start its loads early.",
            slot="registers",
            stage=Stage.OPTIONS,
            options=f"-cl-nv-maxrregcount={cap}",
            assumption=f"Its work-groups have at most {largest:,} work-items. Larger ones may not launch."
            if cap in higher and largest < target.max_group_items
            else None,
            position=(_CAPS.index(cap),),
            is_probe=cap in (*lower[-_LOWER_PROBES:], *higher[-1:]),
            replaces_advice=("register-limited",) * (cap in lower),
        )
