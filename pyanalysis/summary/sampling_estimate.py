"""A kernel's device time where `--time-every` passed launches over, and how far off that may be.

Each shape is a stratum. Those with few times, as in a program that changes its size at every step, stand
in for the shapes that have none.
"""

import math
from collections.abc import Mapping
from functools import cached_property

from pyanalysis.summary.accumulators import CommandTally
from pyanalysis.summary.statistics.histogram import Distribution
from pyanalysis.trace.launches import LaunchKey

_MIN_FOR_A_SPREAD = 8
_Z_99 = 2.576
_LUCK = 3.9
"""Of a rare sort of launch that was timed k times, k + 2.576 √k + 3.9 may have been due, at 99% (Poisson)."""


class Estimate:
    def __init__(self, tallies: Mapping[LaunchKey, CommandTally]) -> None:
        self._tallies = tallies
        self.whole = CommandTally.merged(list(tallies.values()))
        self._rare = [one for one in tallies.values() if one.sample.count < _MIN_FOR_A_SPREAD]
        self._pool = Distribution.merged(one.sample for one in self._rare if self.whole.passed_over)
        self._is_pooled = self._pool.count >= _MIN_FOR_A_SPREAD

    @property
    def total_ns(self) -> int | None:
        if not self.whole.timed:
            return None
        return sum(tally.estimated_ns(self._stand_in_ns) for tally in self._tallies.values())

    def shape_ns(self, key: LaunchKey) -> int | None:
        """None if none of its launches was timed: what it adds to the total is then only an average."""
        tally = self._tallies[key]
        return tally.estimated_ns(self._stand_in_ns) if tally.timed else None

    @property
    def error_ns(self) -> int | None:
        """Half the width of a 99% confidence interval, if no launch lay far outside the timed ones' range.

        None where the timed launches cannot speak for the others.
        """
        every = self.whole.sample
        if every.count < _MIN_FOR_A_SPREAD or self._has_launches_unlike_the_timed():
            return None
        variance = luck_ns = 0.0
        for tally in self._tallies.values():
            if (sample := tally.sample).count >= _MIN_FOR_A_SPREAD:
                weight = tally.passed_over / sample.count
                variance += (sample.variance or 0) * tally.passed_over * (1 + weight)
                luck_ns = max(luck_ns, weight * _reach_ns(sample))
        unseen = sum(one.passed_over for one in self._rare if not one.sample.count)
        seen = [one for one in self._rare if one.sample.count]
        like = self._pool if self._is_pooled else every
        # Every shape without a time gets one mean, so their errors do not cancel.
        shared = unseen / like.count
        weights = [(one.sample.count, one.passed_over / one.sample.count + shared) for one in seen]
        squares = sum(count * weight**2 for count, weight in weights)
        variance += (like.variance or 0) * (squares + sum(one.passed_over for one in self._rare))
        luck_ns = max(luck_ns, max((weight for _, weight in weights), default=0) * _reach_ns(like))
        unknown_ns = 0 if self._is_pooled else unseen * (every.percentile(99) or 0)
        return round(_Z_99 * math.sqrt(variance) + _LUCK * luck_ns + unknown_ns)

    @cached_property
    def _stand_in_ns(self) -> float:
        if self._is_pooled:
            return self._pool.total / self._pool.count
        return self.whole.mean_ns or self.whole.firsts.median or 0

    def _has_launches_unlike_the_timed(self) -> bool:
        """Those past `--max-size`, whose spread was not kept, or a shape well beyond all that have times."""
        if any(one.dropped and one.passed_over for one in self._tallies.values()):
            return True
        sizes = [(math.prod(key.global_size), one) for key, one in self._tallies.items()]
        largest = max(size for size, one in sizes if one.sample.count)
        unseen = (size for size, one in sizes if one.passed_over and not one.sample.count)
        return max(unseen, default=0) > largest * (2 if self._is_pooled else 1)


def _reach_ns(sample: Distribution) -> float:
    """How far from their mean the timed launches went."""
    mean_ns = sample.total / sample.count
    return max(sample.most - mean_ns, mean_ns - sample.least)
