"""From a series of device-wide samples to one launch's totals."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from pyanalysis.counters.source import CounterReading

BUSY = "gr__cycles_active.avg.pct_of_peak_sustained_elapsed"
DISPATCHES = "gr__dispatch_count.sum"
ACTIVITY_METRICS = (BUSY, DISPATCHES)
"""These are read in every pass, to find the launch among the samples and to notice other work."""

_SAMPLES_PER_LAUNCH = 16
_MIN_INTERVAL_NS = 4_000
_MAX_INTERVAL_NS = 10_000_000
_IDLE_PERCENT = 10
"""An idle H100 reads 2.8."""
_LAUNCH_SLACK_NS = 30_000
"""The GPU's own work around a launch stays under this, and a switch to another program does not."""
_QUIET_DRAM_BYTES_PER_NS = 10


@dataclass(frozen=True)
class Samples:
    start_ns: NDArray[np.int64]
    end_ns: NDArray[np.int64]
    values: dict[str, NDArray[np.float64]]
    interval_ns: int
    overflowed: bool


def interval_for(device_ns: int) -> int:
    """A sampling interval short enough to isolate the launch, and long enough to keep the samples few."""
    return min(max(device_ns // _SAMPLES_PER_LAUNCH, _MIN_INTERVAL_NS), _MAX_INTERVAL_NS)


def _unit(metric: str) -> str:
    return metric.partition("__")[0].rpartition(".")[2]


def _is_count(metric: str) -> bool:
    return metric.endswith((".sum", ".avg"))


def denominator(metric: str) -> str | None:
    """What a ratio divides by. Weighting by it gives the ratio of the sums, not a mean of ratios."""
    if re.search(r"\.(sum|avg)\.\w+_active$", metric):
        return f"{_unit(metric)}__cycles_active.sum"
    if re.search(r"_t_sector_hit_rate(_realtime)?\.(pct|ratio)$", metric):
        return f"{_unit(metric)}__t_sectors.sum"
    return None


def can_total(metric: str) -> bool:
    is_rate = bool(re.search(r"\.(sum|avg)\.(per_second|\w+_elapsed)$", metric))
    return _is_count(metric) or is_rate or denominator(metric) is not None


def with_dependencies(metrics: Sequence[str]) -> list[str]:
    """All that must be sampled in the pass that reads `metrics`."""
    return list(dict.fromkeys([*ACTIVITY_METRICS, *metrics, *filter(None, map(denominator, metrics))]))


def _launch_window(busy: NDArray[np.bool_], dispatches: NDArray[np.float64]) -> slice | None:
    """From the first dispatch to the idle sample that follows the last, which may hold the launch's end."""
    starts = np.flatnonzero(dispatches > 0)
    if not starts.size:
        return None
    idle = np.flatnonzero(~busy[starts[-1] + 1 :])
    return slice(starts[0], starts[-1] + idle[0] + 2 if idle.size else len(busy))


def _is_disturbed(samples: Samples, window: slice, device_ns: int | None) -> bool:
    """Other work shows as activity beside the launch, or as a window longer than the launch."""
    lengths, percent = samples.end_ns - samples.start_ns, samples.values[BUSY]
    beside = np.ones(len(lengths), bool)
    beside[window] = False
    if np.sum((lengths * percent / 100)[beside & (percent > _IDLE_PERCENT)]) > _LAUNCH_SLACK_NS:
        return True
    if device_ns and lengths[window].sum() > device_ns + 3 * lengths.max() + _LAUNCH_SLACK_NS:
        return True
    # Another program's copies keep no SM busy.
    dram = [series for name, series in samples.values.items() if re.fullmatch(r"dram__bytes\w*\.sum", name)]
    return any(series[beside].sum() > _QUIET_DRAM_BYTES_PER_NS * lengths[beside].sum() for series in dram)


def total(samples: Samples, metrics: Sequence[str], device_ns: int | None) -> CounterReading:
    """Cut the launch out of the samples, and sum it."""
    # The first sample holds all that happened between configuring the sampler and starting it.
    later = {name: series[1:] for name, series in samples.values.items()}
    samples = replace(samples, start_ns=samples.start_ns[1:], end_ns=samples.end_ns[1:], values=later)
    busy = samples.values[BUSY] > _IDLE_PERCENT
    window = _launch_window(busy, samples.values[DISPATCHES])
    if window is None:
        return CounterReading({}, samples.interval_ns, 0, overflowed=True)
    lengths = (samples.end_ns - samples.start_ns)[window]
    busy_ns = np.sum(samples.values[BUSY][window] * lengths) / 100
    values = {metric: _total(samples, metric, window, lengths / busy_ns) for metric in metrics}
    has_gap = bool(np.any(samples.start_ns[window][1:] > samples.end_ns[window][:-1]))
    return CounterReading(
        values={metric: value for metric, value in values.items() if value is not None},
        interval_ns=samples.interval_ns,
        samples=len(lengths),
        disturbed=_is_disturbed(samples, window, device_ns),
        overflowed=samples.overflowed or has_gap,
    )


def _total(samples: Samples, metric: str, window: slice, shares: NDArray[np.float64]) -> float | None:
    series = samples.values[metric][window]
    if weight := denominator(metric):
        weights = samples.values[weight][window]
        counted = (weights > 0) & (series >= 0) & np.isfinite(series)
        return float(np.average(series[counted], weights=weights[counted])) if counted.any() else None
    result = float(np.sum(series if _is_count(metric) else series * shares))
    return result if 0 <= result < np.inf else None
