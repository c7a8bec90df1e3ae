"""Two traces compared kernel by kernel. Field names are keys of `clprof diff --format json`."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from pyanalysis.analysis.trace import Analysis
from pyanalysis.compare import significance
from pyanalysis.compare.matching import as_from_source, edits, match_kernels, paired
from pyanalysis.json_fields import NOT_IN_JSON
from pyanalysis.profile.figure import Reading
from pyanalysis.summary.totals import KernelFigures
from pyanalysis.trace.checkpoints import checkpoints
from pyanalysis.trace.commands import State, read_commands
from pyanalysis.trace.kernels import Kernel
from pyanalysis.trace.launches import LaunchKey, LaunchSorter
from pyanalysis.trace.reader import TraceReader
from pyanalysis.trace.storage.arrays import Ints

MIN_NOISE = 0.03
MIN_CPU_NOISE = 0.25
"""Runs differ in ways that no one run shows, the more so on cores that the host shares."""
MIN_NOISE_NS = 500
MIN_CPU_NOISE_NS = 5000
MAX_NOISE = 0.25
"""With more, finding no change does not show that there is none."""


@dataclass(frozen=True)
class Side:
    """A kernel in one of the traces."""

    id: str
    launches: int
    device_ns: int | None
    launch_ns: int | None
    """A typical launch, of the shapes that were compared."""


@dataclass(frozen=True)
class KernelChange:
    name: str
    variant: str | None
    verdict: str
    """slower, faster, same, unsure (too few launches, or too noisy), untimed, added or removed."""
    old: Side | None
    new: Side | None
    change: float | None = None
    """The change of `launch_ns`, as a fraction of the old: 0.5 is half as long again."""
    noise: float | None = None
    """The largest slowing that noise would explain, likewise."""
    differences: tuple[str, ...] = ()
    """Which of source, options, device, local-size and global-size are not the same."""
    figures: tuple[tuple[str, Reading, Reading], ...] = ()
    """The key, old reading and new reading of each figure that the profiles of both have."""
    origin: str = "application"
    replay_devices: dict[str, tuple[str | None, str | None]] = field(default_factory=dict)
    """The old and the new device of each section whose figures are from different ones."""
    short_variant: str | None = field(default=None, metadata=NOT_IN_JSON)
    """As in `KernelFigures`."""

    @property
    def id(self) -> str:
        """The kernel's, in the newer trace that has it."""
        return next(side.id for side in (self.new, self.old) if side)

    @property
    def label(self) -> str:
        return f"{self.name} ({self.short_variant})" if self.short_variant else self.name

    @property
    def weight_ns(self) -> float:
        """The time that the run gained or lost by it."""
        if self.old and self.new:
            return abs((self.new.launch_ns or 0) - (self.old.launch_ns or 0)) * self.new.launches
        return sum(side.device_ns or 0 for side in (self.old, self.new) if side)


class TimedTrace:
    """A trace's analysis with the time of every launch."""

    def __init__(self, trace: TraceReader, analysis: Analysis) -> None:
        self.analysis = analysis
        self.figures = {one.id: one for one in analysis.kernels}
        self.kernels: dict[str, Kernel] = {}
        self.times: defaultdict[str, dict[LaunchKey, Ints]] = defaultdict(dict)
        self.replay_times: dict[LaunchKey, Ints] = {}
        parts: defaultdict[LaunchKey, list[Ints]] = defaultdict(list)
        for process in trace.processes:
            sorter = LaunchSorter(process)
            for commands in read_commands(process):
                for key, rows in sorter.sort(commands)[0]:
                    parts[key].append(commands.duration_ns[rows[commands.state[rows] == State.TIMED]])
            self.kernels |= {key: as_from_source(one, process) for key, one in sorter.kernels.items()}
            for one in checkpoints(process):
                if (passes := one.timing_passes_ns()) and one.status().same_device is not False:
                    self.replay_times.setdefault(one.key, np.array(passes))
        for key, some in parts.items():
            if len(times := np.concatenate(some)):
                self.times[key.kernel_id][key] = times

    def named(self) -> list[tuple[Kernel, str | None]]:
        return [
            (self.kernels[one.id], one.variant) for one in self.figures.values() if one.id in self.kernels
        ]


def compare(old: TimedTrace, new: TimedTrace) -> tuple[KernelChange, ...]:
    """Real changes first, each sort by the time gained or lost."""
    changes = list(_changes(old, new))
    order = ("slower", "faster", "added", "removed", "unsure", "same", "untimed")
    return tuple(sorted(changes, key=lambda one: (order.index(one.verdict), -one.weight_ns)))


def _changes(old: TimedTrace, new: TimedTrace) -> Iterator[KernelChange]:
    for before, after in match_kernels(old.named(), new.named()):
        if before and after:
            kernel = new.figures[after.id]
            change = _with_figures(_change(old, new, before, after), old, new, before, after)
        elif before:
            kernel = old.figures[before.id]
            change = KernelChange(kernel.name, kernel.variant, "removed", _side(kernel), None)
        elif after:
            kernel = new.figures[after.id]
            change = KernelChange(kernel.name, kernel.variant, "added", None, _side(kernel))
        else:
            continue
        yield replace(change, short_variant=kernel.short_variant)


