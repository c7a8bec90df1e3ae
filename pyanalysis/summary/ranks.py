"""A parallel job by rank: each one's totals, which are missing or ended early, and how unevenly they worked.

Field names are keys of the JSON report.
"""

import statistics
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

from pyanalysis.grouping import grouped
from pyanalysis.summary.kernel_times import kernel_times
from pyanalysis.summary.process import ProcessSummary, working
from pyanalysis.summary.totals import KernelFigures
from pyanalysis.trace.command_kinds import is_work
from pyanalysis.trace.storage.runs import Run


@dataclass(frozen=True)
class RankFigures:
    """One rank's figures, summed over its processes."""

    rank: int
    host: str
    pids: tuple[int, ...]
    complete: bool
    """Whether they all ran their exit handlers."""
    exit_status: int | None
    signal: int | None
    calls: int
    launches: int
    wall_ns: int
    application_ns: int
    """The time outside OpenCL, which includes waiting for other ranks."""
    waiting_ns: int
    kernel_ns: int | None
    device_ns: int | None
    """The time of kernels and transfers; None if nothing that it enqueued was timed."""
    is_estimate: bool
    """Whether those two include commands that were not timed."""
    origin: str = "application"


@dataclass(frozen=True)
class Imbalance:
    """How one measure varies over the complete ranks."""

    measure: str
    """A field of the ranks, such as `device_ns`."""
    kernel_id: str | None
    """Set if the measure is one kernel's time."""
    ranks: int
    min_ns: int
    median_ns: int
    mean_ns: int
    max_ns: int
    min_rank: int
    max_rank: int
    max_over_mean: float
    """1 is even. If ranks wait for each other, the step takes this many times what it would if even."""
    is_estimate: bool
    """If so, some of the spread is sampling error."""
    origin: str = "application"

    @classmethod
    def of(
        cls, measure: str, by_rank: Mapping[int, int], is_estimate: bool, kernel_id: str | None = None
    ) -> Self | None:
        total = sum(by_rank.values())
        if len(by_rank) < 2 or total <= 0:
            return None
        least, most = min(by_rank, key=by_rank.__getitem__), max(by_rank, key=by_rank.__getitem__)
        return cls(
            measure=measure,
            kernel_id=kernel_id,
            ranks=len(by_rank),
            min_ns=by_rank[least],
            median_ns=round(statistics.median(by_rank.values())),
            mean_ns=round(total / len(by_rank)),
            max_ns=by_rank[most],
            min_rank=least,
            max_rank=most,
            max_over_mean=by_rank[most] * len(by_rank) / total,
            is_estimate=is_estimate,
        )


@dataclass(frozen=True)
class MissingRanks:
    """Neighbouring ranks of which the trace has no readable process."""

    first: int
    last: int


@dataclass(frozen=True)
class Job:
    size: int
    """The number of ranks, as the job's launcher announced it, or else as far as ranks were seen."""
    ranks: tuple[RankFigures, ...]
    missing: tuple[MissingRanks, ...]
    imbalances: tuple[Imbalance, ...]
    """The imbalance of whole ranks, and then of each kernel, the hottest first."""


_MEASURES = ("device_ns", "wall_ns", "waiting_ns", "application_ns")
_MAX_KERNELS = 100


def job(
    summaries: Sequence[ProcessSummary], launched: Sequence[Run], kernels: Sequence[KernelFigures]
) -> Job | None:
    """None unless the trace is of a job with several ranks."""
    ranked = ((summary.process.rank, summary) for summary in summaries)
    by_rank = grouped((rank, summary) for rank, summary in ranked if rank is not None and rank >= 0)
    runs = {run.rank: run for run in launched if run.rank is not None}
    announced = (summary.process.ranks or 0 for summary in summaries)
    size = max((*announced, *(rank + 1 for rank in (*by_rank, *runs))), default=0)
    if size < 2:
        return None
    totals = {kernel.id: time for kernel, time in kernel_times([one.launches for one in summaries]).items()}
    times = {rank: Counter[str]() for rank in by_rank}
    for rank, own in by_rank.items():
        for key, stats in (pair for summary in own for pair in summary.launches.shapes.items()):
            times[rank][key.kernel_id] += totals[key.kernel_id].part_ns(key, stats)
    ranks = tuple(_rank(rank, by_rank[rank], runs.get(rank), times[rank]) for rank in sorted(by_rank))
    edges = pairwise([-1, *sorted(by_rank), size])
    return Job(
        size=size,
        ranks=ranks,
        missing=tuple(MissingRanks(below + 1, above - 1) for below, above in edges if above > below + 1),
        imbalances=tuple(filter(None, _imbalances([one for one in ranks if one.complete], times, kernels))),
    )


def _rank(
    rank: int, summaries: Sequence[ProcessSummary], run: Run | None, times: Counter[str]
) -> RankFigures:
    processes = [summary.process for summary in summaries]
    host_times = [one.host_time for one in working(processes)]
    launches = [stats for summary in summaries for stats in summary.launches.shapes.values()]
    others = [stats for one in summaries for kind, stats in one.other_commands.items() if is_work(kind)]
    calls = (stats for summary in summaries for stats in summary.calls.values())
    others_ns = sum(stats.estimated_ns() for stats in others)
    has_kernel_ns, has_device_ns = (
        not parts or any(stats.timed for stats in parts) for parts in (launches, launches + others)
    )
    return RankFigures(
        rank=rank,
        host=processes[0].host,
        pids=tuple(process.pid for process in processes),
        complete=all(process.complete for process in processes) and not (run and run.signal),
        exit_status=run.exit_status if run else None,
        signal=run.signal if run else None,
        calls=sum(stats.count for stats in calls),
        launches=sum(stats.count for stats in launches),
        wall_ns=sum(one.wall_ns for one in host_times),
        application_ns=sum(one.application_ns for one in host_times),
        waiting_ns=sum(one.waiting_ns for one in host_times),
        kernel_ns=times.total() if has_kernel_ns else None,
        device_ns=times.total() + others_ns if has_device_ns else None,
        is_estimate=any(stats.unsampled for stats in launches + others),
    )


def _imbalances(
    ranks: Sequence[RankFigures], times: Mapping[int, Counter[str]], kernels: Sequence[KernelFigures]
) -> Iterator[Imbalance | None]:
    for measure in _MEASURES:
        by_rank = {one.rank: ns for one in ranks if (ns := getattr(one, measure)) is not None}
        yield Imbalance.of(measure, by_rank, measure == "device_ns" and any(one.is_estimate for one in ranks))
    # A rank that never launches a kernel counts with no time: that is imbalance too.
    timed = [one.rank for one in ranks if one.kernel_ns is not None]
    for kernel in kernels[:_MAX_KERNELS]:
        yield Imbalance.of(
            "kernel_ns", {rank: times[rank][kernel.id] for rank in timed}, kernel.is_estimate, kernel.id
        )
