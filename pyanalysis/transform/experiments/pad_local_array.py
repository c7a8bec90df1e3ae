"""Lengthen the rows of a `__local` array by one, so that a column lies in different banks."""

from collections.abc import Iterator

from pyanalysis.instrument.frontend.syntax import Kind, Node
from pyanalysis.rebuild.splices import Splice
from pyanalysis.transform.change import Change
from pyanalysis.transform.effects import Effect, on_object
from pyanalysis.transform.kernel import KernelSource


def changes(kernel: KernelSource) -> Iterator[Change]:
    if kernel.recorded.has_bank_conflicts is False or not kernel.is_editable:
        return
    for array in kernel.local_variables:
        if (
            array.kind == Kind.VAR_DECL
            and _is_only_indexed(kernel, array)
            and (splices := _padding(kernel, array))
        ):
            yield Change(
                "cache-stride" if kernel.target.is_cpu else "bank-conflict",
                f"Pad the rows of `{array.name}` by one element",
                cause="The elements of a column of a __local array share a bank or a cache set.",
                slot=f"pad {array.name}",
                splices=splices,
                assumption=f"No index of `{array.name}` runs past the end of its row.",
                replaces_advice=("bank-conflict",),
            )


def _is_only_indexed(kernel: KernelSource, array: Node) -> bool:
    """A pointer into it, or its size, would show the padding."""
    uses = kernel.uses(kernel.entry, array)
    if array.name in kernel.conditional_words(kernel.entry):
        return False
    return bool(uses) and not any(Effect.ALIAS in on_object(kernel, use) for use in uses)


def _padding(kernel: KernelSource, array: Node) -> tuple[Splice, ...]:
    name, tokens = kernel.unit.name_span(array), kernel.unit.tokens(array)
    after = [token for token in tokens if name and token.span.start > name.start]
    words = [token.word for token in after]
    if words.count("[") < 2 or words[-1] != "]":
        return ()
    length = after[len(words) - words[::-1].index("[") : -1]
    span = length[0].span.through(length[-1].span)
    # A macro may be an expression without parentheses.
    if all(one.bare.kind == Kind.INTEGER_LITERAL for one in array.children if one.kind.is_expression()):
        return (span.after(b" + 1"),)
    return span.before(b"("), span.after(b") + 1")
