"""A kernel's parameters as its source declares them, through macros and typedefs."""

from collections.abc import Sequence

import pyopencl as cl
from clang import cindex

from pyanalysis.experiment.arguments import Parameter
from pyanalysis.instrument.frontend import declarations
from pyanalysis.instrument.frontend.launch import TranslationUnit
from pyanalysis.instrument.frontend.syntax import Space

_Kind = cindex.TypeKind
_FORMATS = {
    **dict.fromkeys((_Kind.CHAR_S, _Kind.SCHAR), "b"),
    **dict.fromkeys((_Kind.CHAR_U, _Kind.UCHAR), "B"),
    **dict.fromkeys((_Kind.HALF, _Kind.FLOAT16), "e"),
    **{_Kind.SHORT: "h", _Kind.USHORT: "H", _Kind.INT: "i", _Kind.UINT: "I", _Kind.ENUM: "i"},
    **{_Kind.LONG: "q", _Kind.ULONG: "Q", _Kind.FLOAT: "f", _Kind.DOUBLE: "d"},
}


def parameters_of(queue: cl.CommandQueue, units: Sequence[TranslationUnit], kernel: str) -> list[Parameter]:
    """Nothing if the source cannot be parsed."""
    for cursor in declarations.top_level(queue, units):
        is_function = cursor.kind == cindex.CursorKind.FUNCTION_DECL
        if is_function and cursor.spelling == kernel and cursor.is_definition():
            return list(map(_parameter, cursor.get_arguments()))
    return []


def _parameter(cursor: cindex.Cursor) -> Parameter:
    actual = cursor.type.get_canonical()
    is_pointer = actual.kind in (_Kind.POINTER, _Kind.INCOMPLETEARRAY, _Kind.CONSTANTARRAY)
    is_vector = actual.kind == _Kind.EXTVECTOR
    inner = actual.get_pointee() if actual.kind == _Kind.POINTER else actual
    return Parameter(
        name=cursor.spelling,
        type=" ".join(word for word in cursor.type.spelling.split() if word not in ("const", "__private")),
        is_local=is_pointer and inner.get_address_space() == Space.LOCAL,
        is_pointer=is_pointer,
        format=_FORMATS.get(actual.element_type.get_canonical().kind if is_vector else actual.kind),
        elements=actual.element_count if is_vector else 1,
        size_bytes=actual.get_size(),
    )
