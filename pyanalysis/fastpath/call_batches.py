"""A process's calls, laid out for the loops that native/calls.h declares."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from pyanalysis.fastpath.library import bound, pointer
from pyanalysis.opencl.functions import Function, functions
from pyanalysis.trace.process import Process
from pyanalysis.trace.schema.log import CALLS
from pyanalysis.trace.storage.arrays import WINDOW_ROWS, Ints, ints

BUILDING = frozenset(
    (
        "clBuildProgram",
        "clCompileProgram",
        "clLinkProgram",
        "clCreateProgramWithBinary",
        "clCreateProgramWithIL",
        # Some drivers generate code only when they are asked for a binary.
        "clGetProgramInfo",
    )
)
WAITING = frozenset(("clFinish", "clWaitForEvents"))

_ROLES = {
    "SET_ARGUMENT": r"clSetKernelArg",
    "LAUNCH": r"clEnqueue(NDRangeKernel|Task|CommandBuffer)",
    "EXCHANGE": r"clEnqueue(Read|Write|Map|Unmap|SVM(Map|Unmap|Memcpy)|Memcpy|Acquire|Release|Native)",
    "ENQUEUE": r"clEnqueue",
    "INSPECT": r"clGetEventProfilingInfo",
    "RETAIN": r"clRetain",
    "RELEASE": r"clRelease",
}
"""How the names of the functions in each of calls.h's roles begin. The first match counts."""
_NEW_EVENTS = {("event", "cl_event *"), ("returned", "cl_event")}
_DESCRIPTION = np.dtype("i2, i1, i1, i1, i1, i2")
_OTHER = "(other)"


def library() -> tuple[Any, Any]:
    return bound("calls.h")


@cache
def _description(name: str) -> tuple[int, ...]:
    """The fields of a function's `struct description`, but for its code."""
    function = functions().get(name, Function(name))
    patterns = (role for role, pattern in _ROLES.items() if re.match(pattern, name))
    role = "BUILD" if name in BUILDING else "WAIT" if name in WAITING else next(patterns, "NONE")
    values = [*function.parameters, *filter(None, [function.returned])]
    blocking_at = next((at for at, one in enumerate(values) if one.name.startswith("blocking")), -1)
    event_at = next((at for at, one in enumerate(values) if (one.name, one.c_type) in _NEW_EVENTS), -1)
    may_block = role in ("BUILD", "WAIT") or (role == "EXCHANGE" and blocking_at >= 0)
    return (
        getattr(library()[1], f"ROLE_{role}"),
        blocking_at,
        event_at,
        event_at == len(values) - 1,
        may_block,
    )


class CallBatch(NamedTuple):
    batch: pa.RecordBatch
    descriptions: npt.NDArray[np.void]
    """A `struct description` for each word of its `function` column."""

    def codes(self, rows: Ints) -> Ints:
        codes: Ints = self.descriptions["f0"]
        return codes[ints(self.batch.column("function").indices)[rows]]

    @property
    def fields(self) -> list[int]:
        """The members of the `struct calls` that describes this batch to C."""
        function, *numbers, arguments = self.batch.columns
        _, offsets, packed = arguments.buffers()
        return [
            self.batch.num_rows,
            self.descriptions.ctypes.data,
            *(one.buffers()[1].address + one.offset * one.type.byte_width for one in (function, *numbers)),
            offsets.address + 4 * arguments.offset,
            packed.address if packed else 0,
        ]


class CallBatches:
    """A process's batches of calls in order of time. Each of `structs` points into one of `batches`."""

    def __init__(self, process: Process) -> None:
        self.codes: dict[str, int] = {}
        """A number for each function, whatever file it is in."""
        batches = list(self._read(process))
        fields = np.array([batch.fields for batch in batches], np.int64)
        structs = _as_structs(fields)
        first_end_ns = [structs[at].start_ns[0] + structs[at].duration_ns[0] for at in range(len(batches))]
        order = sorted(range(len(batches)), key=first_end_ns.__getitem__)
        self.batches, self._fields = [batches[at] for at in order], fields[order]
        self.structs = _as_structs(self._fields)

    def _read(self, process: Process) -> Iterator[CallBatch]:
        words, descriptions = pa.array([], pa.string()), np.zeros(0, _DESCRIPTION)
        for batch in process.batches(CALLS):
            if not (dictionary := batch.column("function").dictionary).equals(words):
                words = dictionary
                descriptions = np.array(
                    [self._describe(name or _OTHER) for name in words.to_pylist()], _DESCRIPTION
                )
            for first in range(0, batch.num_rows, WINDOW_ROWS):
                yield CallBatch(batch.slice(first, WINDOW_ROWS), descriptions)

    def _describe(self, name: str) -> tuple[int, ...]:
        if name not in self.codes and len(self.codes) >= library()[1].MAX_FUNCTIONS - 1:
            name = _OTHER
        return self.codes.setdefault(name, len(self.codes)), *_description(name)


def _as_structs(fields: Ints) -> Any:
    return library()[0].cast("struct calls *", pointer(fields))
