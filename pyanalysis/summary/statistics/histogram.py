"""Durations summarised in bounded memory, so that summaries merge in any order to the same percentiles."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from pyanalysis.trace.storage.arrays import Ints

EXACT_UP_TO = 4096
"""More values than this are rounded to one of 128 steps between powers of two, so by at most 0.4%."""

_DROPPED_BITS = 16


def _nothing() -> Ints:
    return np.zeros(0, np.int64)


@dataclass(frozen=True, eq=False)
class Distribution:
    """Count, total, minimum and maximum are always exact."""

    count: int = 0
    total: int = 0
    minimum: int = 0
    maximum: int = 0
    values: Ints = field(default_factory=_nothing)
    """Ascending."""
    weights: Ints = field(default_factory=_nothing)
    """How many times each of `values` occurred."""

    @classmethod
    def of(cls, durations: Ints) -> Self:
        count = len(durations)
        if not count:
            return cls()
        if count <= EXACT_UP_TO:
            values, weights = np.sort(durations), np.ones(count, np.int64)
            return cls(count, int(values.sum()), int(values[0]), int(values[-1]), values, weights)
        total, minimum, maximum = int(durations.sum()), int(durations.min()), int(durations.max())
        return cls.of_steps(np.bincount(_steps(durations)), total, minimum, maximum)

    @classmethod
    def of_steps(cls, counts: Ints, total: int, minimum: int, maximum: int) -> Self:
        """A distribution from a histogram: `counts` says how many values fell on each step."""
        used = np.flatnonzero(counts)
        middles = ((used << _DROPPED_BITS) | (1 << (_DROPPED_BITS - 1))).astype(np.int32).view(np.float32)
        # Cutting off the fraction keeps small values exact, and each middle within its own step.
        values, weights = np.minimum(middles, 2.0**62).astype(np.int64), counts[used].astype(np.int64)
        return cls(int(weights.sum()), total, minimum, maximum, values, weights)

    @classmethod
    def merged(cls, distributions: Iterable[Self]) -> Self:
        parts = [part for part in distributions if part.count]
        if len(parts) <= 1:
            return parts[0] if parts else cls()
        count = sum(part.count for part in parts)
        values = np.concatenate([part.values for part in parts])
        if count <= EXACT_UP_TO:
            return cls.of(values)
        return cls.of_steps(
            np.bincount(_steps(values), np.concatenate([part.weights for part in parts])),
            sum(part.total for part in parts),
            min(part.minimum for part in parts),
            max(part.maximum for part in parts),
        )

    def percentile(self, percent: float) -> int | None:
        """Interpolated between neighbours, as numpy does; None if there are no values."""
        if not self.count:
            return None
        rank, part = divmod((self.count - 1) * percent / 100, 1)
        places = self._ranks.searchsorted([rank, min(rank + 1, self.count - 1)], side="right")
        below, above = self.values[places].tolist()
        return min(max(round(float(below + (above - below) * part)), self.minimum), self.maximum)

    @property
    def median(self) -> int | None:
        return self.percentile(50)

    @property
    def variance(self) -> float | None:
        """The sample variance; None with fewer than two values."""
        if self.count < 2:
            return None
        return float(((self.values - self.total / self.count) ** 2 * self.weights).sum()) / (self.count - 1)

    def between(self, first: int, end: int) -> Self:
        """The part that `values[first:end]` hold. Its total and extremes are as rounded as they are."""
        values, weights = self.values[first:end], self.weights[first:end]
        total = int((values * weights).sum())
        return type(self)(int(weights.sum()), total, int(values[0]), int(values[-1]), values, weights)

    @cached_property
    def _ranks(self) -> Ints:
        return np.cumsum(self.weights)


def _steps(values: Ints) -> Ints:
    """A float's leading bits are its step: the exponent and seven bits of the mantissa."""
    steps: Ints = values.astype(np.float32).view(np.int32) >> _DROPPED_BITS
    return steps.clip(0, None)
