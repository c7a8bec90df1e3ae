"""Read dataclasses back from JSON, checking every value's type."""

from dataclasses import fields, is_dataclass
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

DAMAGE = (ValueError, TypeError, RecursionError)
"""What parsing and `typed` raise for a document that is not as it was written."""


def typed(kind: Any, value: Any) -> Any:
    """A value from JSON as the type that was written. Keys of a later release are left out."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is UnionType:
        return None if value is None else typed(next(one for one in arguments if one is not NoneType), value)
    if origin is tuple and isinstance(value, list):
        return tuple(typed(arguments[0], item) for item in value)
    if origin is dict and isinstance(value, dict):
        return {key: typed(arguments[1], item) for key, item in value.items()}
    if isinstance(kind, type) and is_dataclass(kind) and isinstance(value, dict):
        hints = get_type_hints(kind)
        return kind(
            **{one.name: typed(hints[one.name], value[one.name]) for one in fields(kind) if one.name in value}
        )
    if type(value) is kind or (kind is float and type(value) is int):
        return value
    raise TypeError(kind)
