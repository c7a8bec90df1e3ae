"""The analysis loops in native/, called with numpy arrays."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np
import numpy.typing as npt

from pyanalysis.fastpath.library import bound, pointer

U32s = npt.NDArray[np.uint32]
U64s = npt.NDArray[np.uint64]
I64s = npt.NDArray[np.int64]
WaveCosts = npt.NDArray[np.void]

PATTERNS = ("one-lane", "broadcast", "contiguous", "misaligned", "stride", "uneven", "scattered")
SLICE_LANES = 64
"""Work-items are sampled in slices of this many, which hold whole waves of every architecture."""
NO_REGION = 0xFFF

_HEADER = "analysis.h"
RECORD_BYTES = 24
_REQUEST = np.dtype([("lanes", "u8"), *((name, "u4") for name in ("site", "group", "slice", "step"))])
_SMALL_FIELDS = ("first_lane", "lanes", "pattern", "transactions", "fewest", "used_bytes", "moved_bytes", "_")
_WAVE_COST = np.dtype([("row", "i8"), ("pattern_bytes", "i8"), *((name, "u4") for name in _SMALL_FIELDS)])


class RuleKind(IntEnum):
    SEGMENTS = 0
    IN_ORDER = 1
    SHRINKING = 2
    BANKS = 3
    PATTERN = 4
    BRANCH = 5


@dataclass(frozen=True)
class Rules:
    """`struct rules` of native/analysis.h."""

    kind: RuleKind
    wave_size: int
    lanes: int = 1
    shift: int = 0
    width: int = 1
    segment_bytes: int = 1
    banks: int = 1
    bank_words: int = 1
    sharing: int = 0


@dataclass(frozen=True)
class Requests:
    """The columns of `accesses`."""

    site: U32s
    group: U32s
    slice: U32s
    step: U32s
    lanes: U64s
    region: U32s
    offsets: I64s
    addresses: U64s

    def evaluate(self, rows: I64s, rules: Rules) -> WaveCosts:
        """One `struct wave_cost` for each wave that has a lane in `rows`."""
        ffi, library = bound(_HEADER)
        costs = np.empty(len(rows) * (SLICE_LANES // rules.wave_size), _WAVE_COST)
        given = ffi.new("struct rules *", asdict(rules))
        count = library.clprof_evaluate(self._sample, pointer(rows), len(rows), given, pointer(costs))
        if count < 0:
            raise ValueError(f"these rules cannot be applied: {rules}")
        return costs[:count]

    def signature(self, rows: I64s) -> int:
        return int(bound(_HEADER)[1].clprof_signature(self._sample, pointer(rows), len(rows)))

    @cached_property
    def _sample(self) -> Any:
        arrays: list[npt.NDArray[Any]] = [self.lanes, self.step, self.offsets, self.addresses]
        return bound(_HEADER)[0].new(
            "struct sample *", [*map(pointer, arrays), len(self.lanes), len(self.addresses)]
        )


def group_records(records: npt.NDArray[np.uint8], bases: Sequence[int]) -> Requests:
    """Sorted, so that the result does not depend on the order in which the device ran the work-groups."""
    library = bound(_HEADER)[1]
    count = len(records) // RECORD_BYTES
    requests, request_of = np.empty(count, _REQUEST), np.empty(count, np.uint32)
    found = library.clprof_group_records(pointer(records), count, pointer(requests), pointer(request_of))
    if found < 0:
        raise MemoryError
    requests = requests[:found]
    order = np.lexsort([requests[name] for name in ("step", "slice", "group", "site")])
    lengths = np.unpackbits(requests["lanes"][order].view(np.uint8)).reshape(found, SLICE_LANES).sum(axis=1)
    offsets = np.concatenate(([0], np.cumsum(lengths, dtype=np.int64)))
    starts = np.empty(found, np.int64)
    starts[order] = offsets[:-1]
    given = np.array(bases, np.uint64)
    addresses = np.empty(count, np.uint64)
    regions = np.empty(found, np.uint32)
    library.clprof_place_records(
        pointer(records),
        count,
        *map(pointer, (requests, request_of, starts, given)),
        len(given),
        *map(pointer, (addresses, regions)),
    )
    columns = {name: requests[name][order] for name in ("site", "group", "slice", "step", "lanes")}
    return Requests(**columns, region=regions[order], offsets=offsets, addresses=addresses)


def count_marks(words: U32s, first_bit: int, end_bit: int) -> list[int]:
    """Bytes read, written, and either."""
    counts = np.zeros(3, np.int64)
    bound(_HEADER)[1].clprof_count_marks(pointer(words), len(words) // 2, first_bit, end_bit, pointer(counts))
    return list(map(int, counts))
