"""A call's arguments as strace would show them: with the names of constants, and objects by number."""

import bisect
import re
import struct
from collections.abc import Callable, Iterator, Mapping
from itertools import zip_longest

from pyanalysis.opencl.constants import error_name, flag_names, name_of
from pyanalysis.opencl.functions import Form, Function, Parameter
from pyanalysis.opencl.types import NUMBERS
from pyanalysis.text import decode, printable
from pyanalysis.trace.arguments import Address, EventId, ObjectId, Truncated, Value
from pyanalysis.trace.process import Process
from pyanalysis.trace.schema.log import OBJECTS

Show = Callable[[bytes], str]

_IMAGE_FIELDS = "type width height depth array_size row_pitch slice_pitch mip_levels samples mem_object"

# What a query answers, or a property holds, by the end of its name. The first match counts.
_ANSWERS = (
    ("number", r"NUM_DEVICES|NUMERIC_VERSION|IP_VERSION_INTEL|WITH_VERSION|MAX_SUB_DEVICES|_ON_DEVICE_\w+"),
    ("text", r"_NAMES?(_AMD)?|_VENDOR|_VERSION|_PROFILE|_EXTENSIONS|_SOURCE|_OPTIONS|_LOG|_ATTRIBUTES"),
    ("text", r"BUILT_IN_KERNELS|ICD_SUFFIX_KHR|VERSION_PASSED"),
    ("handle", r"_CONTEXT|_DEVICES?|_PLATFORM|_PROGRAM|_COMMAND_QUEUE|_MEMOBJECT|IMAGE_BUFFER"),
    ("device_type", r"CL_DEVICE_TYPE"),
    ("queue_flags", r"QUEUE_PROPERTIES"),
    ("memory_flags", r"CL_MEM_FLAGS"),
    ("status", r"EXECUTION_STATUS"),
    ("name", r"COMMAND_TYPE|CL_MEM_(ALLOC_)?TYPE\w*|(ADDRESS|ACCESS)_QUALIFIER|(ADDRESSING|FILTER)_MODE"),
)
_FAMILY_BY_PARAMETER = {
    "command_exec_callback_type": "status",
    "execution_status": "status",
    "errcode_ret": "error",
    "binary_status": "error",
}


def _meaning(key: Value) -> str:
    name = (name_of("name", key) or "") if isinstance(key, int) else ""
    return next((meaning for meaning, ending in _ANSWERS if re.search(f"(?:{ending})$", name)), "number")


def _named(family: str | None, number: int) -> str:
    if family in ("device_type", "queue_flags", "memory_flags", "map_flags", "migration_flags"):
        return flag_names(family, number)
    if family == "error":
        return error_name(number)
    name = name_of(family, number) if family in ("name", "status", "bool") else None
    return name or (hex(number) if family == "name" else str(number))


def _quoted(raw: bytes) -> str:
    return '"' + printable(decode(raw.replace(b"\\", b"\\\\"))).replace('"', '\\"') + '"'


def _untyped(raw: bytes) -> str:
    """OpenCL does not say what type a kernel argument has, so its bits stand first."""
    if len(raw) not in (1, 2, 4, 8):
        return f"<{raw.hex(' ', -4)}>"
    number = int.from_bytes(raw, "little", signed=len(raw) > 2)
    if abs(number) < 1 << (23 if len(raw) <= 4 else 52):
        return str(number)
    [real] = struct.unpack("<f" if len(raw) == 4 else "<d", raw)
    return f"0x{raw[::-1].hex()} /* {real:.7g}{'f' * (len(raw) == 4)} or {number} */"


