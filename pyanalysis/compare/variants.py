"""A variant's times beside the original's."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from pyanalysis.experiment.check import RIGHT_OUTPUTS
from pyanalysis.profile.accesses import CoalescingFigures
from pyanalysis.profile.figure import Reading
from pyanalysis.profile.occupancy import Occupancy
from pyanalysis.profile.roofline import Throughput


@dataclass(frozen=True)
class Spread:
    passes: int
    median_ns: int
    lower_quartile_ns: int
    upper_quartile_ns: int


@dataclass(frozen=True)
class Entry:
    """The original or a variant. Field names are keys of `clprof try --format json`."""

    label: str
    local_size: tuple[int, ...] | None
    output: str
    reason: str | None
    time: Spread | None
    speed_up: float | None = None
    """The original's median over this one's; never given for a wrong output."""
    is_significant: bool | None = None
    throughput: Throughput | None = None
    coalescing: CoalescingFigures | None = None
    occupancy: Occupancy | None = None
    figures: dict[str, Reading] = field(default_factory=dict)
    global_size: tuple[int, ...] = ()
    sources: tuple[str, ...] = ()
    """The edited files."""

    @property
    def is_right(self) -> bool:
        return self.output in RIGHT_OUTPUTS


@dataclass(frozen=True)
class VariantComparison:
    kernel: str
    kernel_id: str
    launch_index: int
    global_size: tuple[int, ...]
    device: str | None
    original: Entry
    variants: tuple[Entry, ...]
    """The fastest first, and those without a time last."""
    notes: tuple[str, ...]
    format_version: int = 1


def spread(times_ns: Sequence[int]) -> Spread | None:
    if not times_ns:
        return None
    lower, middle, upper = (round(value) for value in np.percentile(times_ns, [25, 50, 75]))
    return Spread(len(times_ns), middle, lower, upper)
