"""The summary of a short and uneventful recording, by the report's rules but without numpy and pyarrow.

Loading those takes longer than a short program runs. This reads a small trace with nanoarrow, and leaves
whatever would need explaining to the full summary: a crash, a note, a missing time, two kernels of one name.
"""

from collections import Counter
from pathlib import Path

from pyanalysis.opencl.failures import is_failure
from pyanalysis.report import wording
from pyanalysis.report.suggestions import Commands
from pyanalysis.report.summary.layout import layout
from pyanalysis.text import duration
from pyanalysis.trace.command_kinds import TRANSFER_KINDS, is_work
from pyanalysis.trace.device_time import is_believable
from pyanalysis.trace.quick_reader import NeedsFullReaderError, QuickReader, expect


def summary(trace: Path) -> str | None:
    """None unless the trace is of the plain kind. It must have been recorded just now, and so be sound."""
    try:
        return _summary(QuickReader(trace), Commands(trace, ()).on_trace("report"))
    except NeedsFullReaderError:
        return None


def _summary(process: QuickReader, command: str) -> str:
    expect([code for code, message in process.rows("notes", "code", "message") if message] == ["exit"])
    work, names = _timed_work(process), _kernel_names(process)
    launches, kernel_ns = Counter[str](), Counter[str]()
    for kind, shape, device_ns in work:
        if kind == "launch":
            expect(shape in names)
            launches[names[shape]] += 1
            kernel_ns[names[shape]] += device_ns
    # With every launch timed and no two totals equal, the totals alone decide the ranks.
    expect(launches and len(set(kernel_ns.values())) == len(kernel_ns))
    calls = process.rows("calls", "function", "result")
    failed = sum(is_failure(*call) for call in calls)
    transfers = sum(one[0] in TRANSFER_KINDS for one in work)
    counts = wording.counted(len(calls), failed, list(launches.values()), transfers)
    kernels = [(name, duration(ns), ns, launches[name]) for name, ns in kernel_ns.most_common()]
    return layout(counts, kernels, sum(device_ns for *_, device_ns in work), [], command)


def _timed_work(process: QuickReader) -> list[tuple[str, int, int]]:
    """Each command's kind, shape and device time."""
    columns = ("command", "outcome", "start_ns", "end_ns", "observed_ns")
    completions = {command: rest for command, *rest in process.rows("completions", *columns)}
    work, seen = [], set()
    for command, kind, shape, enqueued in process.rows("commands", "id", "kind", "shape", "enqueue_ns"):
        if is_work(kind):
            expect(command in completions)
            outcome, start, end, observed = completions[command]
            expect(outcome == "completed" and start and end and (start, end) not in seen)
            expect(is_believable(start, end, observed - enqueued, kind == "launch"))
            seen.add((start, end))
            work.append((kind, shape, end - start))
    return work


def _kernel_names(process: QuickReader) -> dict[int, str]:
    """The kernel of each shape, where one device and one build for each name make the name its identity."""
    objects = process.rows("objects", "id", "name", "build", "device")
    expect(len({device for *_, device in objects if device}) == 1)
    kernels = {number: (name, build) for number, name, build, _ in objects if name}
    expect(len(set(kernels.values())) == len({name for name, _ in kernels.values()}))
    return {shape: kernels[one][0] for shape, one in process.rows("shapes", "id", "kernel") if one in kernels}
