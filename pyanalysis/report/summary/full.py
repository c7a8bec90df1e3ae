"""The summary of any recording, from the report's own figures. The user waits, so it leaves out rich."""

from collections.abc import Iterator
from pathlib import Path

from pyanalysis.report import wording
from pyanalysis.report.suggestions import Commands
from pyanalysis.report.summary.layout import layout
from pyanalysis.summary.overview import Overview, overview
from pyanalysis.summary.parallel.local import summarise_all
from pyanalysis.text import count, duration, printable, shortened, size
from pyanalysis.trace.reader import TraceReader

_MAX_WARNINGS = 6
_MAX_VARIANT = 48


def summary(path: Path) -> str:
    """What the trace in that folder holds, or nothing if it holds no process."""
    trace = TraceReader(path)
    if not trace.processes:
        return ""
    merged = overview(trace, summarise_all(trace))
    verb = "replay" if any(process.checkpoints.count for process in merged.processes) else "report"
    return summary_of(merged, Commands(path, ()).on_trace(verb))


def summary_of(merged: Overview, next_command: str | None = None) -> str:
    # The name is never cut: users paste it into `-k`.
    kernels = [
        (
            printable(shortened(one.label, len(one.name) + _MAX_VARIANT)),
            wording.total_time(one),
            one.device_ns,
            one.launches,
        )
        for one in merged.kernels
    ]
    return layout(wording.counts(merged), kernels, merged.device_ns, list(_notes(merged)), next_command)


def _notes(merged: Overview) -> Iterator[str]:
    costs = [process.checkpoints for process in merged.processes]
    if taken := sum(cost.count for cost in costs):
        stored = size(sum(cost.stored_bytes for cost in costs))
        held_up = duration(sum(process.host_time.checkpoint_ns for process in merged.processes))
        yield f"{count(taken, 'checkpoint')} took {stored} and {held_up} of the run."
    warnings = list(wording.warnings(merged))
    yield from warnings[:_MAX_WARNINGS]
    if len(warnings) > _MAX_WARNINGS:
        yield f"The report has {count(len(warnings) - _MAX_WARNINGS, 'more note')}."
