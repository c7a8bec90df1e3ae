"""Whole-number expressions, as the user types them. They are parsed and worked out here, never run."""

import ast
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache

from pyanalysis.errors import UsageError
from pyanalysis.rounding import round_up

Value = int | float | str

_OPERATORS: dict[type[ast.AST], Callable[..., Value]] = {
    **{ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Mod: operator.mod},
    **{
        ast.Div: operator.floordiv,
        ast.FloorDiv: operator.floordiv,
        ast.USub: operator.neg,
        ast.Not: operator.not_,
    },
    **{ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Lt: operator.lt, ast.LtE: operator.le},
    **{ast.Gt: operator.gt, ast.GtE: operator.ge},
}
_FUNCTIONS: dict[str, Callable[[int, int], int]] = {
    "min": min,
    "max": max,
    "round_up": round_up,
}
_OF_C = {"&&": " and ", "||": " or ", "!": " not "}
_NODES = (
    ast.Tuple,
    ast.Name,
    ast.Load,
    ast.Constant,
    ast.BinOp,
    ast.UnaryOp,
    ast.BoolOp,
    ast.And,
    ast.Or,
    ast.Compare,
    ast.Call,
    *_OPERATORS,
)


@dataclass(frozen=True)
class Expression:
    """One value, or several with commas between them."""

    text: str

    def __post_init__(self) -> None:
        _parsed(self.text)

    @property
    def names(self) -> set[str]:
        return {node.id for node in ast.walk(_parsed(self.text)) if isinstance(node, ast.Name)} - set(
            _FUNCTIONS
        )

    def values(self, known: Mapping[str, Value]) -> tuple[Value, ...]:
        """Raises `ZeroDivisionError`, as for a point that makes no sense."""
        tree = _parsed(self.text)
        try:
            return tuple(_value(one, known) for one in (tree.elts if isinstance(tree, ast.Tuple) else [tree]))
        except KeyError as error:
            raise UsageError(f"'{self.text}' uses {error.args[0]}. It may use {', '.join(known)}.") from None
        except TypeError:
            raise UsageError(f"'{self.text}' computes with a value that is no number.") from None


@cache
def _parsed(text: str) -> ast.expr:
    as_python = re.sub(r"&&|\|\||!(?!=)", lambda found: _OF_C[found[0]], text).replace("×", ",")
    # `16x16` is how sizes are written elsewhere.
    as_python = as_python.replace("x", ",") if re.fullmatch(r"[1-9]\d*(x\d+)+", text.strip()) else as_python
    try:
        tree = ast.parse(as_python.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise UsageError(f"'{text}' is not an expression such as TILE*TILE<=256.") from None
    for node in ast.walk(tree):
        is_bad_call = isinstance(node, ast.Call) and not (
            getattr(node.func, "id", "") in _FUNCTIONS and len(node.args) == 2
        )
        if not isinstance(node, _NODES) or is_bad_call or (isinstance(node, ast.Tuple) and node is not tree):
            raise UsageError(
                f"'{text}' may only use numbers, names, + - * / %, comparisons, && || !, and "
                "min(a, b), max(a, b) and round_up(a, b)."
            )
    return tree


def _value(node: ast.expr, known: Mapping[str, Value]) -> Value:
    match node:
        case ast.Constant(value=int() | float() | str() as constant):
            return constant
        case ast.Name():
            return known[node.id]
        case ast.UnaryOp():
            return _OPERATORS[type(node.op)](_value(node.operand, known))
        case ast.BinOp():
            return _OPERATORS[type(node.op)](*(_number(one, known) for one in (node.left, node.right)))
        case ast.BoolOp():
            return (all if isinstance(node.op, ast.And) else any)(_value(one, known) for one in node.values)
        case ast.Compare():
            sides = [_value(one, known) for one in (node.left, *node.comparators)]
            return all(_OPERATORS[type(test)](*sides[at : at + 2]) for at, test in enumerate(node.ops))
        case ast.Call(func=ast.Name(id=name)):
            return _FUNCTIONS[name](*(int(_number(one, known)) for one in node.args))
    raise TypeError


def _number(node: ast.expr, known: Mapping[str, Value]) -> int | float:
    if isinstance(value := _value(node, known), str):
        raise TypeError
    return value
