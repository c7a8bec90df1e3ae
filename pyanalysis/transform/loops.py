"""Loops whose first test can be made before they start."""

from dataclasses import dataclass

from pyanalysis.instrument.frontend.syntax import Kind, Node, Space
from pyanalysis.transform.effects import Effect, is_pure, on_object, variables_in
from pyanalysis.transform.kernel import KernelSource, below, names
from pyanalysis.transform.written import Span

_JUMPS = (
    *(Kind.BREAK_STMT, Kind.CONTINUE_STMT, Kind.RETURN_STMT, Kind.GOTO_STMT),
    *(Kind.LABEL_STMT, Kind.CASE_STMT, Kind.DEFAULT_STMT),
)
_TESTS = ("<", "<=", ">", ">=", "!=")
_OPERANDS = (Kind.DECL_REF_EXPR, Kind.INTEGER_LITERAL, Kind.CALL_EXPR)


@dataclass(frozen=True)
class CountedLoop:
    """A `for` of the kernel that is entered at its top and left by its test."""

    node: Node
    span: Span
    """With its final semicolon."""
    statements: list[Node]
    runs: bytes
    """A condition that holds, before and after it, if it makes a trip. Empty if it always does."""
    copied: tuple[Span, ...]
    """What `runs` was made from."""
    needs_braces: bool
    """Whether it is all the body of another statement."""


def counted_loop(kernel: KernelSource, node: Node) -> CountedLoop | None:
    if (
        node.kind != Kind.FOR_STMT
        or len(node.children) != 4
        or any(one.kind in _JUMPS for one in below(node))
        or kernel.conditional_words(node)
    ):
        return None
    start, test, _, body = node.children
    holder, span = kernel.parent(node), _with_semicolon(kernel.unit.plain_span(node), node)
    counter, first = _counter(start)
    if not (span and counter and first) or holder.kind not in (
        Kind.COMPOUND_STMT,
        Kind.FOR_STMT,
        Kind.IF_STMT,
    ):
        return None
    if (
        test.kind != Kind.BINARY_OPERATOR
        or test.operator not in _TESTS
        or not names(test.children[0].bare, counter)
    ):
        return None
    bound = test.children[1]
    spans = [kernel.unit.span(one) for one in (first, bound)]
    is_written = _is_written(kernel, test, spans[1]) and _is_written(kernel, start, spans[0])
    if not (
        is_written
        and spans[0]
        and spans[1]
        and all(is_invariant(kernel, node, one) for one in (first, bound))
    ):
        return None
    if (counter_type := counter.type.builtin_name) is None or b"\n" in spans[0].text + spans[1].text:
        return None
    is_operand = first.bare.kind in _OPERANDS and kernel.unit.plain_span(first)
    left = spans[0].text if is_operand else b"(%s)" % spans[0].text
    if first.bare.type.builtin_name != counter_type:
        left = b"(%s)%s" % (counter_type.encode(), left)
    low, high = first.literal, bound.literal
    always_runs = test.operator == "<" and low is not None and high is not None and 0 <= low < high
    return CountedLoop(
        node,
        span,
        body.children if body.kind == Kind.COMPOUND_STMT else [body],
        b"" if always_runs else b"%s %s %s" % (left, test.operator.encode(), spans[1].text),
        (spans[0], spans[1]),
        holder.kind != Kind.COMPOUND_STMT,
    )


def _is_written(kernel: KernelSource, clause: Node, operand: Span | None) -> bool:
    """Whether a clause's operator is written before its operand, so that no macro gives both."""
    words = [one.word for one in kernel.unit.tokens(clause) if operand and one.span.end <= operand.start]
    return bool(words) and words[-1] in ("=", *_TESTS)


def _counter(start: Node) -> tuple[Node | None, Node | None]:
    """The declaration of the variable that a loop's first clause sets, and its first value."""
    if start.kind == Kind.DECL_STMT and len(start.children) == 1:
        return start.children[0], start.children[0].initializer
    if (
        start.kind == Kind.BINARY_OPERATOR
        and start.operator == "="
        and start.children[0].kind == Kind.DECL_REF_EXPR
    ):
        return start.children[0].referenced, start.children[1]
    return None, None


def _with_semicolon(span: Span | None, statement: Node) -> Span | None:
    """The parser leaves it out of a statement that is an expression."""
    if span is None:
        return None
    if not statement.kind.is_expression() and statement.kind != Kind.DO_STMT:
        is_closed = statement.kind in (Kind.COMPOUND_STMT, Kind.NULL_STMT)
        return span if is_closed else _with_semicolon(span, statement.children[-1])
    rest = span.content[span.end :]
    end = span.end + len(rest) - len(rest.lstrip()) + 1
    return (
        Span(span.unit, span.file, span.start, end, span.content) if rest.lstrip().startswith(b";") else None
    )


def is_invariant(kernel: KernelSource, loop: Node, expression: Node) -> bool:
    """Whether it has one value before, during and after a loop of the kernel's own function."""
    inside = list(below(loop))
    for variable in variables_in(expression):
        is_shared = variable.type.space in (Space.GLOBAL, Space.LOCAL)
        if is_shared or any(node.kind == Kind.VAR_DECL and node.name == variable.name for node in inside):
            return False
        for use in kernel.uses(kernel.entry, variable):
            effect = on_object(kernel, use)
            if Effect.ALIAS in effect or (Effect.WRITE in effect and use in inside):
                return False
    return is_pure(kernel, expression)
