"""The summary of a short and uneventful recording, without the imports of `brief`.

Loading numpy and pyarrow takes longer than a short program runs. This reads a small trace with nanoarrow, and
gives up on whatever would need a word of explanation: a crash, a note, an error, a doubtful time, two kernels
of one name. `brief` then takes over.
"""

from collections import Counter
from pathlib import Path

from pyanalysis.report import wording
from pyanalysis.report.suggestions import Commands
from pyanalysis.text import count, duration
from pyanalysis.trace.small import SmallTrace, UnusualError, expect

_MAX_COMMANDS = 5000
_MIN_TIME_NS = 1000
"""Smaller times are placeholders."""
_NOT_TRANSFERS = ("launch", "marker", "command-buffer", "other")


def lines(trace: Path) -> list[str] | None:
    """None unless the trace is of the plain kind. It must have been recorded just now, and so be sound."""
    try:
        return _lines(_Process(trace), trace)
    except (UnusualError, KeyError):
        return None


class _Process(SmallTrace):
    def times(self) -> dict[int, tuple[int, int, int]]:
        """Each command's start and end on its device, and when the host saw that it had ended."""
        columns = ("command", "outcome", "start_ns", "end_ns", "observed_ns")
        rows = self.rows("completions", *columns, most=_MAX_COMMANDS)
        expect(all(outcome == "completed" for _, outcome, *_ in rows))
        return {command: (start, end, observed) for command, _, start, end, observed in rows}

    def kernel_names(self) -> dict[int, str]:
        """By shape."""
        objects = self.rows("objects", "id", "name", "build", "device", most=_MAX_COMMANDS)
        expect(len({device for *_, device in objects if device}) == 1)
        kernels = {number: (name, build) for number, name, build, _ in objects if name}
        expect(len(set(kernels.values())) == len({name for name, _ in kernels.values()}))
        shapes = self.rows("shapes", "id", "kernel", most=_MAX_COMMANDS)
        return {shape: kernels[kernel][0] for shape, kernel in shapes}


def _lines(process: _Process, trace: Path) -> list[str]:
    expect([code for code, message in process.rows("notes", "code", "message") if message] == ["exit"])
    calls = process.rows("calls", "function", "result")
    # A query that fails is how a program learns what a platform lacks.
    expect(all(function.startswith("clGet") for function, result in calls if result))
    kinds, launches, kernel_ns, device_ns = _totals(process)
    expect(launches)
    counts = [
        count(len(calls), "call"),
        f"{count(launches.total(), 'launch')} of {count(len(launches), 'kernel')}",
    ]
    if transfers := sum(number for kind, number in kinds.items() if kind not in _NOT_TRANSFERS):
        counts.append(count(transfers, "transfer"))
    hottest = [
        (name, wording.time_spent(duration(spent), spent, device_ns), launches[name])
        for name, spent in kernel_ns.most_common(wording.HOTTEST_KERNELS)
    ]
    next_step = Commands(trace, ()).on_trace("report")
    return [f"clprof: recorded {', '.join(counts)}.", *wording.kernel_rows(hottest), f"Next: {next_step}"]


def _totals(process: _Process) -> tuple[Counter[str], Counter[str], Counter[str], int]:
    """Commands by kind, launches and device time by kernel, and all device time."""
    commands = process.rows("commands", "id", "kind", "shape", "enqueue_ns", most=_MAX_COMMANDS)
    work = [command for command in commands if command[1] != "marker"]
    times, names = process.times(), process.kernel_names()
    launches, kernel_ns, device_ns = Counter[str](), Counter[str](), 0
    expect(len({times[number][:2] for number, *_ in work}) == len(work))
    for number, kind, shape, enqueued in work:
        start, end, observed = times[number]
        expect(start and end and _MIN_TIME_NS < start <= end <= start + observed - enqueued)
        device_ns += end - start
        if kind == "launch":
            expect(end > start)
            launches[names[shape]] += 1
            kernel_ns[names[shape]] += end - start
    return Counter(kind for _, kind, *_ in commands), launches, kernel_ns, device_ns