def _side(kernel: KernelFigures, launch_ns: float | None = None) -> Side:
    median_ns = kernel.percentiles.median_ns if kernel.percentiles else None
    return Side(kernel.id, kernel.launches, kernel.device_ns, round(launch_ns) if launch_ns else median_ns)


def _change(old: TimedTrace, new: TimedTrace, before: Kernel, after: Kernel) -> KernelChange:
    was, now = old.figures[before.id], new.figures[after.id]
    differences = edits(before, after)
    if not (old.times[before.id] and new.times[after.id]):
        return KernelChange(
            now.name, now.variant, "untimed", _side(was), _side(now), None, None, tuple(differences)
        )
    pairs = _shapes(old.times[before.id], new.times[after.id])
    parts = [_contrast(old, new, *pair) for pair in pairs] or [_pooled(old, new, before, after)]
    differences += ["local-size"] * any(one.local_size != other.local_size for one, other in pairs)
    differences += ["global-size"] * (not pairs or any(a.global_size != b.global_size for a, b in pairs))
    whole = significance.combined([part for part, _ in parts])
    floor = _floor(whole, before, after)
    limit = max(significance.ASSUMED_NOISE if whole.noise is None else whole.noise, floor)
    within = "unsure" if limit > max(floor, math.log1p(MAX_NOISE)) else "same"
    return KernelChange(
        name=now.name,
        variant=now.variant,
        verdict="slower" if whole.log_ratio > limit else "faster" if whole.log_ratio < -limit else within,
        old=_side(was, whole.old_ns),
        new=_side(now, whole.new_ns),
        change=whole.new_ns / whole.old_ns - 1,
        noise=math.expm1(limit),
        differences=tuple(differences),
        origin=max(parts, key=lambda part: part[0].new_ns * part[0].weight)[1],
    )


def _shapes(old: dict[LaunchKey, Ints], new: dict[LaunchKey, Ints]) -> list[tuple[LaunchKey, LaunchKey]]:
    """Pairs of shapes.

    The same work is compared: equal shapes, then equal global sizes, then each side's only shape.
    """
    keys: list[Callable[[LaunchKey], object]] = [
        lambda key: (key.global_size, key.local_size),
        lambda key: key.global_size,
        lambda _: len(old) == len(new) == 1 or object(),
    ]
    return [(before, after) for before, after in paired(old, new, keys) if before and after]


def _warm(times: Ints) -> Ints:
    """Without the first launch, which pays for compiling and for cold caches."""
    return times[1:] if len(times) > 1 else times


def _contrast(
    old: TimedTrace, new: TimedTrace, before: LaunchKey, after: LaunchKey
) -> tuple[significance.Contrast, str]:
    """With its origin. Replay's passes serve for a shape that the application launched too seldom."""
    was, now = old.times[before.kernel_id][before], new.times[after.kernel_id][after]
    found = significance.contrast(_warm(was), _warm(now), len(now))
    if found.noise is None and before in old.replay_times and after in new.replay_times:
        return significance.contrast(old.replay_times[before], new.replay_times[after], len(now)), "replay"
    return found, "application"


def _pooled(
    old: TimedTrace, new: TimedTrace, before: Kernel, after: Kernel
) -> tuple[significance.Contrast, str]:
    """For kernels with no shape in common."""
    was, now = (np.concatenate(list(times.values())) for times in (old.times[before.id], new.times[after.id]))
    return significance.contrast(_warm(was), _warm(now), len(now)), "application"


def _floor(found: significance.Contrast, *kernels: Kernel) -> float:
    devices = [kernel.device for kernel in kernels if kernel.device]
    on_cpu = any(device.is_cpu for device in devices)
    least, least_ns = (MIN_CPU_NOISE, MIN_CPU_NOISE_NS) if on_cpu else (MIN_NOISE, MIN_NOISE_NS)
    least_ns = max([least_ns, *(device.timer_resolution_ns or 0 for device in devices)])
    return math.log1p(max(least, least_ns / min(found.old_ns, found.new_ns)))


def _with_figures(
    change: KernelChange, old: TimedTrace, new: TimedTrace, before: Kernel, after: Kernel
) -> KernelChange:
    """The figures come from the hottest launch that both have profiled, or else of the new kernel's hottest
    profile.
    """
    was = [one for one in old.analysis.profiles_of(before.id) if one.is_replayed]
    are = [one for one in new.analysis.profiles_of(after.id) if one.is_replayed]
    if not (was and are):
        return change
    launches = {(one.launch_index, one.global_size): one for one in reversed(was)}
    now = next((one for one in are if (one.launch_index, one.global_size) in launches), are[0])
    alike = launches.get((now.launch_index, now.global_size)) or next(
        (one for one in was if one.global_size == now.global_size), was[0]
    )
    figures = tuple(
        (key, alike.figures[key], one) for key, one in now.figures.items() if key in alike.figures
    )
    devices = {
        one.name: (other.device, one.device)
        for other in alike.sections
        for one in now.sections
        if one.name == other.name and one.has_results and other.has_results and one.device != other.device
    }
    return replace(change, figures=figures, replay_devices=devices)
