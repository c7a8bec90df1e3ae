"""The few lines that `clprof record` prints. It pays for these imports, so they leave out rich."""

from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from pyanalysis.report import wording
from pyanalysis.report.suggestions import Commands
from pyanalysis.summary.overview import Overview, overview
from pyanalysis.summary.process import summarise
from pyanalysis.text import count, duration, printable, size
from pyanalysis.trace.reader import Trace

_WARNINGS = 6
_LONGEST_LABEL = 40


def print_brief(path: Path, stream: TextIO) -> None:
    """Say what the trace in that folder holds, or nothing if it holds no process."""
    trace = Trace(path)
    if trace.processes:
        merged = overview(trace, [summarise(process) for process in trace.processes])
        stream.write("".join(f"{printable(line)}\n" for line in _lines(merged, Commands(path, ()))))
        stream.flush()


def _lines(merged: Overview, commands: Commands) -> Iterator[str]:
    yield f"clprof: recorded {wording.counts(merged)}."
    yield from _hottest(merged)
    costs = [process.checkpoints for process in merged.processes]
    if taken := sum(cost.count for cost in costs):
        stored = size(sum(cost.stored_bytes for cost in costs))
        held_up = duration(sum(process.host_time.checkpoint_ns for process in merged.processes))
        yield f"  {count(taken, 'checkpoint')} took {stored} and {held_up} of the run."
    warnings = list(wording.warnings(merged))
    yield from (f"  {warning}" for warning in warnings[:_WARNINGS])
    if len(warnings) > _WARNINGS:
        yield f"  The report has {count(len(warnings) - _WARNINGS, 'more note')}."
    yield f"Next: {commands.on_trace('replay' if taken else 'report')}"


def _hottest(merged: Overview) -> list[str]:
    rows = [
        (
            _label(kernel.name, kernel.variant),
            wording.time_spent(wording.total_time(kernel), kernel.device_ns, merged.device_ns),
            kernel.launches,
        )
        for kernel in merged.kernels[: wording.HOTTEST_KERNELS]
    ]
    return wording.kernel_rows(rows)


def _label(name: str, variant: str | None) -> str:
    """The name is never cut: users paste it into `-k`."""
    room = max(_LONGEST_LABEL - len(name), 12)
    if variant and len(variant) > room:
        variant = f"{variant[: room - 3]}..."
    return printable(f"{name} ({variant})" if variant else name)
