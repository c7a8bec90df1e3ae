"""Loops whose header alone fixes how often they run, such as those over a tile of registers."""

from pyanalysis.instrument.frontend.syntax import Kind, Node

_MAX_BOUND = 1 << 16
_COUNTING_TYPES = ("int", "unsigned int", "long", "unsigned long")


def fixed_trips(start: Node | None, condition: Node | None, increment: Node | None) -> tuple[int, int] | None:
    """For `for (int i = 0; i < 8; i += 2)`, the offset of `i`'s declaration, and 4.

    That holds if the body neither changes `i` nor leaves early, which the caller must see to.
    """
    if not (start and condition and increment) or start.kind != Kind.DECL_STMT or len(start.children) != 1:
        return None
    variable, test = start.children[0], condition.bare
    if variable.type.spelling.removeprefix("__private ") not in _COUNTING_TYPES or not variable.initializer:
        return None
    if test.kind != Kind.BINARY_OPERATOR or test.operator not in ("<", "<="):
        return None
    first = variable.initializer.literal
    bound = test.children[1].literal
    step = _step(increment.bare, variable)
    if first is None or bound is None or not step or not _names(test.children[0], variable):
        return None
    if not all(0 <= value <= _MAX_BOUND for value in (first, bound, step)):
        return None
    return variable.name_offset, len(range(first, bound + (test.operator == "<="), step))


def _step(increment: Node, variable: Node) -> int | None:
    is_operator = increment.kind in (Kind.UNARY_OPERATOR, Kind.COMPOUND_ASSIGNMENT_OPERATOR)
    if not is_operator or not _names(increment.children[0], variable):
        return None
    if increment.operator == "+=":
        return increment.children[1].literal
    return 1 if increment.operator == "++" else None


def _names(node: Node, variable: Node) -> bool:
    declaration = node.bare.referenced if node.bare.kind == Kind.DECL_REF_EXPR else None
    return declaration is not None and declaration.name_offset == variable.name_offset
