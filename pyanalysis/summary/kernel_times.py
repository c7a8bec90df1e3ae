"""Each kernel's total device time and its rank, for the report and for replay alike.

Where `--time-every` left launches unsampled, the total is an estimate with a bound. Each shape of each
process is a stratum. Shapes with few times, as in a program that changes its size at every step, are pooled
to give a mean for the shapes that have none.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property

from pyanalysis.summary.accumulators import CommandStats, merge_by_key
from pyanalysis.summary.launch_scan import Launches
from pyanalysis.summary.statistics.histogram import Distribution
from pyanalysis.trace.kernels import Kernel
from pyanalysis.trace.launches import LaunchKey

_MIN_FOR_A_VARIANCE = 8
_Z_99 = 2.576
_POISSON_MARGIN = 3.9
"""A rare kind of launch that was timed k times has a mean count of at most k + 2.576 √k + 3.9, at 99%."""


class KernelTime:
    """One kernel's launches, from the shapes that each process launched it with."""

    def __init__(self, *by_process: Mapping[LaunchKey, CommandStats]) -> None:
        self.shapes = merge_by_key(by_process)
        self.whole = CommandStats.merged(list(self.shapes.values()))
        self._rare = [one for one in self.shapes.values() if one.sample.count < _MIN_FOR_A_VARIANCE]
        self._pool = Distribution.merged(one.sample for one in self._rare if self.whole.unsampled)
        self._is_pooled = self._pool.count >= _MIN_FOR_A_VARIANCE
        self._shape_ns: Counter[LaunchKey] = Counter()
        for shapes in by_process:
            self._shape_ns.update({key: self.part_ns(key, stats) for key, stats in shapes.items()})
        self.total_ns = self._shape_ns.total() if self.whole.timed else None
        self._work_items = Counter(
            {key: math.prod(key.global_size) * one.count for key, one in self.shapes.items()}
        )

    def part_ns(self, key: LaunchKey, part: CommandStats) -> int:
        """What one process's launches of a shape add to the total."""
        return part.estimated_ns(self.shapes[key].mean_ns or self._default_mean_ns)

    def shape_ns(self, key: LaunchKey) -> int | None:
        """None if none of its launches was timed: what it adds to the total is then only an average."""
        return self._shape_ns[key] if self.shapes[key].timed else None

    @cached_property
    def fractions(self) -> dict[LaunchKey, float]:
        """Each shape's share of the time, or of the work-items if there is no time. The hottest is first."""
        weights = self._shape_ns if self.total_ns else self._work_items
        order = sorted(self.shapes, key=lambda key: (-(self.shape_ns(key) or 0), -self._work_items[key]))
        total = weights.total() or 1
        return {key: weights[key] / total for key in order}

    @property
    def sort_key(self) -> tuple[int, int]:
        """The hottest sorts first. Kernels with no times follow, by their work-items."""
        return -(self.total_ns or 0), 0 if self.total_ns else -self._work_items.total()

    @property
    def error_ns(self) -> int | None:
        """Half the width of a 99% confidence interval, if no launch lay far outside the timed ones' range.

        None where the timed launches cannot speak for the others.
        """
        every = self.whole.sample
        if every.count < _MIN_FOR_A_VARIANCE or self._is_sample_unrepresentative():
            return None
        variance = outlier_ns = 0.0
        for stats in self.shapes.values():
            if (sample := stats.sample).count >= _MIN_FOR_A_VARIANCE:
                weight = stats.unsampled / sample.count
                variance += (sample.variance or 0) * stats.unsampled * (1 + weight)
                outlier_ns = max(outlier_ns, weight * _max_deviation_ns(sample))
        unseen = sum(one.unsampled for one in self._rare if not one.sample.count)
        seen = [one for one in self._rare if one.sample.count]
        like = self._pool if self._is_pooled else every
        # Every shape without a time gets one mean, so their errors do not cancel.
        shared = unseen / like.count
        weights = [(one.sample.count, one.unsampled / one.sample.count + shared) for one in seen]
        squares = sum(count * weight**2 for count, weight in weights)
        variance += (like.variance or 0) * (squares + sum(one.unsampled for one in self._rare))
        outlier_ns = max(
            outlier_ns, max((weight for _, weight in weights), default=0) * _max_deviation_ns(like)
        )
        unknown_ns = 0 if self._is_pooled else unseen * (every.percentile(99) or 0)
        return round(_Z_99 * math.sqrt(variance) + _POISSON_MARGIN * outlier_ns + unknown_ns)

    @cached_property
    def _default_mean_ns(self) -> float:
        if self._is_pooled:
            return self._pool.total / self._pool.count
        return self.whole.mean_ns or self.whole.firsts.median or 0

    def _is_sample_unrepresentative(self) -> bool:
        """Whether unsampled launches lie past `--max-size`, or have a shape far beyond the timed ones."""
        if any(one.dropped and one.unsampled for one in self.shapes.values()):
            return True
        sizes = [(math.prod(key.global_size), one) for key, one in self.shapes.items()]
        largest = max(size for size, one in sizes if one.sample.count)
        unseen = (size for size, one in sizes if one.unsampled and not one.sample.count)
        return max(unseen, default=0) > largest * (2 if self._is_pooled else 1)


def kernel_times(by_process: Sequence[Launches]) -> dict[Kernel, KernelTime]:
    """Every launched kernel, the hottest first."""
    kernels = {kernel.id: kernel for launches in by_process for kernel in launches.kernels.values()}
    parts: dict[str, dict[int, dict[LaunchKey, CommandStats]]] = {}
    for index, launches in enumerate(by_process):
        for key, stats in launches.shapes.items():
            parts.setdefault(key.kernel_id, {}).setdefault(index, {})[key] = stats
    times = {kernels[kernel_id]: KernelTime(*own.values()) for kernel_id, own in parts.items()}
    return dict(sorted(times.items(), key=lambda pair: (pair[1].sort_key, pair[0].name, pair[0].id)))


def _max_deviation_ns(sample: Distribution) -> float:
    """How far from their mean the timed launches went."""
    mean_ns = sample.total / sample.count
    return max(sample.maximum - mean_ns, mean_ns - sample.minimum)
