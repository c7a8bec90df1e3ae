"""What a trace without commands does hold."""

import contextlib
from pathlib import Path
from typing import NamedTuple

from pyanalysis.opencl.constants import error_name

_Call = tuple[int, str, int]
_COLUMNS = ("start_ns", "function", "result")


class Logged(NamedTuple):
    calls: int
    last_error: str | None
    """Such as `CL_DEVICE_NOT_FOUND from clGetDeviceIDs`."""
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
            return Logged(len(calls), _last(failures), bool(reader.rows("objects", "id")), was_paused=False)
    return _read_any_size(trace)


def _last(failures: list[_Call]) -> str | None:
    if not failures:
        return None
    _, function, result = max(failures)
    return f"{error_name(result)} from {function}"


def _read_any_size(trace: Path) -> Logged:
    from pyanalysis.trace.reader import TraceReader
    from pyanalysis.trace.schema.log import CALLS, OBJECTS, PAUSES
    from pyanalysis.trace.storage.arrays import ints

    processes = TraceReader(trace).processes
    calls, failures = 0, list[_Call]()
    for batch in (one for process in processes for one in process.batches(CALLS, _COLUMNS)):
        calls += batch.num_rows
        for row in ints(batch.column("result")).nonzero()[0][-1:]:
            failures.append(tuple(batch.column(name)[row].as_py() for name in _COLUMNS))
    return Logged(
        calls,
        _last(failures),
        any(batch.num_rows for process in processes for batch in process.batches(OBJECTS, ["id"])),
        any(row["paused"] for process in processes for row in process.rows(PAUSES)),
    )
