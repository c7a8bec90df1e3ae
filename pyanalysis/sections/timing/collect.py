"""The timing passes."""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence
from typing import TYPE_CHECKING

from pyanalysis.sections.section import Collected
from pyanalysis.worker.errors import ReplaySkipped

if TYPE_CHECKING:
    from pyanalysis.device.launch import Launch

_ENOUGH_S = 0.25
_MAX_PASSES = 25
_MIN_PASSES_BY_SECONDS = ((5.0, 1), (0.5, 3), (0.0, 7))
"""The fewest timing passes, for a kernel that takes at least so long."""
_MAX_ERROR = 0.01
_ERROR_PER_RANGE = 0.93
"""For normal noise, the standard error of a median of n values is this times their IQR, over √n."""


def is_settled(times_ns: Sequence[int]) -> bool:
    """Whether their median is known so well that more passes would add nothing."""
    if len(times_ns) < 2:
        return False
    lower, median, upper = statistics.quantiles(times_ns)
    return _ERROR_PER_RANGE * (upper - lower) / math.sqrt(len(times_ns)) <= _MAX_ERROR * median


def collect(launch: Launch) -> Collected:
    """A kernel that goes wrong for want of state that no checkpoint holds is skipped, and gets no time."""
    from pyanalysis.device import output_check, uncaptured_state

    seconds = (launch.warm_up().device_ns or 0) / 1e9
    min_passes = next(passes for at_least, passes in _MIN_PASSES_BY_SECONDS if seconds >= at_least)
    times_ns: list[int] = []
    for done in output_check.repeats(min_passes - 1, _MAX_PASSES - 1, _ENOUGH_S):
        if done >= min_passes - 1 and is_settled(times_ns):
            break
        times_ns += filter(None, [launch.time().device_ns])
    launch.time(thorough=True)
    status, reason = output_check.status_of(launch)
    state = uncaptured_state.keeps_state(launch.queue, launch.rebuilt) if status != "identical" else None
    if not state and status == "differs":
        host = launch.checkpoint.host_interference if launch.runner.same_device else None
        state = uncaptured_state.stores_addresses(launch.runner) or host
    if state:
        raise ReplaySkipped(f"{state}, and the replay's output differs")
    return Collected(status=status, reason=reason)
