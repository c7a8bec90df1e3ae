"""Records what calls of built-in functions read, write and compute."""

from pyanalysis.instrument.frontend.syntax import Node, Space
from pyanalysis.instrument.rewriter import builtins
from pyanalysis.instrument.rewriter.lvalues import MEMORY_SPACES, Lvalue, pointed_to, root
from pyanalysis.instrument.rewriter.plan import Counter, Flow
from pyanalysis.instrument.rewriter.probes import CONTEXT, Recorder


def record_builtin(recorder: Recorder, call: Node) -> None:
    name, arguments = call.name, call.children[1:]
    recorder.plan.uses_sub_groups |= "sub_group" in name
    if name in builtins.BARRIERS:
        recorder.barrier()
    elif not arguments:
        return
    elif (vector := builtins.vector_access(name)) and len(arguments) >= 2:
        _vector_access(recorder, call, vector)
    elif block := builtins.block_access(name):
        _block_access(recorder, call, *block)
    elif kind := builtins.atomic_kind(name):
        _through(recorder, call, arguments[0], kind)
        if "compare_exchange" in name and len(arguments) >= 2:
            _through(recorder, call, arguments[1], "load")
    elif kind := builtins.image_kind(name):
        _image_access(recorder, call, kind)
    elif name in builtins.GROUP_COPIES and len(arguments) >= 4:
        _group_copy(recorder, call)
    elif name in builtins.WRITE_THROUGH_LAST:
        _through(recorder, call, arguments[-1], "store")
    elif not builtins.LEAVE_MEMORY_ALONE.fullmatch(name) and any(map(_may_move_bytes, arguments)):
        recorder.uncounted(call, f"what {name} reads and writes is not known")
    if arguments and (operations := builtins.flops(name, arguments[0].type.components)):
        recorder.flops(call, arguments[0].type.precision, operations)


def points_to_memory(argument: Node) -> bool:
    return argument.type.is_pointer and as_written(argument).type.pointee.space in MEMORY_SPACES


def _may_move_bytes(argument: Node) -> bool:
    return points_to_memory(argument) or "pipe " in argument.type.spelling


def as_written(pointer: Node) -> Node:
    """The pointer before it was made generic or volatile for the call."""
    while pointer.is_implicit and pointer.children[0].type.is_pointer and pointer.children[0].is_implicit:
        pointer = pointer.children[0]
    inner = pointer.children[0] if pointer.is_implicit else pointer
    return inner if inner.type.is_pointer else pointer


def _through(recorder: Recorder, call: Node, argument: Node, kind: str) -> None:
    if points_to_memory(argument):
        recorder.access(call, pointed_to(as_written(argument)), [kind])


def _vector_access(recorder: Recorder, call: Node, access: builtins.VectorAccess) -> None:
    """`vload4(i, p)` becomes `vload4(0, record(4 * i + p))`."""
    offset, argument = call.children[-2:]
    if not points_to_memory(argument):
        return
    pointer = as_written(argument)
    size = pointer.type.pointee.size
    alignment = access.stride * size if access.is_aligned else size
    lvalue = Lvalue(pointer, True, ((0, access.elements * size),), promised_alignment=alignment)
    opening, closing = recorder.calls(call, lvalue, [access.kind])
    cast = recorder.cast_to_type_of(pointer)
    recorder.edits.replace((offset.end, pointer.start), ") + (")
    prefix = f"0, {cast}{opening}{access.stride} * (size_t)("
    recorder.edits.wrap((offset.start, pointer.end), prefix, f"){closing}")


def _block_access(recorder: Recorder, call: Node, kind: str, elements: int) -> None:
    """The sub-group passes one pointer. Each lane has the element at its own id, then those a width apart."""
    argument = call.children[1]
    if not points_to_memory(argument):
        recorder.uncounted(call, f"{call.name} moves a block of an image's bytes")
        return
    pointer = as_written(argument)
    lvalue = Lvalue(pointer, True, ((0, pointer.type.pointee.size),))
    cast = recorder.cast_to_type_of(pointer)
    for index in range(elements):
        opening, closing = recorder.calls(call, lvalue, [kind])
        offset = f"(get_sub_group_local_id() + {index} * get_max_sub_group_size())"
        recorder.edits.wrap(pointer.span, f"({cast}{opening}(", f") + {offset}{closing} - {offset})")
        # They share an expression, and are yet different accesses.
        recorder.interrupt()


def _image_access(recorder: Recorder, call: Node, kind: str) -> None:
    if recorder.plan.for_pocl and "image1d_buffer" in call.children[1].type.spelling:
        recorder.uncounted(call, "PoCL cannot tell a kernel the format of an image1d_buffer_t")
        return
    image = recorder.edits.plain(call.children[1].span)
    amount = Counter()
    site = recorder.site(kind, call)
    site.space, site.variable, site.bytes = "image", image, Flow.of(amount)
    pixel = f"__clprof_pixel_bytes(get_image_channel_order({image}), get_image_channel_data_type({image}))"
    recorder.edits.wrap(call.span, f"({recorder.count(amount, pixel)}, ", ")")


def _group_copy(recorder: Recorder, call: Node) -> None:
    """The whole work-group makes one copy, so only its first work-item counts it."""
    target, source, *numbers = call.children[1:-1]
    inward = target.type.pointee.space == Space.LOCAL
    outer = source if inward else target
    address, event = recorder.variable("size_t"), recorder.variable("event_t")
    kept = [recorder.variable("size_t") for _ in numbers]
    for number, name in zip(numbers, kept, strict=True):
        recorder.edits.wrap(number.span, f"({name} = (", "))")
    cast = recorder.cast_to_type_of(outer)
    recorder.edits.wrap(outer.span, f"{cast}({address} = (size_t)(", "))")

    amount, outer_site = Counter(), len(recorder.plan.sites) + (0 if inward else 1)
    for kind, pointer in (("load", source), ("store", target)):
        site = recorder.site(kind, call)
        variable = root(pointer)
        site.space = pointer.type.pointee.space.name.lower()
        site.variable = variable.name if variable else None
        site.bytes = Flow.of(amount)
    stride = kept[1] if len(kept) > 1 else "1"
    shape = f"{address}, {kept[0]}, {stride}, {outer.type.pointee.size}, {1 if inward else 2}"
    count = recorder.count(amount, f"__clprof_copy({CONTEXT}, {outer_site}, {shape})")
    recorder.edits.wrap(call.span, f"({event} = ", f", {count}, {event})")
    recorder.interrupt()
