"""Tell the compiler the local size, so that loops and indices that depend on it become constants."""

from collections.abc import Iterator

from pyanalysis.text import sizes
from pyanalysis.transform.change import GROUP_SIZE, Change, Stage
from pyanalysis.transform.kernel import KernelSource


def changes(kernel: KernelSource) -> Iterator[Change]:
    target, name = kernel.target, kernel.unit.name_span(kernel.entry)
    # A CPU's driver compiles for each local size anyway.
    if target.is_cpu or target.required_size or kernel.ignores_groups:
        return
    if name and kernel.is_editable and kernel.has_one_local_size():
        attribute = b"__attribute__((reqd_work_group_size(%d, %d, %d))) " % (*target.local_size, 1, 1)[:3]
        yield Change(
            GROUP_SIZE,
            f"Declare its local size, {sizes(target.local_size)}, with `reqd_work_group_size`",
            cause="The compiler does not know the local size.",
            slot=GROUP_SIZE,
            stage=Stage.CONSTANTS,
            splices=(name.before(attribute),),
            assumption=f"It is always launched in groups of {sizes(target.local_size)}, as it was recorded.",
        )
