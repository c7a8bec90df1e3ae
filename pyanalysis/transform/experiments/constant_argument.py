"""Make a scalar argument that never changed a constant, which the compiler can fold."""

import struct
from collections.abc import Iterator

import numpy as np

from pyanalysis.instrument.frontend.syntax import Kind, Node
from pyanalysis.profile.finding import DIVISION
from pyanalysis.transform.change import Change, Stage
from pyanalysis.transform.effects import is_changed
from pyanalysis.transform.kernel import KernelSource

_FORMATS = {
    "int": "i",
    "uint": "I",
    "long": "q",
    "ulong": "Q",
    "short": "h",
    "ushort": "H",
    "char": "b",
    "uchar": "B",
    "float": "f",
    "double": "d",
}
_SUFFIXES = {"uint": "U", "long": "L", "ulong": "UL", "float": "f"}
_OPERATORS = (Kind.BINARY_OPERATOR, Kind.COMPOUND_ASSIGNMENT_OPERATOR)
_MIN_GAIN = 1.1
"""The kernel is then wrong for any other value, which a small gain is not worth."""


def changes(kernel: KernelSource) -> Iterator[Change]:
    history, body = kernel.recorded.arguments, kernel.entry.body
    first = kernel.unit.span(body.children[0]) if body and body.children else None
    # A pragma before the first statement must keep its place, and a macro may hold the whole body.
    if not (kernel.is_editable and body and first and (whole := kernel.unit.plain_span(body))):
        return
    if b"#" in whole.content[whole.start : first.start]:
        return
    for index, parameter in enumerate(kernel.entry.parameters):
        kind, name = parameter.type.builtin_name or "", kernel.unit.name_span(parameter)
        value = _literal(kind, history.constant(index))
        if not (name and value and kernel.uses(kernel.entry, parameter)) or is_changed(
            kernel, kernel.entry, parameter
        ):
            continue
        declaration = f"const {kind} {parameter.name} = {value};".encode()
        divides = kind not in ("float", "double") and _is_divisor(kernel, parameter)
        yield Change(
            "costly-operation" if divides else "constant-argument",
            f"Make `{parameter.name}` the constant {value}",
            cause="It divides integers by a value that the compiler does not know."
            if divides
            else "The compiler cannot fold an argument that never changes.",
            slot=f"constant {index}",
            stage=Stage.SOURCE if divides else Stage.CONSTANTS,
            splices=(
                name.after(b"_unused"),
                first.before(
                    declaration + (first.new_line if first.begins_line else b" "), index - len(history.values)
                ),
            ),
            assumption=f"`{parameter.name}` is always {value}, {kernel.recorded.as_recorded}.",
            constant=(index, history.constant(index) or b""),
            is_probe=divides,
            min_gain=_MIN_GAIN,
            replaces_advice=(DIVISION,) * divides,
        )


def _is_divisor(kernel: KernelSource, parameter: Node) -> bool:
    users = (kernel.user(use) for use in kernel.uses(kernel.entry, parameter))
    return any(
        user.kind in _OPERATORS
        and user.operator in ("/", "%", "/=", "%=")
        and use is user.children[1]
        and not user.type.precision
        for user, use in users
    )


def _literal(kind: str, given: bytes | None) -> str | None:
    if kind not in _FORMATS or given is None or len(given) != struct.calcsize(_FORMATS[kind]):
        return None
    [value] = struct.unpack(_FORMATS[kind], given)
    if not np.isfinite(float(value)):
        return None
    # The shortest digits that give the same bits.
    return f"{np.float32(value) if kind == 'float' else value!s}{_SUFFIXES.get(kind, '')}"
