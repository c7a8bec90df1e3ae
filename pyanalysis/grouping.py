"""Plain values gathered by key. `trace.storage.arrays.groups` does the same for arrays."""

from collections.abc import Iterable
from typing import TypeVar

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")


def grouped(pairs: Iterable[tuple[_Key, _Value]]) -> dict[_Key, list[_Value]]:
    """Both the keys and each key's values are in the order in which they came."""
    by_key: dict[_Key, list[_Value]] = {}
    for key, value in pairs:
        by_key.setdefault(key, []).append(value)
    return by_key
