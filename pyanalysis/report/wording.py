"""Figures as short phrases, shared by the renderers. Users' text in them is not yet made safe to show."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from pyanalysis.text import UNKNOWN, count, duration, sizes

# The quick summary uses these phrases too, and must load without numpy.
if TYPE_CHECKING:
    from pyanalysis.profile.profile import Profile
    from pyanalysis.summary.overview import Overview
    from pyanalysis.summary.process import ProcessFigures
    from pyanalysis.summary.ranks import RankFigures
    from pyanalysis.summary.totals import CommandFigures, KernelFigures


_MAX_NAMED = 3


def time(ns: float | None) -> str:
    return UNKNOWN if ns is None else duration(ns)


def total_time(figures: KernelFigures | CommandFigures | RankFigures) -> str:
    return UNKNOWN if figures.device_ns is None else "~" * figures.is_estimate + duration(figures.device_ns)


def some_of(words: Sequence[str], most: int = _MAX_NAMED) -> str:
    """`a, b, c and 2 more`."""
    return ", ".join(words[:most]) + (f" and {len(words) - most:,} more" if len(words) > most else "")


def shape(global_size: Sequence[int], local_size: Sequence[int] | None) -> str:
    return sizes(global_size) + (f" in groups of {sizes(local_size)}" if local_size else "")


def launch(profile: Profile) -> str:
    chosen = " (the driver's choice)" if profile.local_size_source == "probed" else ""
    return f"launch {profile.launch_index:,}, {shape(profile.global_size, profile.local_size)}{chosen}"


def counts(overview: Overview) -> str:
    return counted(
        sum(call.count for call in overview.calls),
        sum(call.failed for call in overview.calls),
        [kernel.launches for kernel in overview.kernels],
        sum(transfer.count for transfer in overview.transfers),
        len(overview.processes),
    )


def counted(calls: int, failed: int, launches: Sequence[int], transfers: int, processes: int = 1) -> str:
    """`1,204 calls, 20 launches of 2 kernels, 3 transfers`, from the launches of each kernel."""
    parts = [count(calls, "call") + (f" ({failed:,} failed)" if failed else "")]
    if launches:
        parts.append(f"{count(sum(launches), 'launch')} of {count(len(launches), 'kernel')}")
    if transfers:
        parts.append(count(transfers, "transfer"))
    if processes > 1:
        parts.append(f"in {count(processes, 'process')}")
    return ", ".join(parts)


def devices(overview: Overview) -> list[str]:
    """The name of each that was used, once."""
    timed = (time.device for process in overview.processes for time in process.device_times)
    labels = {kernel.device: kernel.device_label for kernel in overview.kernels if kernel.device}
    return [labels.get(name) or name for name in dict.fromkeys((*timed, *labels))]


def warnings(overview: Overview) -> Iterator[str]:
    """What the user must know before trusting the figures: early ends, the notes, and estimates."""
    cut_short = [one for one in overview.processes if not one.complete or one.launches_in_flight]
    cut_short.sort(key=lambda one: not (one.calls_in_flight or one.launches_in_flight))
    yield from map(_ending, cut_short[:_MAX_NAMED])
    if len(cut_short) > _MAX_NAMED:
        yield f"{count(len(cut_short) - _MAX_NAMED, 'more process')} ended early too."
    yield from dict.fromkeys(note.message for note in overview.notes)
    if kernel := next((one for one in overview.kernels if one.is_estimate), None):
        yield _estimate(kernel)


def _estimate(kernel: KernelFigures) -> str:
    basis = (
        f"Totals marked ~ are estimates: that of {kernel.name} comes from "
        f"{kernel.timed_launches:,} of {count(kernel.launches, 'launch')}"
    )
    if kernel.device_error_ns is None or kernel.percentiles is None:
        return f"{basis}, which give no bound on its error."
    return (
        f"{basis}. It is within ±{duration(kernel.device_error_ns)} at 99% confidence, unless some took far "
        f"longer than the slowest that was timed ({duration(kernel.percentiles.max_ns)})."
    )


def _ending(process: ProcessFigures) -> str:
    name = f"Process {process.pid}" + ("" if process.rank is None else f" (rank {process.rank})")
    calls = [f"{call.function} on thread {call.thread}" for call in process.calls_in_flight]
    launches = [
        f"launch {one.first_launch_index:,} of {one.kernel}"
        + (f" and {one.launches - 1:,} later" if one.launches > 1 else "")
        for one in process.launches_in_flight
    ]
    if process.complete:
        return f"{name} exited without waiting for {some_of(launches)}."
    in_flight = "; ".join(some_of(words) for words in (calls, launches) if words)
    ending = f"In flight: {in_flight}." if in_flight else "No call or launch was in flight."
    return f"{name} is incomplete: it has not exited in order. {ending}"
