"""A total of times that a few accidents do not swell."""

import numpy as np

from pyanalysis.trace.storage.arrays import Ints

_PERCENTILE = 98


def sum_without_outliers(times_ns: Ints) -> int:
    """The longest count as a high percentile does: they hold a late compile, a checkpoint or other work."""
    return int(np.minimum(times_ns, np.percentile(times_ns, _PERCENTILE, method="lower")).sum())
