"""What a kernel's arguments were on every recorded launch, from the call log. It needs no checkpoint."""

import struct
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pyanalysis.trace.arguments import Address, DamagedArgumentsError, ObjectId, Value, by_name
from pyanalysis.trace.process import Process
from pyanalysis.trace.schema.log import CALLS, COMMANDS, OBJECTS, SHAPES
from pyanalysis.trace.storage.arrays import Ints, Lookup, ints

_SETTERS = ("clSetKernelArg", "clSetKernelArgSVMPointer", "clSetKernelArgMemPointerINTEL")
_CLONE, _RECORDED_LAUNCH = "clCloneKernel", "clCommandNDRangeKernelKHR"
_MAKERS = (
    *("clCreateBuffer", "clCreateBufferWithProperties", "clCreateBufferWithPropertiesINTEL"),
    *("clCreateImage", "clCreateImage2D", "clCreateImage3D", "clCreateImageWithProperties"),
    "clCreateSubBuffer",
)
_USE_HOST_PTR = 1 << 3
_EVERYWHERE = 1 << 64
_HOST, _FOREIGN = -1, -2
"""Address spaces beside those of the buffers: the host's, and that of memory shared with another API."""


@dataclass(frozen=True)
class ArgumentHistory:
    launches: int = 0
    gap: str | None = None
    """Why some launches' arguments are not known. Nothing may then be assumed of them."""
    overlap: tuple[int, int] | None = None
    """Two arguments that reached the same memory in some launch."""
    values: dict[int, set[bytes | None]] = field(default_factory=dict)
    """By index, all that an argument has been. None stands for anything but a plain value."""
    has_offsets: bool = False
    """Whether any launch had a global offset."""

    @property
    def is_disjoint(self) -> bool:
        return self.gap is None and self.overlap is None

    def constant(self, index: int) -> bytes | None:
        seen = self.values.get(index, set())
        return next(iter(seen)) if len(seen) == 1 and self.gap is None else None


class _Extent(NamedTuple):
    space: int
    start: int
    end: int

    def overlaps(self, other: "_Extent") -> bool:
        return self.space == other.space and self.start < other.end and other.start < self.end


class _Gap(Exception):
    """Its message says why arguments are not known."""


def argument_history(processes: Iterable[Process], name: str, argument_count: int) -> ArgumentHistory:
    """Of all kernels of that name, since builds with other options may share a source file."""
    launches, overlap, has_offsets = 0, None, False
    values: dict[int, set[bytes | None]] = {}
    for process in processes:
        kernels = {row["id"] for row in _objects(process, ["kernel"]) if row["name"] == name}
        moments, launched, own_offsets = _launches(process, kernels)
        launches, has_offsets = launches + len(moments), has_offsets or own_offsets
        try:
            bindings = _bindings(process, kernels, moments, launched) if kernels else set()
            if any(len(one) < argument_count for one in bindings):
                raise _Gap("the calls that set its arguments are not all in the trace")
            memories = _Memories(process) if bindings else None
        except (_Gap, DamagedArgumentsError) as error:
            reason = str(error) if isinstance(error, _Gap) else "its calls are damaged"
            return ArgumentHistory(launches, reason, has_offsets=True)
        for binding in bindings:
            overlap = overlap or (memories.overlap(binding) if memories else None)
            for index, value in binding:
                values.setdefault(index, set()).add(value if isinstance(value, bytes) else None)
    return ArgumentHistory(launches, None, overlap, values, has_offsets)


def _objects(process: Process, kinds: Sequence[str]) -> Iterator[dict[str, Any]]:
    for batch in process.batches(OBJECTS, ["id", "kind", "handle", "parent", "name", "bytes"]):
        yield from batch.filter(pc.is_in(batch["kind"].cast(pa.string()), pa.array(kinds))).to_pylist()


def _launches(process: Process, kernels: Collection[int]) -> tuple[list[int], list[int], bool]:
    """When each launch was enqueued, its kernel object, and whether any had an offset."""
    shape_ids: list[int] = []
    owners: list[int] = []
    has_offsets = False
    for batch in process.batches(SHAPES, ["id", "kernel", "offset_x", "offset_y", "offset_z"]):
        ids, owner, *offsets = map(ints, batch.columns)
        own = np.isin(owner, list(kernels))
        shape_ids += ids[own].tolist()
        owners += owner[own].tolist()
        has_offsets |= any(axis[own].any() for axis in offsets)
    kernel_of = Lookup(shape_ids, owners, missing=0)
    moments: list[int] = []
    launched: list[int] = []
    for batch in process.batches(COMMANDS, ["enqueue_ns", "shape"]):
        owner = kernel_of(ints(batch["shape"]))
        moments += ints(batch["enqueue_ns"])[owner != 0].tolist()
        launched += owner[owner != 0].tolist()
    return moments, launched, has_offsets


