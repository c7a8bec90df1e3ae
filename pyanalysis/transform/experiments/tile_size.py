"""Scale the local size together with the macros that stand for it in the kernel."""

import math
from collections.abc import Collection, Iterator

from pyanalysis.instrument.frontend.syntax import Kind, Space
from pyanalysis.text import listed, sizes
from pyanalysis.transform import macros, work_groups
from pyanalysis.transform.change import GROUP_SIZE, Change
from pyanalysis.transform.geometry import Geometry, InGroups
from pyanalysis.transform.kernel import KernelSource

_FACTORS = (0.25, 0.5, 2, 4)


def changes(kernel: KernelSource) -> Iterator[Change]:
    old, tied = kernel.target.local_size, _tied_macros(kernel)
    if not (tied and kernel.is_editable and kernel.has_one_local_size()):
        return
    found = {name: macros.Macro(name, tuple(macros.values_of(kernel.unit, name))) for name in tied}
    if any(macros.is_shared(kernel, one) for one in found.values()):
        return
    names = listed([f"`{name}`" for name in tied])
    for factor in (one for one in _FACTORS if one < 1 or _sizes_all_local_memory(kernel, tied)):
        size = tuple(int(items * factor) if items in tied.values() else items for items in old)
        is_even = all(Geometry(one.global_size, size).is_even for one in kernel.recorded.geometries)
        if (
            is_even
            and work_groups.fits(kernel.target, size)
            and not any(one * factor % 1 for one in tied.values())
        ):
            values = {name: str(int(value * factor)) for name, value in tied.items()}
            settings = [found[name].set_to(value) for name, value in values.items()]
            named = listed([f"`{name}` to {value}" for name, value in values.items()])
            yield Change(
                GROUP_SIZE,
                f"Set {named}, and launch it in groups of {sizes(size)}",
                cause=work_groups.cause(kernel.target),
                slot=GROUP_SIZE,
                stage=work_groups.stage(kernel.target),
                splices=tuple(one for splices, _ in settings for one in splices),
                options=" ".join(option for _, option in settings if option),
                resizing=InGroups(size),
                assumption=f"The host uses {names} for nothing but this local size.",
                rests_on_checkpoints=True,
                position=work_groups.position(size),
                is_probe=abs(math.log2(factor)) == 1,
                replaces_advice=work_groups.ADVICE,
            )


def _sizes_all_local_memory(kernel: KernelSource, tied: Collection[str]) -> bool:
    """If not, a larger group could run past the end of an array, which no output need show."""
    if any(one.type.is_pointer and one.type.pointee.space == Space.LOCAL for one in kernel.entry.parameters):
        return False
    arrays = (one for one in kernel.local_variables if one.kind == Kind.VAR_DECL and one.type.is_array)
    return all(any(use.name in tied for use in macros.uses_in(kernel.unit, one)) for one in arrays)


def _tied_macros(kernel: KernelSource) -> dict[str, int]:
    """The macros that equal a side of the group, and size a `__local` array or the required group."""
    attribute = work_groups.required_size_attribute(kernel)
    holders = [*kernel.local_variables, *(attribute[:1] if attribute else ())]
    values = {
        use.name: macros.whole_number(use) for one in holders for use in macros.uses_in(kernel.unit, one)
    }
    return {
        name: value
        for name, value in values.items()
        if value and value > 1 and value in kernel.target.local_size
    }
