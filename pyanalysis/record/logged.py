"""What a trace without commands does hold. This needs pyarrow, so only such a recording imports it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pyanalysis.trace.api.constants import error_name
from pyanalysis.trace.arrays import ints
from pyanalysis.trace.reader import Trace
from pyanalysis.trace.tables.log import CALLS, OBJECTS, PAUSES


@dataclass(frozen=True)
class Logged:
    calls: int
    last_error: str | None
    """Such as `CL_DEVICE_NOT_FOUND from clGetDeviceIDs`."""
    has_objects: bool
    was_paused: bool

    @staticmethod
    def of(trace: Path) -> "Logged":
        processes = Trace(trace).processes
        calls, failures = 0, []
        for batch in (
            one for process in processes for one in process.batches(CALLS, ["start_ns", "function", "result"])
        ):
            calls += batch.num_rows
            for row in np.flatnonzero(ints(batch.column("result")))[-1:]:
                failures.extend(batch.slice(row, 1).to_pylist())
        last = max(failures, key=lambda call: call["start_ns"], default=None)
        return Logged(
            calls,
            f"{error_name(last['result'])} from {last['function']}" if last else None,
            any(batch.num_rows for process in processes for batch in process.batches(OBJECTS, ["id"])),
            any(row["paused"] for process in processes for row in process.rows(PAUSES)),
        )
