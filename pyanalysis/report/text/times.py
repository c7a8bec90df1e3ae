"""The text report's tables of where the time went: on the host, on the device, and in each function."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pyanalysis.fastpath.call_batches import BUILDING
from pyanalysis.report import device_memory, wording
from pyanalysis.report.model import Report
from pyanalysis.report.terminal import Cell, Page, bar, first_with, header, styled
from pyanalysis.report.text import names
from pyanalysis.summary.totals import CommandFigures, KernelFigures, Percentiles
from pyanalysis.text import duration, rate, share, size

_BAR = 10
_MIN_SHARE = 0.005


def host(page: Page, report: Report, *, everything: bool) -> None:
    wall_ns = report.wall_ns
    if not wall_ns or any(note.code == "extracted" for note in report.notes):
        return
    times = [process.host_time for process in report.working_processes]
    taken = sum(process.checkpoints.count for process in report.processes)
    stored = size(sum(process.checkpoints.stored_bytes for process in report.processes))
    waits = {call.function: call.blocked_ns for call in report.calls if call.function not in BUILDING}
    others = {call.function: call.total_ns - call.blocked_ns for call in report.calls}
    compiling_ns = sum(process.compiling_wait_ns for process in report.processes)
    parts = {
        "waiting for the device": (sum(one.device_wait_ns for one in report.processes), _most_in(waits)),
        "waiting for compiling": (compiling_ns, "at kernels' first launches"),
        "building programs": (sum(time.building_ns for time in times), ""),
        "other OpenCL calls": (sum(time.other_calls_ns for time in times), _most_in(others)),
        "the application's own": (sum(time.application_ns for time in times), ""),
        "not recorded: paused": (sum(time.paused_ns for time in times), ""),
        "clprof's logging": (sum(time.logging_ns or 0 for time in times), ""),
        "clprof's checkpoints": (sum(time.checkpoint_ns for time in times), f"{taken:,} taken, {stored}"),
    }
    since = "from the first OpenCL call" if len(times) == 1 else f"summed over {len(times):,} processes"
    rows: list[list[Cell]] = [
        [styled(("Wall time", "bold")), styled((duration(wall_ns), "bold")), "", "", styled((since, "dim"))]
    ]
    for name, (ns, remark) in sorted(parts.items(), key=lambda part: -part[1][0]):
        if ns and (everything or ns >= _MIN_SHARE * wall_ns or name.endswith("checkpoints")):
            drawn = bar(ns / wall_ns, _BAR, "blue")
            rows.append([f"  {name}", duration(ns), share(ns, wall_ns), drawn, styled((remark, "dim"))])
    page.blank()
    page.table(rows, "<>><<", flexible=4)
    if held := device_memory.sentence(report):
        page.line(("Device memory", "bold"), (f"  {held}", "dim"))


def _most_in(times: dict[str, int]) -> str:
    return f"most in {max(times, key=times.__getitem__)}" if times else ""


@dataclass(frozen=True)
class _Row:
    label: Cell
    count: int
    figures: KernelFigures | CommandFigures
    colour: str
    under: str = ""


def _kernel_rows(kernels: Sequence[KernelFigures], room: int) -> Iterator[_Row]:
    fitted = names.fitted([(one.name, one.short_variant, one.id) for one in kernels], room)
    for kernel, name in zip(kernels, fitted, strict=True):
        yield _Row(
            styled("  ", name.kernel, (name.marks, "dim")), kernel.launches, kernel, "green", name.under
        )


def _command_rows(report: Report) -> Iterator[_Row]:
    for one in report.work:
        moved = [size(one.bytes)] if one.bytes else []
        moved += [rate(one.bytes_per_second)] if one.bytes_per_second else []
        label = styled("  ", (one.kind, "italic"), (f" {', '.join(moved)}", "dim"))
        yield _Row(label, one.count, one, "magenta")


def device(page: Page, report: Report, max_rows: int) -> None:
    rows = [*_kernel_rows(report.kernels[:max_rows], page.width - 48), *_command_rows(report)]
    if not rows:
        return
    rows.sort(key=lambda row: -(row.figures.device_ns or 0))
    lines = len(report.kernels) + len(report.work)
    # The hottest kernel is shown even if transfers took longer.
    room = max_rows if lines <= max_rows else max_rows - 1
    shown = first_with(rows, room, lambda row: isinstance(row.figures, KernelFigures))
    total_ns = report.device_ns
    table = [header("Device time", "count", "median", "total", "", "")]
    for row in shown:
        ns = row.figures.device_ns
        table.append(
            [
                row.label,
                f"{row.count:,}",
                _median(row.figures.percentiles),
                wording.total_time(row.figures),
                share(ns, total_ns),
                bar((ns or 0) / (total_ns or 1), _BAR, row.colour),
            ]
        )
    if len(shown) < lines:
        rest_ns = total_ns - sum(row.figures.device_ns or 0 for row in shown)
        commands = (
            sum(one.launches for one in report.kernels)
            + sum(one.count for one in report.work)
            - sum(row.count for row in shown)
        )
        label = styled((f"  {lines - len(shown):,} more", "dim"))
        rest = wording.time(rest_ns or None), share(rest_ns or None, total_ns)
        table.append([label, f"{commands:,}", "", *rest, bar(rest_ns / (total_ns or 1), _BAR, "dim")])
    page.headed_table(table, "<>>>><", under=["", *(row.under for row in shown)])
    _idle(page, report)
    _launch_sites(page, [row.figures for row in shown if isinstance(row.figures, KernelFigures)])


def _launch_sites(page: Page, kernels: Sequence[KernelFigures]) -> None:
    table = [header("Launched", "from")]
    for kernel in (one for one in kernels if one.launched_from):
        sites = wording.some_of([one.site for one in kernel.launched_from], 2)
        table.append([f"  {kernel.label}", styled((sites, "cyan"))])
    page.headed_table(table, "<<", flexible=1)


def _idle(page: Page, report: Report) -> None:
    times = [time for process in report.processes for time in process.device_times]
    gaps = [gap.duration_ns for time in times for gap in time.longest_gaps]
    if gaps and all(time.idle_ns is not None for time in times):
        idle_ns, span_ns = sum(time.idle_ns or 0 for time in times), sum(time.span_ns for time in times)
        idle = f"{duration(idle_ns)} ({share(idle_ns, span_ns)})"
        page.line((f"  idle between commands for {idle}; the longest gap is {duration(max(gaps))}", "dim"))


def _median(percentiles: Percentiles | None) -> str:
    return wording.time(percentiles.median_ns if percentiles else None)


def ranges(page: Page, report: Report, max_rows: int) -> None:
    table = [header("Ranges", "count", "wall", "launches", "device")]
    for one in report.ranges[:max_rows]:
        times = duration(one.total_ns), f"{one.launches:,}", wording.time(one.device_ns)
        table.append([f"  {one.name}", f"{one.count:,}", *times])
    page.headed_table(table, "<>>>>")


def call_sites(page: Page, report: Report, max_rows: int) -> None:
    table = [header("Call sites", "count", "total", "from")]
    for site in report.call_sites[:max_rows]:
        callers = "".join(f" < {frame}" for frame in site.frames[1:3])
        where = styled((site.site, "cyan"), (callers, "dim"))
        table.append([f"  {site.function}", f"{site.count:,}", duration(site.total_ns), where])
    page.headed_table(table, "<>><", flexible=3)


def calls(page: Page, report: Report) -> None:
    table = [header("Calls", "count", "failed", "median", "total")]
    for call in report.calls:
        failed = styled((f"{call.failed:,}", "red")) if call.failed else ""
        table.append(
            [
                f"  {call.function}",
                f"{call.count:,}",
                failed,
                _median(call.percentiles),
                duration(call.total_ns),
            ]
        )
    page.headed_table(table, "<>>>>")
