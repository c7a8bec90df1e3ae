"""Cut the range into other work-groups."""

from collections.abc import Iterator

from pyanalysis.rebuild.splices import Splice
from pyanalysis.text import sizes
from pyanalysis.trace.launches import Size
from pyanalysis.transform import work_groups
from pyanalysis.transform.change import GROUP_SIZE, Change
from pyanalysis.transform.geometry import Geometry, InGroups
from pyanalysis.transform.kernel import KernelSource

_ADAPTS = "The kernel is right for any local size, and the host does not depend on the number of groups."


def changes(kernel: KernelSource) -> Iterator[Change]:
    target, own = kernel.target, kernel.recorded.geometry.global_size
    # After a swap of the axes, other sizes divide the range.
    ranges = [own, *([own[::-1]] if kernel.ignores_groups and len(own) == 2 else [])]
    legal = [size for size in work_groups.sizes_dividing(target, ranges) if _is_legal(kernel, size)]
    probes = work_groups.probes(target, legal)
    quick = set() if target.is_cpu or target.required_size else work_groups.spread(target, legal)
    for size in legal:
        splices = _required(kernel, size) if target.required_size else ()
        if splices is not None:
            yield Change(
                GROUP_SIZE,
                f"Launch it in groups of {sizes(size)}",
                cause=work_groups.cause(kernel.target),
                slot=GROUP_SIZE,
                stage=work_groups.stage(target, is_quick=size in quick),
                splices=splices,
                resizing=InGroups(size),
                assumption=None if kernel.ignores_groups else _ADAPTS,
                needs_no_check=kernel.ignores_groups and not splices,
                rests_on_checkpoints=not kernel.ignores_groups,
                position=work_groups.position(size),
                is_probe=size in probes,
                replaces_advice=work_groups.ADVICE,
            )


def _is_legal(kernel: KernelSource, size: Size) -> bool:
    if kernel.ignores_groups and not kernel.target.required_size:
        return True
    if not (
        kernel.has_one_local_size()
        and all(Geometry(one.global_size, size).is_even for one in kernel.recorded.geometries)
    ):
        return False
    # A kernel that uses its groups and never asks for their size has it built in.
    adapts = not kernel.is_opaque and not kernel.builtins.isdisjoint(
        ("get_local_size", "get_enqueued_local_size")
    )
    # A larger group could run past the end of a `__local` array, which no output need show.
    grows = any(new > old for new, old in zip(size, kernel.target.local_size, strict=True))
    return kernel.ignores_groups or (adapts and not (grows and kernel.local_variables))


def _required(kernel: KernelSource, size: Size) -> tuple[Splice, ...] | None:
    """The change to its `reqd_work_group_size`; None if that cannot be made."""
    attribute = work_groups.required_size_attribute(kernel) if kernel.is_editable else None
    return attribute and tuple(
        tokens[0].span.through(tokens[-1].span).replaced(b"%d" % new)
        for tokens, new, old in zip(attribute[1], size, kernel.target.local_size, strict=False)
        if new != old
    )
