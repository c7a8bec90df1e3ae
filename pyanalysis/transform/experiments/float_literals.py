"""Give literals the `f` suffix in a kernel that has no double of its own, and so meant none."""

from collections.abc import Iterator

from pyanalysis.instrument.frontend.syntax import Kind, Node
from pyanalysis.rebuild.splices import Splice
from pyanalysis.text import count
from pyanalysis.transform.change import Change
from pyanalysis.transform.kernel import KernelSource


def changes(kernel: KernelSource) -> Iterator[Change]:
    types = (one.type.pointee if one.type.is_pointer else one.type for one in kernel.variables)
    if any(one.precision == "double" for one in types):
        return
    doubles = [
        node
        for node in kernel.own_nodes
        if node.kind == Kind.FLOATING_LITERAL and node.type.precision == "double"
    ]
    splices = tuple(dict.fromkeys(filter(None, (_as_float(kernel, node) for node in doubles))))
    if splices and any(_is_computed_with(kernel, node) for node in doubles):
        yield Change(
            "double-precision",
            f"Write {count(len(splices), 'double literal')} as float",
            cause="Literals without an `f` make it compute in double precision.",
            slot="literals",
            splices=splices,
            is_exact=False,
            replaces_advice=("double-precision",),
        )


def _is_computed_with(kernel: KernelSource, literal: Node) -> bool:
    """One that is only stored is converted by the compiler."""
    user, _ = kernel.user(literal)
    return user.kind != Kind.VAR_DECL and not (user.kind == Kind.BINARY_OPERATOR and user.operator == "=")


def _as_float(kernel: KernelSource, literal: Node) -> Splice | None:
    if span := kernel.unit.plain_span(literal):
        return span.after(b"f", order=-(1 << 62)) if span.text[-1:] not in b"lL" else None
    # A macro that is just this literal is cast where it is used, since other kernels may use it too.
    span, around = kernel.unit.span(literal), kernel.unit.span(kernel.user(literal)[0])
    is_whole = span and around and span.text != around.text and span.text.decode("latin-1").isidentifier()
    return span.before(b"(float)", order=2) if span and is_whole else None
