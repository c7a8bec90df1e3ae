"""Failed calls that did no harm: a first try that the program made good, or a release of NULL."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np

from pyanalysis.fastpath.call_batches import CallBatches
from pyanalysis.grouping import grouped
from pyanalysis.opencl.failures import is_failure
from pyanalysis.summary.host.call_scan import CallScan
from pyanalysis.trace import arguments
from pyanalysis.trace.process import Process
from pyanalysis.trace.storage.arrays import ints

_SUBJECTS = {
    "clCreateContext": (),
    "clCreateCommandQueue": ("context", "device"),
    "clCreateSubDevices": ("in_device",),
    "clCreateProgram": ("context",),
    "clSetKernelArg": ("kernel", "arg_index"),
    "clEnqueueNDRangeKernel": ("command_queue", "kernel", "global_work_offset", "global_work_size"),
}
"""How the names of alternative functions begin, and the parameters that a second try must keep.

Buffers and kernels are absent, since nothing tells a second try from the next object.
"""
RELEASE = "clRelease"
_BETWEEN_TRIES = ("clGet", "clRetain", RELEASE, "clFlush", "clFinish")
_MAX_EXAMINED_CALLS = 20_000
"""Failures after these count as never repeated, so that the time stays bounded."""
_ROWS_AT_A_TIME = 32

_Row = dict[str, Any]


def harmless_calls(process: Process, calls: CallBatches, scan: CallScan) -> Counter[str]:
    """How many of each function's failed calls did no harm."""
    harmless = Counter(_retried_builds(process))
    failing = [name for name, stats in scan.by_function.items() if stats.errors]
    if any(map(_family, failing)):
        harmless.update(_retried_at_once(calls))
    if any(name.startswith(RELEASE) for name in failing):
        harmless.update(_null_releases(calls))
    return harmless


def _null_releases(calls: CallBatches) -> Iterator[str]:
    """Programs tidy up as they would with `free`, which takes NULL."""
    for row in islice(_from_failures(calls, {}), _MAX_EXAMINED_CALLS):
        if row["result"] and (row["function"] or "").startswith(RELEASE):
            with suppress(arguments.DamagedArgumentsError):
                if arguments.unpack(row["arguments"]) == [None]:
                    yield row["function"]


def _retried_builds(process: Process) -> Iterator[str]:
    """The next build that succeeds is of the same code, or is from source in place of a binary."""
    by_call = grouped((one.start_ns, one) for rows in process.builds.values() for one in rows)
    success = None
    for _, rows in sorted(by_call.items(), reverse=True):
        build = rows[0]
        if not any(one.result for one in rows):
            success = build
        elif success and success.step == build.step:
            is_same_code = build.code is not None and build.code == success.code
            if is_same_code or (build.form, success.form) == ("binary", "source"):
                yield build.function


def _retried_at_once(calls: CallBatches) -> Iterator[str]:
    """Between the tries, their thread only asked, waited or released."""
    tries: dict[int, tuple[object, list[str]]] = {}
    for row in islice(_from_failures(calls, tries), _MAX_EXAMINED_CALLS):
        function, thread = row["function"] or "", row["thread"]
        if function.startswith(_BETWEEN_TRIES):
            continue
        subject, failed = tries.pop(thread, (None, []))
        if (own := _subject(function, row["arguments"])) is None:
            continue
        failed = failed if own == subject else []
        if row["result"]:
            failed += [function] * is_failure(function, row["result"])
            tries[thread] = own, failed
        else:
            # Only another form of a program is a second try. The same form may be the next program.
            yield from (one for one in failed if one != function or _family(one) != "clCreateProgram")


def _from_failures(calls: CallBatches, tries: dict[int, Any]) -> Iterator[_Row]:
    """Each failed call, and those after it for as long as the caller keeps any `tries` open."""
    for batch, _ in calls.batches:
        failures, at = np.flatnonzero(ints(batch.column("result"))), 0
        while at < batch.num_rows:
            if not tries:
                place = np.searchsorted(failures, at)
                at = int(failures[place]) if place < len(failures) else batch.num_rows
            yield from batch.slice(at, _ROWS_AT_A_TIME).to_pylist()
            at += _ROWS_AT_A_TIME


def _family(function: str) -> str | None:
    return next((start for start in _SUBJECTS if function.startswith(start)), None)


def _subject(function: str, packed: bytes) -> object:
    """What a call asks for. None if no other call could be told to ask for the same."""
    if (family := _family(function)) is None:
        return None
    try:
        values = arguments.by_name(function, packed)
    except arguments.DamagedArgumentsError:
        return None
    return family, [values.get(name) for name in _SUBJECTS[family]]
