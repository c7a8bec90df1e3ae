"""How much time a stream of intervals covers, with overlaps counted once."""

from dataclasses import dataclass

import numpy as np

from pyanalysis.trace.storage.arrays import Ints

_MAX_GAPS = 5


@dataclass(frozen=True, order=True)
class Gap:
    duration_ns: int
    start_ns: int


class IntervalUnion:
    """Memory is bounded by settling old intervals, so they should come roughly in order of time.

    One that arrives after `open_intervals` later ones is taken to overlap nothing.
    """

    def __init__(self, open_intervals: int = 1 << 16) -> None:
        self._open_intervals = open_intervals
        self._starts: Ints = np.zeros(0, np.int64)
        self._ends: Ints = np.zeros(0, np.int64)
        self._settled_ns = 0
        self._settled_gaps: list[Gap] = []
        self._first_ns: int | None = None

    def add(self, starts: Ints, ends: Ints) -> None:
        if not len(starts):
            return
        starts, ends = disjoint(np.concatenate([self._starts, starts]), np.concatenate([self._ends, ends]))
        self._first_ns = int(starts[0]) if self._first_ns is None else min(self._first_ns, int(starts[0]))
        if (old := len(starts) - self._open_intervals) > 0:
            self._settled_ns += int(ends[:old].sum() - starts[:old].sum())
            self._settled_gaps = _longest(self._settled_gaps, starts[: old + 1], ends[: old + 1])
            starts, ends = starts[old:].copy(), ends[old:].copy()
        self._starts, self._ends = starts, ends

    @property
    def span_ns(self) -> int:
        """The time from the first start to the last end."""
        return 0 if self._first_ns is None else int(self._ends[-1]) - self._first_ns

    @property
    def covered_ns(self) -> int:
        return min(self._settled_ns + int((self._ends - self._starts).sum()), self.span_ns)

    @property
    def median_gap_ns(self) -> int | None:
        """The median gap between the intervals that are not yet settled."""
        gaps = np.sort(self._starts[1:] - self._ends[:-1])
        return int(gaps[(len(gaps) - 1) // 2]) if len(gaps) else None

    @property
    def longest_gaps(self) -> tuple[Gap, ...]:
        """The longest first, with times counted from the first start."""
        gaps = _longest(self._settled_gaps, self._starts, self._ends)
        return tuple(Gap(gap.duration_ns, gap.start_ns - (self._first_ns or 0)) for gap in gaps)


def disjoint(starts: Ints, ends: Ints) -> tuple[Ints, Ints]:
    if (starts[1:] >= ends[:-1]).all():
        return starts, ends
    # The union does not depend on which end goes with which start. A stable sort merges ordered runs fast.
    starts, ends = np.sort(starts, kind="stable"), np.sort(ends, kind="stable")
    apart = starts[1:] > ends[:-1]
    return starts[np.concatenate([[True], apart])], ends[np.concatenate([apart, [True]])]


def _longest(known: list[Gap], starts: Ints, ends: Ints) -> list[Gap]:
    lengths = starts[1:] - ends[:-1]
    places = np.flatnonzero(lengths > (known[-1].duration_ns if len(known) == _MAX_GAPS else 0))
    if len(places) > _MAX_GAPS:
        places = places[np.argpartition(lengths[places], -_MAX_GAPS)[-_MAX_GAPS:]]
    found = [Gap(int(lengths[place]), int(ends[place])) for place in places]
    return sorted([*known, *found], reverse=True)[:_MAX_GAPS]
