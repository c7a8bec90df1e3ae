"""The bitmap in which the counting pass marks each global byte that it reads or writes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyopencl as cl

from pyanalysis.fastpath.accesses import count_marks
from pyanalysis.instrument.frontend.launch import Extent

_WORD_BITS = 32
_PAIR_BYTES = 8
_PIECE_PAIRS = 1 << 21


@dataclass(frozen=True)
class Marks:
    read: int
    written: int
    either: int
    written_by_region: list[int | None]


class Bitmap:
    """Regions that overlap share their bits."""

    def __init__(self, extents: Sequence[Extent | None]) -> None:
        self._extents = extents
        self.first_bits = [0] * len(extents)
        self._pairs = 0
        for memory in sorted({extent.memory for extent in extents if extent}):
            members = {i: extent for i, extent in enumerate(extents) if extent and extent.memory == memory}
            lowest = min(extent.offset for extent in members.values())
            highest = max(extent.offset + extent.size for extent in members.values())
            for index, extent in members.items():
                self.first_bits[index] = self._pairs * _WORD_BITS + extent.offset - lowest
            self._pairs += -(-(highest - lowest) // _WORD_BITS)

    @property
    def size(self) -> int:
        return max(self._pairs, 1) * _PAIR_BYTES

    def count(self, queue: cl.CommandQueue, buffer: cl.Buffer) -> Marks:
        totals = np.zeros(3, np.int64)
        written = [0] * len(self._extents)
        for first in range(0, self._pairs, _PIECE_PAIRS):
            piece = np.empty(2 * min(_PIECE_PAIRS, self._pairs - first), np.uint32)
            cl.enqueue_copy(queue, piece, buffer, src_offset=first * _PAIR_BYTES)
            bits = len(piece) // 2 * _WORD_BITS
            totals += (whole := count_marks(piece, 0, bits))
            for index, extent in enumerate(self._extents):
                start = self.first_bits[index] - first * _WORD_BITS
                end = start + (extent.size if extent else 0)
                written[index] += (whole if start <= 0 and end >= bits else count_marks(piece, start, end))[1]
        by_region = [count if extent else None for count, extent in zip(written, self._extents, strict=True)]
        return Marks(int(totals[0]), int(totals[1]), int(totals[2]), by_region)
