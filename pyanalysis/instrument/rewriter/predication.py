"""Whether a branch guards so little that a compiler computes both ways and selects."""

from collections.abc import Sequence

from pyanalysis.instrument.frontend.syntax import Kind, Node
from pyanalysis.instrument.rewriter.lvalues import in_memory

_MAX_OPERATIONS = 6
_OPERATIONS = (Kind.BINARY_OPERATOR, Kind.COMPOUND_ASSIGNMENT_OPERATOR, Kind.UNARY_OPERATOR, Kind.CALL_EXPR)
_PLAIN_STATEMENTS = (Kind.COMPOUND_STMT, Kind.DECL_STMT, Kind.NULL_STMT, Kind.IF_STMT)
_CHEAP_FUNCTIONS = frozenset({"abs", "clamp", "fabs", "fma", "fmax", "fmin", "mad", "max", "min", "select"})


def are_short(arms: Sequence[Node]) -> bool:
    # Two ways that both return choose a value. One alone skips the rest of its function.
    both_return = len(arms) == 2 and all(map(_returns, arms))
    pending, operations = list(arms), 0
    while pending:
        node = pending.pop()
        operations += node.kind in _OPERATIONS
        if operations > _MAX_OPERATIONS or not (_is_plain(node) or (both_return and _returns(node))):
            return False
        pending += node.children
    return True


def _returns(node: Node) -> bool:
    last = node.children[-1] if node.kind == Kind.COMPOUND_STMT and node.children else node
    return bool(last.kind == Kind.RETURN_STMT)


def _is_plain(node: Node) -> bool:
    if node.kind.is_statement():
        return node.kind in _PLAIN_STATEMENTS
    if node.kind == Kind.CALL_EXPR:
        return node.name in _CHEAP_FUNCTIONS
    return not (node.kind.is_expression() and in_memory(node))
