"""The occupancy of a source file's kernels, with no application."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from pyanalysis.architectures import Architecture
from pyanalysis.offline.results import CompiledKernel
from pyanalysis.profile.occupancy import Advice, Occupancy
from pyanalysis.sections.occupancy.advice import advise, why_too_large
from pyanalysis.sections.occupancy.theoretical import as_built, demand_of, occupancy, usual_work_group_size


@dataclass(frozen=True)
class KernelOccupancy:
    name: str
    compiled: CompiledKernel
    occupancy: Occupancy
    advice: Advice
    notes: tuple[str, ...]


def kernel_occupancy(
    arch: Architecture, name: str, kernel: CompiledKernel, size: int | None, argument_bytes: int | None
) -> KernelOccupancy:
    """A size that the kernel requires overrules `size`. `argument_bytes` is for its `__local` arguments."""
    resources, signature = kernel.resources, kernel.signature
    arch = as_built(arch, resources)
    size = signature.required_work_group_size or size or usual_work_group_size(arch)
    demand = demand_of(arch, resources, size, max_work_group_size=signature.max_work_group_size)
    if signature.has_local_arguments is not False:
        demand = replace(demand, local_bytes=(demand.local_bytes or 0) + (argument_bytes or 0))
    result, advice = occupancy(arch, demand), advise(arch, demand)
    assert result
    assert advice
    if signature.has_local_arguments and argument_bytes is None:
        result = replace(result, is_upper_bound=True)
    return KernelOccupancy(name, kernel, result, advice, tuple(_notes(kernel, size, argument_bytes)))


def _notes(kernel: CompiledKernel, size: int, argument_bytes: int | None) -> Iterator[str]:
    if spilled := kernel.resources.spill_bytes:
        yield f"It spills {spilled:,} bytes of registers to memory."
    if kernel.signature.has_local_arguments and argument_bytes is None:
        yield "Its `__local` arguments are not counted until --local-bytes gives their size."
    if why := why_too_large(size, kernel.signature.max_work_group_size):
        yield why
