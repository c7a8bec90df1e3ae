"""From a series of device-wide samples to one launch's totals."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pyanalysis.counters.source import Reading

BUSY = "gr__cycles_active.avg.pct_of_peak_sustained_elapsed"
DISPATCHES = "gr__dispatch_count.sum"
WATCHERS = (BUSY, DISPATCHES)
"""Read in every pass, to find the launch among the samples and to notice other work."""

_SAMPLES_A_LAUNCH = 16
_SHORTEST_INTERVAL_NS = 4_000
_LONGEST_INTERVAL_NS = 1_000_000
_LAUNCH_SLACK_NS = 50_000


@dataclass(frozen=True)
class Samples:
    start_ns: NDArray[np.int64]
    end_ns: NDArray[np.int64]
    values: dict[str, NDArray[np.float64]]
    interval_ns: int
    overflowed: bool


def interval_for(device_ns: int) -> int:
    """Short enough to cut the launch out of its surroundings, and never so long that a counter wraps."""
    return min(max(device_ns // _SAMPLES_A_LAUNCH, _SHORTEST_INTERVAL_NS), _LONGEST_INTERVAL_NS)


def _unit(metric: str) -> str:
    return metric.partition("__")[0].rpartition(".")[2]


def _is_count(metric: str) -> bool:
    return metric.endswith((".sum", ".avg"))


def _is_rate(metric: str) -> bool:
    return bool(re.search(r"\.(sum|avg)\.(per_second|\w+_elapsed)$", metric))


def denominator(metric: str) -> str | None:
    """What a ratio divides by. Weighting by it gives the ratio of the sums, not a mean of ratios."""
    if re.search(r"\.(sum|avg)\.\w+_active$", metric):
        return f"{_unit(metric)}__cycles_active.sum"
    if re.search(r"_t_sector_hit_rate(_realtime)?\.(pct|ratio)$", metric):
        return f"{_unit(metric)}__t_sectors.sum"
    return None


def can_total(metric: str) -> bool:
    return _is_count(metric) or _is_rate(metric) or denominator(metric) is not None


def with_companions(metrics: Sequence[str]) -> list[str]:
    """All that must be sampled in the pass that reads `metrics`."""
    return list(dict.fromkeys([*WATCHERS, *metrics, *filter(None, map(denominator, metrics))]))


def total(samples: Samples, metrics: Sequence[str], device_ns: int | None) -> Reading:
    """Sum the samples from the first to the last in which the GPU was busy."""
    busy = np.flatnonzero(samples.values[BUSY] > 0)
    if not busy.size:
        return Reading({}, samples.interval_ns, 0, overflowed=True)
    window = slice(busy[0], busy[-1] + 1)
    lengths = (samples.end_ns - samples.start_ns)[window]
    busy_ns = float(np.nansum(samples.values[BUSY][window] * lengths)) / 100
    launch_ns = device_ns or busy_ns
    values = {metric: _total(samples, metric, window, lengths / launch_ns) for metric in metrics}
    has_gap = bool(np.any(samples.start_ns[window][1:] > samples.end_ns[window][:-1]))
    return Reading(
        values={metric: value for metric, value in values.items() if value is not None},
        interval_ns=samples.interval_ns,
        samples=len(lengths),
        disturbed=bool(samples.values[DISPATCHES].sum() > 1 or busy_ns > 1.1 * launch_ns + _LAUNCH_SLACK_NS),
        overflowed=samples.overflowed or has_gap,
    )


def _total(samples: Samples, metric: str, window: slice, shares: NDArray[np.float64]) -> float | None:
    series = samples.values[metric][window]
    if weight := denominator(metric):
        weights = samples.values[weight][window]
        counted = (weights > 0) & np.isfinite(series)
        return float(np.average(series[counted], weights=weights[counted])) if counted.any() else None
    result = float(np.sum(series if _is_count(metric) else series * shares))
    return result if np.isfinite(result) else None
