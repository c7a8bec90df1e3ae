"""Tell the compiler that the buffers do not overlap, so that a load need not wait for a store."""

from collections.abc import Iterator

from pyanalysis.instrument.frontend.syntax import Kind, Node, Space, TypeKind
from pyanalysis.text import listed
from pyanalysis.transform.change import ALIASING, Change
from pyanalysis.transform.effects import Effect, through_pointer
from pyanalysis.transform.kernel import KernelSource


def changes(kernel: KernelSource) -> Iterator[Change]:
    if not (kernel.is_editable and kernel.has_unshared_buffers) or len(buffers(kernel)) < 2:
        return
    places = {one.name: kernel.unit.name_span(one) for one in buffers(kernel) if _may_restrict(kernel, one)}
    if names := [f"`{name}`" for name, place in places.items() if place]:
        yield Change(
            ALIASING,
            f"Add `restrict` to {listed(names)}",
            cause="The compiler must assume that the buffers overlap, so loads wait for earlier stores.",
            slot="restrict",
            splices=tuple(place.before(b"restrict ") for place in places.values() if place),
            assumption=never_overlapping(kernel),
            replaces_advice=(ALIASING,),
        )


def buffers(kernel: KernelSource) -> list[Node]:
    return [
        one
        for one in kernel.entry.parameters
        if one.type.is_pointer and one.type.pointee.space != Space.LOCAL
    ]


def never_overlapping(kernel: KernelSource) -> str:
    return f"Its buffers never overlap, {kernel.recorded.as_recorded}."


def _may_restrict(kernel: KernelSource, pointer: Node) -> bool:
    pointee = pointer.type.pointee
    is_array = pointer.cursor.type.get_canonical().kind != TypeKind.POINTER
    if is_array or pointer.type.is_restrict or pointee.is_volatile or pointee.space != Space.GLOBAL:
        return False
    # To assign one restricted pointer to another is undefined.
    users = (kernel.user(use) for use in kernel.uses(kernel.entry, pointer))
    if any(
        user.kind == Kind.BINARY_OPERATOR and user.operator == "=" and use is user.children[0]
        for user, use in users
    ):
        return False
    effect = through_pointer(kernel, kernel.entry, pointer)
    # `restrict` also promises that no other work-item writes there: compilers move such loads past barriers.
    return bool(effect) and not (kernel.synchronises and Effect.WRITE in effect)
