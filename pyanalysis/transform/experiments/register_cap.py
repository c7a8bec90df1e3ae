"""Give NVIDIA's assembler another limit on registers: fewer for more waves, or more for fewer stalls."""

from collections.abc import Iterator

from pyanalysis.transform.change import Change, Stage
from pyanalysis.transform.kernel import KernelSource

_CAPS = (32, 40, 48, 56, 64, 72, 80, 96, 128, 168, 255)
"""The most registers at each number of waves that a multiprocessor holds."""
_LOWER_PROBES = 2
_GENEROUS = 128


def changes(kernel: KernelSource) -> Iterator[Change]:
    registers = kernel.target.registers
    if not (kernel.target.is_nvidia and registers):
        return
    lower = [cap for cap in _CAPS if cap < registers]
    higher = [cap for cap in _CAPS if cap >= max(_GENEROUS, registers + 1)][:1]
    for cap in (*lower, *higher):
        yield Change(
            "register-limited",
            f"Let it use at most {cap} registers",
            cause=f"The compiler gives it {registers} registers, which is not the best number.",
            slot="registers",
            stage=Stage.OPTIONS,
            options=f"-cl-nv-maxrregcount={cap}",
            position=(_CAPS.index(cap),),
            is_probe=cap in (*lower[-_LOWER_PROBES:], *higher),
            replaces_advice=("register-limited",) * (cap in lower),
        )
