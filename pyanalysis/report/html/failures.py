"""The builds, calls and launches that failed, each with the log or the arguments that explain it."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from pyanalysis.errors import TraceError
from pyanalysis.export import call_log
from pyanalysis.export.call_arguments import ArgumentText
from pyanalysis.opencl.build_log import DRIVERS_FILE, first_error
from pyanalysis.opencl.constants import error_name
from pyanalysis.report.model import Report
from pyanalysis.summary.totals import CallFigures, KernelFigures
from pyanalysis.text import decode
from pyanalysis.trace.command_kinds import LAUNCH_FUNCTIONS
from pyanalysis.trace.commands import State
from pyanalysis.trace.reader import TraceReader

_MAX_BUILDS = 20
_MAX_LOG_BYTES = 20_000
_MAX_SCANNED_CALLS = 10_000


@dataclass(frozen=True)
class FailedBuild:
    anchor: str
    pid: int
    step: str
    function: str
    options: str
    error: str
    log: list[str]

    @property
    def first_error(self) -> str:
        return first_error("\n".join(self.log))


@dataclass(frozen=True)
class FailedCalls:
    """The calls of one function that gave one error."""

    anchor: str
    function: str
    error: str
    count: int
    first: str | None
    """With its arguments. None if the trace has none of them, or only after very many other failures."""

    @property
    def is_launch(self) -> bool:
        return self.function in LAUNCH_FUNCTIONS


@dataclass(frozen=True)
class Failures:
    builds: list[FailedBuild]
    build_count: int
    calls: list[FailedCalls]
    kernels: list[tuple[KernelFigures, int]]
    """Each with the number of its launches that the driver accepted, and that then ended with an error."""

    @property
    def count(self) -> int:
        """A failed build is one failure, though its call is listed too."""
        building = {one.function for one in self.builds}
        return self.build_count + sum(one.function not in building for one in self.calls)

    def anchor_of(self, function: str | None) -> str | None:
        """The log of that function's first failure, or else the call."""
        logs = (one.anchor for one in self.builds if one.function == function)
        return next(logs, None) or next((one.anchor for one in self.calls if one.function == function), None)


def find(report: Report, trace: TraceReader) -> Failures:
    builds = list(_builds(trace))
    calls = [one for number, call in enumerate(report.calls) for one in _calls(trace, call, number)]
    ended = ((one, one.untimed.get(State.FAILED.label, 0)) for one in report.kernels)
    return Failures(builds[:_MAX_BUILDS], len(builds), calls, [pair for pair in ended if pair[1]])


def _calls(trace: TraceReader, call: CallFigures, number: int) -> Iterator[FailedCalls]:
    wanted, firsts = call.faults.keys() & call.error_codes.keys(), dict[str, str]()
    chosen = call_log.Filter([call.function], errors_only=True)
    rows = ((process, row) for process in trace.processes for row in call_log.rows(process, chosen))
    for process, row in islice(rows, _MAX_SCANNED_CALLS if wanted else 0):
        if "result" in row and (error := error_name(row["result"])) in wanted and error not in firsts:
            firsts[error] = call_log.call_text(row, ArgumentText(process), with_names=True)
            if len(firsts) == len(wanted):
                break
    for place, (error, count) in enumerate(call.faults.items()):
        yield FailedCalls(f"failed-call-{number}-{place}", call.function, error, count, firsts.get(error))


def _builds(trace: TraceReader) -> Iterator[FailedBuild]:
    """Each distinct failure once."""
    seen = set()
    for process in trace.processes:
        for build in (row for rows in process.builds.values() for row in rows if row.result):
            if (key := (build.key, build.result)) not in seen:
                seen.add(key)
                log = _log(trace, build.log) if len(seen) <= _MAX_BUILDS else []
                options, error = decode(build.options), error_name(build.result)
                anchor = f"failed-build-{len(seen)}"
                yield FailedBuild(anchor, process.pid, build.step, build.function, options, error, log)


def _log(trace: TraceReader, blob: str | None) -> list[str]:
    try:
        content = trace.blobs.read(blob).rstrip(b"\0\n") if blob else b"The driver gave no log."
    except TraceError as error:
        return [str(error)]
    shown = (decode(line).expandtabs(4) for line in content[:_MAX_LOG_BYTES].splitlines())
    lines = [DRIVERS_FILE.sub("<source>", line) for line in shown]
    cut = len(content) - _MAX_LOG_BYTES
    return [*lines, f"... and {cut:,} more bytes in blobs/{blob}"] if cut > 0 else lines
