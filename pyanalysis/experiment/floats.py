"""Which bytes of a kernel's memory are floating-point numbers, so that only those get a tolerance."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyopencl as cl
from clang import cindex

from pyanalysis.instrument.frontend import declarations
from pyanalysis.instrument.frontend.launch import TranslationUnit
from pyanalysis.trace.checkpoints import Image

_TypeKind = cindex.TypeKind
_WIDTHS = {_TypeKind.HALF: 2, _TypeKind.FLOAT16: 2, _TypeKind.FLOAT: 4, _TypeKind.DOUBLE: 8}
_SEQUENCES = (_TypeKind.EXTVECTOR, _TypeKind.VECTOR, _TypeKind.CONSTANTARRAY)
_PIXEL_WIDTHS: dict[int, int] = {cl.channel_type.HALF_FLOAT: 2, cl.channel_type.FLOAT: 4}


@dataclass(frozen=True)
class Layout:
    """An array's element."""

    size_bytes: int
    floats: tuple[tuple[int, int], ...]
    """The offset and the width of each floating-point number in it."""

    def starts(self, width: int) -> np.typing.NDArray[np.bool_]:
        """For each byte of the element, whether a number of that width starts there."""
        mask = np.zeros(self.size_bytes, np.bool_)
        mask[[offset for offset, own in self.floats if own == width]] = True
        return mask


def image_layout(image: Image) -> Layout | None:
    width = _PIXEL_WIDTHS.get(image.data_type)
    return Layout(width, ((0, width),)) if width else None


def pointer_layouts(
    queue: cl.CommandQueue, units: Sequence[TranslationUnit], kernel_name: str
) -> dict[int, Layout]:
    """What each pointer argument points to, by its index; nothing if the source cannot be parsed."""
    for cursor in declarations.top_level(queue, units):
        if cursor.kind == cindex.CursorKind.FUNCTION_DECL and cursor.spelling == kernel_name:
            pointees = (one.type.get_canonical().get_pointee() for one in cursor.get_arguments())
            return {
                index: Layout(pointee.get_size(), tuple(_floats(pointee, 0)))
                for index, pointee in enumerate(pointees)
                if pointee.kind != _TypeKind.INVALID and pointee.get_size() > 0
            }
    return {}


def _floats(declared: cindex.Type, offset: int) -> Iterator[tuple[int, int]]:
    kind = (actual := declared.get_canonical()).kind
    if kind in _WIDTHS:
        yield offset, _WIDTHS[kind]
    elif kind in _SEQUENCES:
        step = actual.element_type.get_size()
        for place in range(offset, offset + actual.get_size(), max(step, 1)):
            yield from _floats(actual.element_type, place)
    elif kind == _TypeKind.RECORD:
        for member in actual.get_fields():
            yield from _floats(member.type, offset + member.get_field_offsetof() // 8)
