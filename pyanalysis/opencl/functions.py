"""Reads core.txt and extensions.txt, in which a function is `name(parameters) -> type`.

Parameters are C declarations. After a pointer, brackets say how far it reaches: `[3]` or `[count]` elements
(bytes for `void`), `[pairs]` of keys and values up to a key of 0, or a `[list]` of partition properties.
WAIT, INFO and ERROR stand for the usual runs of parameters, and `...` for parameters that are passed on
unread. `reserved` holds a slot of the dispatch table that Linux does not use.
"""

import re
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache
from pathlib import Path

from pyanalysis.opencl.types import CALLBACKS, HANDLES, STRUCTS

_RUNS = {
    "WAIT": "cl_uint num_events_in_wait_list, const cl_event *event_wait_list[num_events_in_wait_list], "
    "cl_event *event",
    "INFO": "size_t param_value_size, void *param_value[param_value_size], size_t *param_value_size_ret",
    "ERROR": "cl_int *errcode_ret",
}
_FUNCTION = re.compile(r"(\w+)\((.*)\) -> (.+)")
_PARAMETER = re.compile(r"(.+?) ?(\w+)(?:\[(\w+)\])?")
_INPUTS_WITHOUT_CONST = ("args", "queues", "svm_pointers")


class Form(Enum):
    """How a parameter is packed."""

    NUMBER = auto()
    HANDLE = auto()
    ADDRESS = auto()
    TEXT = auto()
    BYTES = auto()
    STRUCT = auto()
    ARRAY = auto()
    PAIRS = auto()
    PARTITION = auto()
    REFERENCE = auto()
    """A pointer to one output."""


@dataclass(frozen=True)
class Parameter:
    name: str
    c_type: str
    extent: str | None = None

    @property
    def base(self) -> str:
        """The type without `const` and one `*`."""
        return self.c_type.removeprefix("const ").removesuffix("*").strip()

    @property
    def form(self) -> Form:
        if not self.c_type.endswith("*"):
            plain = Form.ADDRESS if self.c_type in CALLBACKS else Form.NUMBER
            return Form.HANDLE if self.c_type in HANDLES else plain
        if self.base == "void":
            return Form.BYTES if self.extent else Form.ADDRESS
        if self.extent:
            return {"pairs": Form.PAIRS, "list": Form.PARTITION}.get(self.extent, Form.ARRAY)
        if self.base == "char":
            return Form.TEXT
        return Form.STRUCT if self.base in STRUCTS else Form.REFERENCE

    @property
    def is_output(self) -> bool:
        writable = not self.c_type.startswith("const") and self.name not in _INPUTS_WITHOUT_CONST
        return writable and self.form in (Form.BYTES, Form.ARRAY, Form.REFERENCE)


@dataclass(frozen=True)
class Function:
    name: str
    parameters: tuple[Parameter, ...] = ()
    returns: str = "void"
    is_reserved: bool = False
    is_open_ended: bool = False

    @property
    def returned(self) -> Parameter | None:
        """The return value, unless it is an error code or nothing."""
        return None if self.returns in ("cl_int", "void") else Parameter("returned", self.returns)

    def has(self, parameter: str) -> bool:
        return any(candidate.name == parameter for candidate in self.parameters)


def _parameter(declaration: str) -> Parameter:
    match = _PARAMETER.fullmatch(declaration)
    assert match, declaration
    return Parameter(match[2], match[1], match[3])


def _function(line: str) -> Function:
    if line.startswith("reserved "):
        return Function(line.removeprefix("reserved "), is_reserved=True)
    match = _FUNCTION.fullmatch(line)
    assert match, line
    declarations = re.sub("|".join(_RUNS), lambda run: _RUNS[run[0]], match[2]).split(", ")
    parameters = tuple(_parameter(text) for text in declarations if text not in ("", "..."))
    return Function(match[1], parameters, match[3], is_open_ended="..." in declarations)


def _read(name: str) -> tuple[Function, ...]:
    lines = re.sub(r"\n +", " ", Path(__file__).with_name(name).read_text()).splitlines()
    return tuple(_function(line) for line in lines if line and not line.startswith("#"))


@cache
def core() -> tuple[Function, ...]:
    """The dispatch table, slot by slot."""
    return _read("core.txt")


@cache
def functions() -> dict[str, Function]:
    """The dispatch table and then the extensions, by name."""
    return {function.name: function for function in core() + _read("extensions.txt")}
