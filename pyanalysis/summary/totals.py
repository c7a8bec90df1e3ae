"""The figures for each function, kernel, shape and kind of transfer, over all processes.

Field names are keys of the JSON report.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from pyanalysis.json_fields import NOT_IN_JSON
from pyanalysis.opencl.constants import error_name
from pyanalysis.opencl.failures import CAPABILITY_QUERIES, is_failure
from pyanalysis.summary.accumulators import CallStats, CommandStats, ExampleLaunches, merge_by_key
from pyanalysis.summary.kernel_labels import BuildLabel, variants
from pyanalysis.summary.kernel_times import KernelTime, kernel_times
from pyanalysis.summary.launch_scan import Launches
from pyanalysis.summary.process import ProcessSummary
from pyanalysis.summary.statistics.bimodality import find_modes
from pyanalysis.summary.statistics.histogram import Distribution
from pyanalysis.trace.commands import State
from pyanalysis.trace.kernels import Kernel
from pyanalysis.trace.launches import LaunchKey, Size
from pyanalysis.trace.storage.blobs import BlobStore

_MIN_FOR_A_MEDIAN = 3


@dataclass(frozen=True)
class Percentiles:
    """Exact up to 4,096 values, and within 0.4% beyond."""

    min_ns: int
    median_ns: int
    p90_ns: int
    p99_ns: int
    max_ns: int

    @classmethod
    def of(cls, durations: Distribution) -> Self | None:
        if not durations.count:
            return None
        median, p90, p99 = (durations.percentile(percent) or 0 for percent in (50, 90, 99))
        return cls(durations.minimum, median, p90, p99, durations.maximum)


@dataclass(frozen=True)
class CallFigures:
    function: str
    count: int
    errors: int
    total_ns: int
    blocked_ns: int
    """The part of `total_ns` that was spent building, or waiting for the device."""
    dropped: int
    """The calls of `count` that `--max-size` kept only as totals, with no percentiles or error codes."""
    percentiles: Percentiles | None
    error_codes: dict[str, int]
    """How often each was returned, by its name."""
    faults: dict[str, int] = field(metadata=NOT_IN_JSON)
    """The counts by error for the calls that count as failed, with the dropped ones under a phrase."""
    origin: str = "application"

    @property
    def failed(self) -> int:
        return sum(self.faults.values())


@dataclass(frozen=True)
class Bimodality:
    """The fast and the slow mode of a shape's times, where no one launch represents it.

    It is only looked for where the arguments vary: with equal ones, it is the machine that is uneven.
    """

    fast_launches: int
    fast_median_ns: int
    slow_launches: int
    slow_median_ns: int
    fast_launch_index: int | None
    slow_launch_index: int | None
    """A typical launch of the slow mode, as `--launch-skip` counts."""

    @classmethod
    def of(cls, fast: Distribution, slow: Distribution, examples: ExampleLaunches) -> Self:
        indices = examples.typical_of(fast), examples.typical_of(slow)
        return cls(fast.count, fast.median or 0, slow.count, slow.median or 0, *indices)


@dataclass(frozen=True)
class ShapeFigures:
    global_size: Size
    local_size: Size | None
    launches: int
    timed_launches: int
    device_ns: int | None
    percentiles: Percentiles | None
    first_launch_index: int
    two_groups: Bimodality | None
    origin: str = "application"
    fraction: float = field(default=0, metadata=NOT_IN_JSON)
    """Its share of the kernel's time, or of its work-items if that is unknown."""

    @property
    def work_items(self) -> int:
        return math.prod(self.global_size)

    @property
    def steady_ns(self) -> int | None:
        """`device_ns` with the slowest launch taken to be a usual one; None with too few to tell."""
        if self.device_ns is None or self.percentiles is None or self.timed_launches < _MIN_FOR_A_MEDIAN:
            return None
        return self.device_ns - self.percentiles.max_ns + self.percentiles.median_ns


@dataclass(frozen=True)
class LaunchSite:
    """A line of the application that launches a kernel."""

    site: str
    file: str | None
    line: int | None
    launches: int


