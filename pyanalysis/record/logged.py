"""What a trace without commands does hold."""

import contextlib
from pathlib import Path
from typing import NamedTuple

from pyanalysis.opencl.constants import error_name
from pyanalysis.opencl.failures import FOLLOWS_FROM

_Call = tuple[int, str, int]
_COLUMNS = ("start_ns", "function", "result")
_MAX_FAILURES_A_BATCH = 1000


class Logged(NamedTuple):
    calls: int
    error: str | None
    """The last that no earlier one explains, such as `CL_DEVICE_NOT_FOUND from clGetDeviceIDs`."""
    has_later_errors: bool
    has_accepted_command: bool
    has_objects: bool
    was_paused: bool


def read(trace: Path) -> Logged:
    """Most such traces are of short programs, which should not wait for pyarrow to load."""
    with contextlib.suppress(ImportError):
        from pyanalysis.trace.quick_reader import NeedsFullReaderError, QuickReader

        with contextlib.suppress(NeedsFullReaderError):
            reader = QuickReader(trace)
            calls = reader.rows("calls", *_COLUMNS)
            failures = [call for call in calls if call[2]]
            rejected = reader.rows("completions", "outcome").count(("rejected",))
            return Logged(
                len(calls),
                *_error(failures),
                len(reader.rows("commands", "id")) > rejected,
                bool(reader.rows("objects", "id")),
                was_paused=False,
            )
    return _read_any_size(trace)


def _error(failures: list[_Call]) -> tuple[str | None, bool]:
    """`Logged.error` and `has_later_errors`."""
    error, has_later, failed = None, False, set[str]()
    for _, function, result in sorted(failures):
        causes = FOLLOWS_FROM.get(error_name(result), ())
        if not (has_later := any(one.startswith(causes) for one in failed)):
            error = f"{error_name(result)} from {function}"
        failed.add(function)
    return error, has_later


def _read_any_size(trace: Path) -> Logged:
    from pyanalysis.trace.reader import TraceReader
    from pyanalysis.trace.schema.log import CALLS, COMMANDS, COMPLETIONS, OBJECTS, PAUSES
    from pyanalysis.trace.storage.arrays import ints

    processes = TraceReader(trace).processes
    calls, failures = 0, list[_Call]()
    for batch in (one for process in processes for one in process.batches(CALLS, _COLUMNS)):
        calls += batch.num_rows
        for row in ints(batch.column("result")).nonzero()[0][-_MAX_FAILURES_A_BATCH:]:
            failures.append(tuple(batch.column(name)[row].as_py() for name in _COLUMNS))
    commands = sum(batch.num_rows for process in processes for batch in process.batches(COMMANDS, ["id"]))
    ends = (batch for process in processes for batch in process.batches(COMPLETIONS, ["outcome"]))
    rejected = sum(batch.column("outcome").to_pylist().count("rejected") for batch in ends)
    return Logged(
        calls,
        *_error(failures),
        commands > rejected,
        any(batch.num_rows for process in processes for batch in process.batches(OBJECTS, ["id"])),
        any(row["paused"] for process in processes for row in process.rows(PAUSES)),
    )
