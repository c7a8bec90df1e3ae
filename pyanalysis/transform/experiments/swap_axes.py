"""Let neighbouring work-items run along another axis of the range, the one that is contiguous in memory."""

from collections.abc import Iterator

from pyanalysis.rebuild.splices import Splice
from pyanalysis.transform.change import AXES, Change
from pyanalysis.transform.geometry import Swapped
from pyanalysis.transform.kernel import KernelSource, arguments_of

_BY_AXIS = ("get_global_id", "get_global_size")


def changes(kernel: KernelSource) -> Iterator[Change]:
    recorded = kernel.recorded
    axes = len(recorded.geometry.global_size)
    is_plain = {name for name in kernel.builtins if name.startswith("get_global_")} <= set(_BY_AXIS)
    if (
        not (kernel.ignores_groups and is_plain)
        or kernel.target.required_size
        or recorded.arguments.has_offsets
    ):
        return
    if any(len(one.global_size) != axes for one in recorded.geometries):
        return
    if any(word.startswith("get_") for one in kernel.functions for word in kernel.conditional_words(one)):
        return
    for axis in range(1, axes):
        if recorded.geometry.global_size[axis] > 1 and (splices := _swapped(kernel, axis)):
            is_square = all(one.global_size[0] == one.global_size[axis] for one in recorded.geometries)
            yield Change(
                "cache-stride" if kernel.target.is_cpu else "uncoalesced-access",
                f"Swap axes 0 and {axis} of the range",
                cause="Neighbouring work-items reach memory that is far apart.",
                slot=AXES,
                splices=splices,
                resizing=None if is_square else Swapped(axis),
                assumption=f"The range is as long in axis 0 as in axis {axis}, {recorded.as_recorded}."
                if is_square
                else None,
            )


def _swapped(kernel: KernelSource, axis: int) -> tuple[Splice, ...]:
    """Nothing, unless every call is in the kernel itself: a helper's text may be another program's too."""
    splices, own = [], set(map(id, kernel.nodes(kernel.entry) if kernel.is_editable else ()))
    for call in kernel.calls_of(*_BY_AXIS):
        given = arguments_of(call)[0]
        if (asked := given.literal) is None:
            return ()
        if asked in (0, axis):
            if (
                id(call) not in own
                or not kernel.unit.plain_span(call)
                or not (span := kernel.unit.span(given))
            ):
                return ()
            splices.append(span.replaced(b"%d" % (axis - asked)))
    return tuple(splices)
