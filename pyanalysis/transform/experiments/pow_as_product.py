"""Multiply where `pow` has a small whole exponent."""

from collections.abc import Iterator

from pyanalysis.instrument.frontend.syntax import Kind, Node
from pyanalysis.profile.finding import POW
from pyanalysis.rebuild.splices import Splice
from pyanalysis.text import count
from pyanalysis.transform.change import Change
from pyanalysis.transform.effects import is_pure
from pyanalysis.transform.kernel import KernelSource, arguments_of

_EXPONENTS = range(2, 9)
_OPERANDS = (Kind.DECL_REF_EXPR, Kind.ARRAY_SUBSCRIPT_EXPR, Kind.MEMBER_REF_EXPR)


def changes(kernel: KernelSource) -> Iterator[Change]:
    calls = (node for node in kernel.own_nodes if kernel.builtin_called(node) in ("pow", "pown", "powr"))
    if splices := tuple(filter(None, (_product(kernel, call) for call in calls))):
        yield Change(
            "costly-operation",
            f"Multiply in place of {count(len(splices), 'call')} of `pow`",
            cause="`pow` costs far more than a few multiplications.",
            slot="pow",
            splices=splices,
            is_exact=False,
            replaces_advice=(POW,),
        )


def _product(kernel: KernelSource, call: Node) -> Splice | None:
    base, exponent = arguments_of(call)
    whole, written = kernel.unit.plain_span(call), kernel.unit.span(base)
    power = exponent.bare.number if exponent.is_literal else None
    if not (whole and written and power in _EXPONENTS and is_pure(kernel, base, may_load=True)):
        return None
    if base.bare.type.precision is None or b"\n" in written.text or written == kernel.unit.span(exponent):
        return None
    is_operand = base.bare.kind in _OPERANDS and kernel.unit.plain_span(base)
    factor = written.text if is_operand else b"(%s)" % written.text
    return whole.replaced(b"(%s)" % b" * ".join([factor] * int(power or 0)))