def _calls(process: Process, functions: Sequence[str]) -> Iterator[tuple[str, dict[str, Value], Ints]]:
    """Equal calls that succeeded, once for each batch, with when they began."""
    for batch in process.batches(CALLS, ["function", "start_ns", "result", "arguments"]):
        for function in set(functions).intersection(batch["function"].dictionary.to_pylist()):
            is_wanted = pc.and_(pc.equal(batch["function"], function), pc.equal(batch["result"], 0))
            own = batch.filter(is_wanted)
            coded, moments = pc.dictionary_encode(own["arguments"]), ints(own["start_ns"])
            codes = ints(coded.indices)
            parts = np.split(moments[np.argsort(codes, kind="stable")], np.cumsum(np.bincount(codes)))
            for packed, part in zip(coded.dictionary.to_pylist(), parts, strict=False):
                yield function, by_name(function, packed), part


_Binding = frozenset[tuple[int, Value]]


def _bindings(
    process: Process, kernels: Collection[int], moments: Sequence[int], launched: Sequence[int]
) -> set[_Binding]:
    """The distinct sets of arguments that launches had."""
    events: list[tuple[int, tuple[str, int, Value, Value]]] = []
    for function, given, starts in _calls(process, (*_SETTERS, _CLONE, _RECORDED_LAUNCH)):
        kernel = given["returned" if function == _CLONE else "kernel"]
        if isinstance(kernel, ObjectId) and kernel.id in kernels:
            if function == _RECORDED_LAUNCH:
                raise _Gap("a command buffer launches it, and the trace does not follow those")
            value = given["source_kernel" if function == _CLONE else "arg_value"]
            event = function, kernel.id, given.get("arg_index"), value
            events += ((moment, event) for moment in starts.tolist())
    if process.gaps:
        raise _Gap(process.gaps[0].rstrip("."))
    if any(path.startswith(str(process.path)) for path in process.problems):
        raise _Gap("the trace is damaged")
    events += ((moment, ("launch", one, None, None)) for moment, one in zip(moments, launched, strict=True))
    current: dict[int, dict[int, Value]] = {kernel: {} for kernel in kernels}
    found = set()
    for _, (function, kernel_id, index, value) in sorted(events, key=lambda event: event[0]):
        if function == "launch":
            found.add(frozenset(current[kernel_id].items()))
        elif function == _CLONE and isinstance(value, ObjectId):
            current[kernel_id] = dict(current.get(value.id, {}))
        elif isinstance(index, int):
            current[kernel_id][index] = value
    return found


class _Memories:
    """Where each memory object lies. What is not known is taken to lie anywhere that it could."""

    def __init__(self, process: Process) -> None:
        self._blocks = [
            _Extent(_HOST, row["handle"], row["handle"] + (row["bytes"] or _EVERYWHERE))
            for row in _objects(process, ["svm", "usm"])
        ]
        made = {
            given["returned"].id: given
            for _, given, _ in _calls(process, _MAKERS)
            if isinstance(given["returned"], ObjectId)
        }
        self._extents: dict[int, _Extent] = {}
        for row in sorted(_objects(process, ["buffer", "image"]), key=lambda row: row["id"]):
            self._extents[row["id"]] = self._extent_of(row, made.get(row["id"]))

    def _extent_of(self, row: dict[str, Any], given: dict[str, Value] | None) -> _Extent:
        if parent := self._extents.get(row["parent"]):
            region = given.get("buffer_create_info") if given else None
            if not isinstance(region, bytes) or len(region) != 16 or parent.end >= _EVERYWHERE:
                return parent
            origin, size = struct.unpack("QQ", region)
            return _Extent(parent.space, parent.start + origin, parent.start + origin + size)
        if given is None:
            return _Extent(_FOREIGN, 0, _EVERYWHERE)
        flags, address, size = given["flags"], given.get("host_ptr"), given.get("size")
        if isinstance(flags, int) and flags & _USE_HOST_PTR and isinstance(address, Address):
            # An image's rows may be padded, so its end is not known.
            return _Extent(
                _HOST, address.value, address.value + (size if isinstance(size, int) else _EVERYWHERE)
            )
        return _Extent(row["id"], 0, row["bytes"] or _EVERYWHERE)

    def _reach(self, value: Value) -> _Extent | None:
        if not isinstance(value, Address):
            return self._extents.get(value.id) if isinstance(value, ObjectId) else None
        # A kernel may index backwards from a pointer, so it reaches its whole block.
        blocks = [one for one in self._blocks if one.start <= value.value <= one.end - 1]
        start, end = (
            min((one.start for one in blocks), default=0),
            max((one.end for one in blocks), default=_EVERYWHERE),
        )
        return _Extent(_HOST, start, end)

    def overlap(self, binding: _Binding) -> tuple[int, int] | None:
        reaches = sorted((index, extent) for index, value in binding if (extent := self._reach(value)))
        pairs = combinations(reaches, 2)
        return next(((first, second) for (first, one), (second, other) in pairs if one.overlaps(other)), None)
