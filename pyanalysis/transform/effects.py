"""What a function does with a variable, or with the memory behind a pointer."""

from enum import Flag, auto

from pyanalysis.instrument.frontend.syntax import Kind, Node
from pyanalysis.instrument.rewriter.builtins import vector_access
from pyanalysis.transform.kernel import KernelSource, arguments_of, below

_IDS = (
    "get_global_id",
    "get_local_id",
    "get_group_id",
    "get_global_size",
    "get_local_size",
    "get_num_groups",
)
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=", "&&", "||")
_PLAIN = (
    *(Kind.INTEGER_LITERAL, Kind.FLOATING_LITERAL, Kind.CHARACTER_LITERAL, Kind.TYPE_REF),
    *(
        Kind.PAREN_EXPR,
        Kind.UNEXPOSED_EXPR,
        Kind.CSTYLE_CAST_EXPR,
        Kind.CONDITIONAL_OPERATOR,
        Kind.DECL_REF_EXPR,
    ),
)


class Effect(Flag):
    NONE = 0
    READ = auto()
    WRITE = auto()
    ALIAS = auto()
    """Another pointer is made from it, so it is also reached under other names."""
    UNKNOWN = READ | WRITE | ALIAS


def is_assignment(node: Node) -> bool:
    if node.kind == Kind.UNARY_OPERATOR:
        return node.operator in ("++", "--")
    return node.kind == Kind.COMPOUND_ASSIGNMENT_OPERATOR or (
        node.kind == Kind.BINARY_OPERATOR and node.operator == "="
    )


def on_object(kernel: KernelSource, lvalue: Node) -> Effect:
    """What is done, right there, to the object that an expression names."""
    while True:
        user, child = kernel.user(lvalue)
        if lvalue.type.is_array and user.kind != Kind.ARRAY_SUBSCRIPT_EXPR:
            return Effect.UNKNOWN
        is_whole = lvalue.type.is_array or lvalue.type.is_vector or user.kind == Kind.MEMBER_REF_EXPR
        has_part = user.kind in (Kind.MEMBER_REF_EXPR, Kind.UNEXPOSED_EXPR, Kind.ARRAY_SUBSCRIPT_EXPR)
        if is_whole and has_part and not lvalue.type.is_pointer:
            lvalue = user
        elif user.kind == Kind.UNARY_OPERATOR and user.operator == "&":
            return Effect.UNKNOWN
        elif user.kind == Kind.ASM_STMT or (is_assignment(user) and child is user.children[0]):
            return Effect.READ | Effect.WRITE
        else:
            return Effect.READ


def is_changed(kernel: KernelSource, function: Node, variable: Node) -> bool:
    """Whether anything but its initialiser may write it."""
    return any(Effect.WRITE in on_object(kernel, use) for use in kernel.uses(function, variable))


def through_pointer(
    kernel: KernelSource, function: Node, pointer: Node, seen: tuple[Node, ...] = ()
) -> Effect:
    """All that is done through a pointer variable, and through those that are made from it."""
    if any(one.cursor == pointer.cursor for one in seen):
        return Effect.NONE
    effect = Effect.NONE
    for use in kernel.uses(function, pointer):
        effect |= _through_value(kernel, function, use, (*seen, pointer))
    return effect


def _through_value(kernel: KernelSource, function: Node, value: Node, seen: tuple[Node, ...]) -> Effect:
    user, child = kernel.user(value)
    is_arrow = user.kind == Kind.MEMBER_REF_EXPR
    if (
        user.kind == Kind.ARRAY_SUBSCRIPT_EXPR
        or is_arrow
        or (user.kind == Kind.UNARY_OPERATOR and user.operator == "*")
    ):
        return on_object(kernel, user)
    if user.kind == Kind.BINARY_OPERATOR and user.operator in _COMPARISONS:
        return Effect.NONE
    is_arithmetic = user.kind == Kind.BINARY_OPERATOR and user.operator in ("+", "-")
    if (is_arithmetic or user.kind == Kind.CSTYLE_CAST_EXPR) and user.type.is_pointer:
        return _through_value(kernel, function, user, seen)
    if is_assignment(user) and child is user.children[0] and kernel.parent(user).kind == Kind.COMPOUND_STMT:
        return Effect.ALIAS
    if user.kind == Kind.VAR_DECL and user.type.is_pointer:
        return Effect.ALIAS | through_pointer(kernel, function, user, seen)
    if callee := kernel.definition_called(user):
        parameters = [node for node in callee.children if node.kind == Kind.PARM_DECL]
        given = dict(zip(map(id, arguments_of(user)), parameters, strict=False)).get(id(child))
        return Effect.ALIAS | through_pointer(kernel, callee, given, seen) if given else Effect.UNKNOWN
    if access := vector_access(kernel.builtin_called(user) or ""):
        return Effect.READ if access.kind == "load" else Effect.WRITE
    return Effect.UNKNOWN


def is_pure(kernel: KernelSource, expression: Node, *, may_load: bool = False) -> bool:
    """Whether working it out once more, or once less, changes nothing."""
    for node in below(expression):
        is_operator = node.kind in (Kind.BINARY_OPERATOR, Kind.UNARY_OPERATOR)
        loads = node.kind in (Kind.ARRAY_SUBSCRIPT_EXPR, Kind.MEMBER_REF_EXPR) or (
            node.kind == Kind.UNARY_OPERATOR and node.operator == "*"
        )
        is_known = is_operator or loads or node.kind in _PLAIN or kernel.builtin_called(node) in _IDS
        if not is_known or is_assignment(node) or (loads and not may_load) or node.type.is_volatile:
            return False
    return True


def variables_in(expression: Node) -> list[Node]:
    named = (node.referenced for node in below(expression) if node.kind == Kind.DECL_REF_EXPR)
    return [node for node in named if node and node.kind in (Kind.VAR_DECL, Kind.PARM_DECL)]
