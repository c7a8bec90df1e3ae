"""Whether the times of one shape are bimodal, as when an argument switches the algorithm."""

import numpy as np

from pyanalysis.summary.statistics.histogram import Distribution

_MIN_LAUNCHES = 3
_MIN_SHARE_OF_LAUNCHES = 0.01
_MIN_SHARE_OF_TIME = 0.25
_MIN_RATIO = 4
"""The ratio of the two medians. A busy machine alone can triple a time."""
_CLEAR_RATIO, _MIN_LAUNCHES_IF_UNCLEAR = 8, 5
_MIN_DIFFERENCE_NS = 25_000
"""Waking a thread or a clock domain can take this long."""
_MIN_GAP = 1.5
"""The ratio of the slow mode's start to the fast mode's 90th percentile."""
_STRAY_PERCENT_OF_SLOW, _STRAY_PERCENT_OF_FAST = 10, 5
"""The slow mode starts after the fewer of these, which may be fast launches that were interrupted.

Leaving out a tenth of a far larger slow mode would make a gap in any steady rise.
"""
_MAX_QUARTILE_RATIO = 2.5
"""The ratio of a mode's quartiles. A long tail of interruptions is wider, as is the foot of a steady rise."""


def find_modes(durations: Distribution) -> tuple[Distribution, Distribution] | None:
    """The fast and the slow mode, or None if the times are not bimodal."""
    if durations.count < 2 * _MIN_LAUNCHES or durations.maximum < _MIN_RATIO * durations.minimum:
        return None
    split = _best_split(durations)
    if split is None:
        return None
    fast, slow = durations.between(0, split), durations.between(split, len(durations.values))
    if _at(slow, 50) - _at(fast, 50) < _MIN_DIFFERENCE_NS:
        return None
    clear = _at(slow, 50) >= _CLEAR_RATIO * _at(fast, 50)
    fewest = max(
        _MIN_LAUNCHES if clear else _MIN_LAUNCHES_IF_UNCLEAR, _MIN_SHARE_OF_LAUNCHES * durations.count
    )
    if min(fast.count, slow.count) < fewest or slow.total < _MIN_SHARE_OF_TIME * durations.total:
        return None
    start_ns = _at(slow, min(_STRAY_PERCENT_OF_SLOW, _STRAY_PERCENT_OF_FAST * fast.count / slow.count))
    distinct = _at(slow, 50) >= _MIN_RATIO * _at(fast, 50) and start_ns >= _MIN_GAP * _at(fast, 90)
    is_narrow = _is_narrow(slow, 0) and _is_narrow(fast, _MIN_DIFFERENCE_NS)
    return (fast, slow) if distinct and is_narrow else None


def _is_narrow(mode: Distribution, slack_ns: int) -> bool:
    return _at(mode, 75) <= _MAX_QUARTILE_RATIO * _at(mode, 25) + slack_ns


def _at(group: Distribution, percent: float) -> int:
    return group.percentile(percent) or 0


def _best_split(durations: Distribution) -> int | None:
    """Otsu's method on the logarithms, among the splits that leave enough launches on each side."""
    weighted = np.log(np.maximum(durations.values, 1)) * durations.weights
    below, below_sum = np.cumsum(durations.weights)[:-1], np.cumsum(weighted)[:-1]
    above, above_sum = durations.count - below, weighted.sum() - below_sum
    separation = below * above * (above_sum / above - below_sum / below) ** 2
    separation[np.minimum(below, above) < _MIN_LAUNCHES] = 0
    return int(separation.argmax()) + 1 if separation.any() else None