@dataclass(frozen=True)
class KernelFigures:
    id: str
    name: str
    device: str | None
    build_options: str | None
    variant: str | None
    """What tells it from other kernels of its name; None if there are none."""
    launches: int
    timed_launches: int
    device_ns: int | None
    """The total time, which includes an estimate for the launches that `--time-every` did not sample."""
    is_estimate: bool
    device_error_ns: int | None
    """Half the width of an estimate's 99% confidence interval; None if the sample allows none."""
    percentiles: Percentiles | None
    first_launch_ns: int | None
    """Often far longer than the rest. With several processes, the sum of their first launches."""
    dropped: int
    """The part of `launches` that `--max-size` kept only as totals, with no shape or percentiles."""
    untimed: dict[str, int]
    """The other launches, by why they have no time."""
    shapes: tuple[ShapeFigures, ...]
    """The shapes, the hottest first."""
    profiled_fraction: float | None = None
    """The share of `device_ns` that is in shapes with a replayed launch."""
    launched_from: tuple[LaunchSite, ...] = ()
    """With `--stacks`; the site with the most launches comes first."""
    origin: str = "application"
    device_label: str | None = None
    """The device with its board's name, and what it posed as."""
    short_variant: str | None = field(default=None, metadata=NOT_IN_JSON)
    """The start of `variant`: just enough to single it out."""
    represented_fraction: float | None = None
    """The share of `device_ns` that the profiles stand for: their shapes, and near ones of a family."""

    @property
    def label(self) -> str:
        return f"{self.name} ({self.short_variant})" if self.short_variant else self.name

    def shape(self, global_size: Size, local_size: Size | None) -> ShapeFigures | None:
        sizes = (global_size, local_size)
        return next((one for one in self.shapes if (one.global_size, one.local_size) == sizes), None)


@dataclass(frozen=True)
class CommandFigures:
    """Commands of one kind other than launches."""

    kind: str
    count: int
    timed_count: int
    bytes: int | None
    device_ns: int | None
    is_estimate: bool
    bytes_per_second: float | None
    percentiles: Percentiles | None
    untimed: dict[str, int]
    origin: str = "application"


@dataclass(frozen=True)
class RangeFigures:
    """The application's ranges of one name."""

    name: str
    count: int
    total_ns: int
    percentiles: Percentiles | None
    launches: int
    """The launches that their thread enqueued inside them."""
    device_ns: int | None
    """The time of the commands that it enqueued inside them; None if any launch was unsampled."""
    origin: str = "application"


def range_figures(summaries: Sequence[ProcessSummary]) -> tuple[RangeFigures, ...]:
    """The figures by name, the longest total first."""
    figures = (
        RangeFigures(
            name=name,
            count=stats.durations.count,
            total_ns=stats.durations.total,
            percentiles=Percentiles.of(stats.durations),
            launches=stats.launches,
            device_ns=stats.device_ns if stats.timed_commands and not stats.unsampled else None,
        )
        for name, stats in merge_by_key(summary.ranges for summary in summaries).items()
    )
    return tuple(sorted(figures, key=lambda one: (-one.total_ns, one.name)))


def call_figures(summaries: Sequence[ProcessSummary]) -> tuple[CallFigures, ...]:
    """The figures by function, the longest total first."""
    figures = (
        CallFigures(
            function=function,
            count=stats.count,
            errors=stats.errors.total() + stats.dropped_errors,
            total_ns=stats.durations.total + stats.dropped_ns,
            blocked_ns=stats.blocked_ns,
            dropped=stats.dropped,
            percentiles=Percentiles.of(stats.durations),
            error_codes={error_name(code): number for code, number in stats.errors.most_common()},
            faults=_faults(function, stats),
        )
        for function, stats in merge_by_key(summary.calls for summary in summaries).items()
    )
    return tuple(sorted(figures, key=lambda one: (-one.total_ns, one.function)))


def _faults(function: str, stats: CallStats) -> dict[str, int]:
    faults = {error_name(code): n for code, n in stats.errors.most_common() if is_failure(function, code)}
    if stats.dropped_errors and function not in CAPABILITY_QUERIES:
        faults["codes that --max-size dropped"] = stats.dropped_errors
    return faults


