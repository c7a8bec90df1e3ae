"""The loops over calls that native/calls.h declares."""

from functools import cache
from pathlib import Path
from typing import Any

import cffi
import numpy as np

from pyanalysis import native
from pyanalysis.trace.arrays import Ints

_MOST_OPEN = 1 << 21
_NEVER = np.iinfo(np.int64).max


@cache
def library() -> tuple[Any, Any]:
    header = (Path(__file__).parent / "native" / "calls.h").read_text()
    ffi = cffi.FFI()
    ffi.cdef("\n".join(line for line in header.splitlines() if not line.startswith("#")))
    return ffi, ffi.dlopen(str(native.analysis_library()))


def pointer(memory: Any) -> Any:
    """It does not keep the memory alive."""
    ffi, _ = library()
    return ffi.cast("void *", ffi.from_buffer(memory))


class Union:
    """The time that the calls of all threads cover, with overlaps counted once.

    Only what later calls may still overlap is kept. Past `_MOST_OPEN` intervals, the oldest overlap nothing.
    """

    def __init__(self) -> None:
        self._settled_ns = 0
        self._open = np.zeros((0, 2), np.int64)

    def add(self, starts: Ints, durations: Ints, horizon_ns: int | None) -> None:
        """No later call starts before `horizon_ns`; None if these are the last."""
        if (starts[1:] < starts[:-1]).any():
            order = np.argsort(starts, kind="stable")
            starts, durations = starts.take(order), durations.take(order)
        # An idle thread's batch may span the whole run: what lies beyond these calls is not gone through.
        reach = (
            self._open[:, 0].searchsorted(int(starts[-1]) + int(durations.max()), "right")
            if len(starts)
            else 0
        )
        near, far = self._open[:reach], self._open[reach:]
        united = np.empty((len(near) + len(starts), 2), np.int64)
        found = library()[1].clprof_unite(
            *(pointer(near), len(near), pointer(starts), pointer(durations), len(starts)),
            *(_NEVER if horizon_ns is None else horizon_ns, pointer(united)),
        )
        self._settled_ns += found.settled_ns
        self._open = np.concatenate([united[: found.open], far]) if found.open else far
        if len(self._open) > _MOST_OPEN:
            self._settled_ns += _length(self._open[:-_MOST_OPEN])
            self._open = self._open[-_MOST_OPEN:]

    @property
    def covered_ns(self) -> int:
        return self._settled_ns + _length(self._open)


def _length(intervals: Ints) -> int:
    return int((intervals[:, 1] - intervals[:, 0]).sum())