class ArgumentText:
    def __init__(self, process: Process) -> None:
        self._labels: dict[int, str] = {}
        self._by_handle: dict[int, list[tuple[int, int]]] = {}
        self._now_ns = 0
        for batch in process.batches(OBJECTS, ["id", "kind", "name", "handle", "created_ns"]):
            for row in batch.to_pylist():
                name = f"<{printable(row['name'])}>" if row["name"] else ""
                self._labels[row["id"]] = f"{printable(row['kind'])}#{row['id']}{name}"
                bisect.insort(self._by_handle.setdefault(row["handle"], []), (row["created_ns"], row["id"]))

    def each(self, function: Function, values: Mapping[str, Value], start_ns: int) -> Iterator[str]:
        self._now_ns = start_ns
        for parameter in function.parameters:
            yield self._parameter(parameter, values)

    def plain(
        self, value: Value, show_number: Callable[[int], str] = str, show_bytes: Show | None = None
    ) -> str:
        match value:
            case None:
                return "NULL"
            case int():
                return show_number(value)
            case bytes():
                return show_bytes(value) if show_bytes else _untyped(value)
            case ObjectId():
                return self._labels.get(value.id, f"object#{value.id}")
            case EventId():
                return f"event#{value.id}"
            case Address():
                return self._address(value.value, "svm", "usm")
            case Truncated():
                whole = "" if value.length is None else f" /* {value.length:,} in all */"
                return f"{self.plain(value.start, show_number, show_bytes)}...{whole}"
        return f"[{', '.join(self.plain(item, show_number, show_bytes) for item in value)}]"

    def _address(self, address: int, *kinds: str) -> str:
        """The object that last had this handle, if it is of one of `kinds` or none are given."""
        owners = self._by_handle.get(address, [])
        index = bisect.bisect_left(owners, (self._now_ns + 1, 0))
        label = self._labels[owners[index - 1][1]] if index else ""
        if label and (not kinds or label.startswith(kinds)):
            return label
        return hex(address) if address else "NULL"

    def _parameter(self, parameter: Parameter, values: Mapping[str, Value]) -> str:
        value = values[parameter.name]
        number = NUMBERS.get(parameter.base)
        family = _FAMILY_BY_PARAMETER.get(parameter.name, number.family if number else None)
        if isinstance(value, tuple) and (structured := self._structure(parameter, value)):
            return structured
        if parameter.form is Form.TEXT or parameter.name == "header_include_names":
            return self.plain(value, show_bytes=_quoted)
        if parameter.name == "param_value":
            meaning = _meaning(values.get("param_name"))
            return self.plain(value, show_bytes=lambda raw: self._answer(meaning, raw))
        if parameter.name == "buffer_create_info" and isinstance(value, bytes) and len(value) == 16:
            return "{{origin={}, size={}}}".format(*struct.unpack("<QQ", value))
        text = self.plain(value, lambda item: _named(family, item))
        was_written = parameter.form is Form.REFERENCE and not isinstance(value, Address | None)
        return f"[{text}]" if was_written else text

    def _structure(self, parameter: Parameter, items: tuple[Value, ...]) -> str | None:
        def names(value: Value) -> str:
            return self.plain(value, lambda number: _named("name", number))

        if parameter.form is Form.PAIRS:
            pairs = zip_longest(items[::2], items[1::2])
            return "{" + ", ".join(f"{names(key)}={self._property(key, item)}" for key, item in pairs) + "}"
        if parameter.form is Form.PARTITION:
            return f"[{', '.join([*map(names, items[:1]), *map(self.plain, items[1:])])}]"
        if parameter.base == "cl_image_format":
            return (
                names(items).replace("[", "{").replace("]", "}")
                if parameter.form is Form.STRUCT
                else names(items)
            )
        if parameter.base == "cl_image_desc":
            fields = zip(_IMAGE_FIELDS.split(), items, strict=False)
            shown = (
                f"{key}={names(item) if key == 'type' else self.plain(item)}" for key, item in fields if item
            )
            return "{" + ", ".join(shown) + "}"
        return None

    def _property(self, key: Value, value: Value) -> str:
        meaning = _meaning(key)
        return self.plain(value, self._address if meaning == "handle" else lambda item: _named(meaning, item))

    def _answer(self, meaning: str, raw: bytes) -> str:
        if meaning == "text":
            return _quoted(raw.removesuffix(b"\0"))
        if len(raw) == 4:
            return f"[{_named(meaning, int.from_bytes(raw, 'little', signed=True))}]"
        if len(raw) % 8:
            return f"<{raw.hex(' ', -4)}>"
        words = [word for (word,) in struct.iter_unpack("<Q", raw)]
        return (
            f"[{', '.join(self._address(w) if meaning == 'handle' else _named(meaning, w) for w in words)}]"
        )
