"""Unpacks the `arguments` of a call. docs/calls.md has the encoding, and layer/track/pack.c writes it."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import msgpack

from pyanalysis.opencl.functions import functions


@dataclass(frozen=True)
class ObjectId:
    """A row of `objects`."""

    id: int


@dataclass(frozen=True)
class EventId:
    """The event of the command with this id, or a user event, which has no command."""

    id: int


@dataclass(frozen=True)
class Address:
    """A pointer that was not followed, or a handle of no known object."""

    value: int


@dataclass(frozen=True)
class Truncated:
    """The start of a long array or run of bytes."""

    start: "Value"
    length: int | None
    """The length of the whole, where that is known."""


Value: TypeAlias = "int | bytes | ObjectId | EventId | Address | Truncated | tuple[Value, ...] | None"

_TAGS: dict[int, type[ObjectId | EventId | Address]] = {1: ObjectId, 2: EventId, 3: Address}
_MAX_DEPTH = 4


class DamagedArgumentsError(ValueError):
    pass


def _value(unpacked: Any, depth: int = 0) -> Value:
    if unpacked is None or type(unpacked) in (int, bytes):
        return unpacked  # type: ignore[no-any-return]
    if isinstance(unpacked, msgpack.ExtType) and unpacked.code in _TAGS and len(unpacked.data) <= 8:
        return _TAGS[unpacked.code](int.from_bytes(unpacked.data, "big"))
    if type(unpacked) is tuple and depth < _MAX_DEPTH:
        return tuple(_value(item, depth + 1) for item in unpacked)
    if type(unpacked) is dict and len(unpacked) == 1 and depth < _MAX_DEPTH:
        [(length, start)] = unpacked.items()
        if type(length) is int:
            return Truncated(_value(start, depth + 1), length or None)
    raise DamagedArgumentsError("a value of an unknown kind")


def unpack(packed: bytes) -> list[Value]:
    """One value for each parameter, then the return value unless that is an error code or nothing."""
    unpacker = msgpack.Unpacker(use_list=False, strict_map_key=False, max_buffer_size=len(packed) + 1)
    try:
        unpacker.feed(packed)
        values = []
        while unpacker.tell() < len(packed):
            values.append(_value(unpacker.unpack()))
    except (msgpack.UnpackException, ValueError, TypeError, OverflowError) as error:
        raise DamagedArgumentsError(str(error)) from None
    return values


def by_name(function: str, packed: bytes) -> dict[str, Value]:
    """The values under the names that OpenCL gives the parameters; the return value is `returned`.

    A function of a later release gets the names `0`, `1` and so on.
    """
    values = unpack(packed)
    known = functions().get(function)
    if known is None:
        return {str(index): value for index, value in enumerate(values)}
    names = [parameter.name for parameter in known.parameters] + ["returned"] * (known.returned is not None)
    if len(values) < len(names):
        raise DamagedArgumentsError(f"{len(values)} values for {len(names)} parameters")
    return dict(zip(names, values, strict=False))
