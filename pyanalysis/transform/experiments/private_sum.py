"""Keep a buffer's element that a loop updates on every trip in a private variable, and store it once."""

from collections.abc import Iterator
from dataclasses import dataclass

from pyanalysis.instrument.frontend.syntax import Kind, Node, Space
from pyanalysis.rebuild.splices import Splice
from pyanalysis.text import decode, listed
from pyanalysis.transform.change import ALIASING, Change
from pyanalysis.transform.effects import Effect, is_assignment, through_pointer
from pyanalysis.transform.experiments.restrict import buffers, never_overlapping
from pyanalysis.transform.kernel import KernelSource, below, names
from pyanalysis.transform.loops import CountedLoop, counted_loop, is_invariant
from pyanalysis.transform.written import Span

_QUALIFIERS = ("global", "__global", "const", "restrict", "__restrict", "__restrict__")
_PARTS_OF_TYPES = ("signed", "unsigned", "char", "short", "int", "long")


@dataclass(frozen=True)
class _Sum:
    type_name: bytes
    name: bytes
    places: list[Span]


def changes(kernel: KernelSource) -> Iterator[Change]:
    if kernel.synchronises or not (kernel.is_editable and kernel.has_unshared_buffers):
        return
    loops = filter(None, (counted_loop(kernel, node) for node in kernel.nodes(kernel.entry)))
    taken: list[bytes] = []
    for loop in loops:
        if sums := list(filter(None, (_sum_in(kernel, loop, pointer, taken) for pointer in buffers(kernel)))):
            taken += [one.name for one in sums]
            elements = listed([f"`{decode(one.places[0].text)}`" for one in sums])
            kept = "private variables" if sums[1:] else "a private variable"
            yield Change(
                ALIASING,
                f"Keep {elements} in {kept} during the loop",
                cause="A sum is stored to global memory on every trip.",
                slot=f"sum {loop.span.start}",
                splices=tuple(_splices(loop, sums)),
                assumption=never_overlapping(kernel),
            )


def _sum_in(kernel: KernelSource, loop: CountedLoop, pointer: Node, taken: list[bytes]) -> _Sum | None:
    """The loop must reach the buffer only as one element, which it writes on every trip."""
    elements = [kernel.user(node)[0] for node in below(loop.node) if names(node, pointer)]
    spans = (kernel.unit.plain_span(one) for one in elements if one.kind == Kind.ARRAY_SUBSCRIPT_EXPR)
    places = [span for span in spans if span and b"\n" not in span.text]
    if not elements or len(places) < len(elements) or pointer.type.pointee.space != Space.GLOBAL:
        return None
    if len({b"".join(place.text.split()) for place in places}) > 1:
        return None
    written = (one.children[0].bare for one in loop.statements if is_assignment(one))
    if not any(one in elements for one in written) or Effect.ALIAS in through_pointer(
        kernel, kernel.entry, pointer
    ):
        return None
    if not all(is_invariant(kernel, loop.node, part) for one in elements for part in one.children):
        return None
    type_name = pointer.type.pointee.builtin_name
    if type_name is None or type_name.startswith("half"):
        return None
    name = f"{pointer.name}_private".encode()
    while name in taken or name in loop.span.content:
        name += b"_"
    return _Sum((_written_type(kernel, pointer) or type_name).encode(), name, places)


def _written_type(kernel: KernelSource, pointer: Node) -> str | None:
    """A macro or a typedef must stay one, or the sum would not follow when it is changed."""
    words = [one.word for one in kernel.unit.tokens(pointer) if one.word not in _QUALIFIERS]
    if len(words) > 2 and words[-2:] == ["*", pointer.name]:
        return words[-3] if words[-3].isidentifier() and words[-3] not in _PARTS_OF_TYPES else None
    return None


def _splices(loop: CountedLoop, sums: list[_Sum]) -> Iterator[Splice]:
    """A loop that makes no trip must not touch the element: it may lie outside, or be another work-item's."""
    gap = loop.span.new_line if loop.span.begins_line else b" "
    loads, stores = [], []
    for one in sums:
        element = one.places[0].text
        first = b"%s ? %s : 0" % (loop.runs, element) if loop.runs else element
        loads.append(b"%s %s = %s;" % (one.type_name, one.name, first))
        stores.append((b"if (%s) " % loop.runs if loop.runs else b"") + b"%s = %s;" % (element, one.name))
        yield from (place.replaced(one.name) for place in one.places)
    yield loop.span.before(gap.join([*[b"{"] * loop.needs_braces, *loads, b""]))
    yield loop.span.after(gap.join([b"", *stores, *[b"}"] * loop.needs_braces]), order=-loop.span.start)
    # What was copied must stay as it is: another change to it would miss the copy.
    yield from (span.replaced(span.text) for span in loop.copied)
