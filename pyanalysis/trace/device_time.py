"""Whether a driver's times for a command can be true. It loads without numpy, and takes its arrays too."""

import sys
from typing import Any

PLACEHOLDER_NS = 16
"""Times below this are placeholders: rusticl answers 0, 1, 2 and 3 for every command."""
_SLACK_NS = 1_000_000_000
"""How much longer than the host saw a command take its device may say that it took."""


def is_believable(start_ns: Any, end_ns: Any, host_ns: Any = sys.maxsize, is_launch: Any = True) -> Any:
    """A bool for one command, or a mask for arrays. `host_ns` is from the enqueue to the observed end."""
    duration_ns = end_ns - start_ns
    # A clock with its top bit set reads as negative, and the difference of two wild times may wrap.
    are_real = (abs(start_ns) >= PLACEHOLDER_NS) & (abs(end_ns) >= PLACEHOLDER_NS) & (end_ns >= start_ns)
    # A marker or a map may truly take no time; a kernel takes at least a nanosecond.
    return are_real & (duration_ns >= is_launch) & (duration_ns - _SLACK_NS <= host_ns)
