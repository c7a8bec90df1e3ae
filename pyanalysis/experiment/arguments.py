"""Arguments' values as the user types them, turned into the bytes that the kernel's parameters take."""

import re
import struct
from collections.abc import Sequence
from dataclasses import dataclass

from pyanalysis.errors import UsageError
from pyanalysis.text import count, listed
from pyanalysis.trace.checkpoints import Argument

_RAW = "bytes:"
_MAX_LOCAL_BYTES = 1 << 40
_FLOAT_FORMATS = "efd"


@dataclass(frozen=True)
class Parameter:
    name: str
    type: str
    """As the source spells it."""
    is_local: bool
    is_pointer: bool
    format: str | None
    """`struct`'s letter for a number, or for the elements of a vector."""
    elements: int
    size_bytes: int


def values_of(
    given: Sequence[tuple[str, str]], parameters: Sequence[Parameter], recorded: Sequence[Argument]
) -> tuple[tuple[int, bytes | int], ...]:
    """As `Variant.arguments` has them. `parameters` is empty where the source is not known."""
    values: dict[int, bytes | int] = {}
    for name, text in given:
        index = _index(name, parameters, len(recorded))
        if index in values:
            raise UsageError(f"--arg gives argument {index} twice.")
        parameter = parameters[index] if index < len(parameters) else None
        try:
            values[index] = _value(text, parameter, recorded[index])
        except UsageError as error:
            raise UsageError(f"--arg {name}={text}: {error}") from None
    return tuple(sorted(values.items()))


def _index(name: str, parameters: Sequence[Parameter], argument_count: int) -> int:
    names = [one.name for one in parameters[:argument_count]]
    if name in names:
        return names.index(name)
    if name.isdigit() and int(name) < argument_count:
        return int(name)
    known = f"Its arguments are {listed(names)}" if names else f"It has {count(argument_count, 'argument')}"
    raise UsageError(f"the kernel has no argument {name}. {known}, numbered from 0.")


def _value(text: str, parameter: Parameter | None, recorded: Argument) -> bytes | int:
    if parameter.is_local if parameter else recorded.kind == "no-value":
        if not (re.fullmatch(r"[0-9]{1,13}", text) and 0 < int(text) < _MAX_LOCAL_BYTES):
            raise UsageError("it is a `__local` array, so give its size in bytes.")
        return int(text)
    if recorded.value is None or (parameter and parameter.is_pointer):
        raise UsageError("only values and `__local` sizes can be changed, not memory or samplers.")
    size_bytes = parameter.size_bytes if parameter else len(recorded.value)
    digits = text.removeprefix(_RAW)
    if text.startswith(_RAW) and re.fullmatch(f"[0-9a-fA-F]{{{2 * size_bytes}}}", digits):
        return bytes.fromhex(digits)
    if text.startswith(_RAW) or not (parameter and parameter.format):
        raise UsageError(
            f"give its {count(size_bytes, 'byte')} in hexadecimal, in the order of memory. "
            f"The application's are {_RAW}{recorded.value.hex()}."
        )
    words = text.split(",")
    try:
        numbers = [_number(word.strip(), parameter.format) for word in words]
        numbers *= parameter.elements if len(words) == 1 else 1
        return struct.pack(f"={parameter.elements}{parameter.format}", *numbers).ljust(size_bytes, b"\0")
    except (ValueError, OverflowError, struct.error):
        raise UsageError(f"that is no value of type `{parameter.type}`.") from None


def _number(word: str, letter: str) -> float:
    """OpenCL C's suffixes are allowed."""
    if letter not in _FLOAT_FORMATS:
        return int(word.rstrip("uUlL"), 0)
    return float(re.sub(r"(?<=[0-9.])[fFhH]$", "", word))