def command_figures(summaries: Sequence[ProcessSummary]) -> tuple[CommandFigures, ...]:
    """The figures by kind, the longest total first."""
    by_kind = merge_by_key(summary.other_commands for summary in summaries)
    figures = (_commands(kind, stats) for kind, stats in by_kind.items())
    return tuple(sorted(figures, key=lambda one: (-(one.device_ns or 0), one.kind)))


def kernel_figures(summaries: Sequence[ProcessSummary], blobs: BlobStore) -> tuple[KernelFigures, ...]:
    """The figures by kernel, the hottest first."""
    times = kernel_times([summary.launches for summary in summaries])
    examples = first_examples([summary.launches for summary in summaries])
    varied = frozenset().union(*(summary.api_usage.varied_kernels for summary in summaries))
    words = variants(times, blobs)
    return tuple(
        _kernel(kernel, words.get(kernel.id), time, examples, kernel.name in varied)
        for kernel, time in times.items()
    )


def first_examples(by_process: Sequence[Launches]) -> dict[LaunchKey, ExampleLaunches]:
    return {key: some for one in reversed(by_process) for key, some in one.examples.items()}


def shape_figures(
    time: KernelTime, examples: Mapping[LaunchKey, ExampleLaunches], arguments_vary: bool = False
) -> dict[LaunchKey, ShapeFigures]:
    """A kernel's shapes, the hottest first."""
    return {
        key: _shape(key, time, examples[key], arguments_vary) for key in time.fractions if key in examples
    }


def _untimed(stats: CommandStats) -> dict[str, int]:
    return {state.label: count for state, count in sorted(stats.states.items()) if state != State.TIMED}


def _commands(kind: str, stats: CommandStats) -> CommandFigures:
    timed_ns = stats.timed_ns
    moves_bytes = kind not in ("map", "unmap") and stats.timed_bytes and timed_ns
    return CommandFigures(
        kind=kind,
        count=stats.count,
        timed_count=stats.timed,
        bytes=None if stats.unsized == stats.count else stats.bytes,
        device_ns=stats.estimated_ns() if stats.timed else None,
        is_estimate=stats.is_estimate,
        bytes_per_second=stats.timed_bytes * 1e9 / timed_ns if moves_bytes else None,
        percentiles=Percentiles.of(stats.durations),
        untimed=_untimed(stats),
    )


def _kernel(
    kernel: Kernel,
    variant: BuildLabel | None,
    time: KernelTime,
    examples: Mapping[LaunchKey, ExampleLaunches],
    arguments_vary: bool,
) -> KernelFigures:
    whole = time.whole
    return KernelFigures(
        id=kernel.id,
        name=kernel.name,
        device=kernel.device.name if kernel.device else None,
        device_label=kernel.device.label if kernel.device else None,
        build_options=kernel.build_options,
        variant=variant.whole if variant else None,
        short_variant=variant.short if variant else None,
        launches=whole.count,
        timed_launches=whole.timed,
        device_ns=time.total_ns,
        is_estimate=whole.is_estimate,
        device_error_ns=time.error_ns if whole.is_estimate else None,
        percentiles=Percentiles.of(whole.durations),
        first_launch_ns=whole.firsts.total if whole.firsts.count else None,
        dropped=whole.dropped,
        untimed=_untimed(whole),
        shapes=tuple(shape_figures(time, examples, arguments_vary).values()),
    )


def _shape(key: LaunchKey, time: KernelTime, examples: ExampleLaunches, arguments_vary: bool) -> ShapeFigures:
    stats = time.shapes[key]
    modes = find_modes(stats.sample) if arguments_vary else None
    return ShapeFigures(
        global_size=key.global_size,
        local_size=key.local_size,
        launches=stats.count,
        timed_launches=stats.timed,
        device_ns=time.shape_ns(key),
        percentiles=Percentiles.of(stats.durations),
        first_launch_index=examples.first_index,
        two_groups=Bimodality.of(*modes, examples) if modes else None,
        fraction=time.fractions[key],
    )
