"""What a kernel's arguments were on every recorded launch, from the call log. It needs no checkpoint."""

import struct
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pyanalysis.trace.arguments import Address, DamagedArgumentsError, ObjectId, Value, by_name, unpack
from pyanalysis.trace.process import Process
from pyanalysis.trace.schema.log import CALLS, COMMANDS, OBJECTS, SHAPES
from pyanalysis.trace.storage.arrays import Lookup, ints

_SETTERS = (
    "clSetKernelArg",
    "clSetKernelArgSVMPointer",
    "clSetKernelArgSVMPointerARM",
    "clSetKernelArgMemPointerINTEL",
)
_UNFOLLOWED = {
    "clCommandNDRangeKernelKHR": "a command buffer launches it, and the trace does not follow those",
    "clSetKernelArgDevicePointerEXT": "it is given device addresses, and the trace does not follow those",
}
_MAKERS = (
    *("clCreateBuffer", "clCreateBufferWithProperties", "clCreateBufferWithPropertiesINTEL"),
    *("clCreateImage", "clCreateImage2D", "clCreateImage3D", "clCreateImageWithProperties"),
    *("clCreateImageWithPropertiesINTEL", "clCreateSubBuffer"),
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


_Binding = tuple[tuple[int, Value], ...]
"""A launch's arguments that are no plain values, with their indices."""


class _Gap(Exception):
    """Its message says why arguments are not known."""


def argument_history(processes: Iterable[Process], name: str, argument_count: int) -> ArgumentHistory:
    """The arguments of all kernels of that name, since builds with other options may share a source file."""
    launches, overlap, has_offsets = 0, None, False
    values: dict[int, set[bytes | None]] = defaultdict(set)
    for process in processes:
        kernels = {row["id"] for row in _objects(process, ["kernel"]) if row["name"] == name}
        moments, launched, own_offsets = _launches(process, kernels)
        launches, has_offsets = launches + len(moments), has_offsets or own_offsets
        if not kernels:
            continue
        bindings: set[_Binding] = set()
        try:
            for arguments in _launched_with(
                process, kernels, zip(moments, launched, strict=True), argument_count
            ):
                bindings.add(tuple(one for one in arguments.items() if not isinstance(one[1], bytes)))
                for index, value in arguments.items():
                    values[index].add(value if isinstance(value, bytes) else None)
            overlap = overlap or next(filter(None, map(_Memories(process).overlap, bindings)), None)
        except (_Gap, DamagedArgumentsError) as error:
            reason = str(error) if isinstance(error, _Gap) else "its calls are damaged"
            return ArgumentHistory(launches, reason, has_offsets=True)
    return ArgumentHistory(launches, None, overlap, dict(values), has_offsets)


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


def _calls(process: Process, function: str) -> Iterator[tuple[list[bytes], list[int], list[int]]]:
    """By batch, the distinct arguments of calls that succeeded, and each call's index there and start."""
    for batch in process.batches(CALLS, ["function", "start_ns", "result", "arguments"]):
        own = batch.filter(pc.and_(pc.equal(batch["function"], function), pc.equal(batch["result"], 0)))
        if own.num_rows:
            coded = pc.dictionary_encode(own["arguments"])
            yield coded.dictionary.to_pylist(), ints(coded.indices).tolist(), ints(own["start_ns"]).tolist()


def _distinct_calls(process: Process, *functions: str) -> Iterator[dict[str, Value]]:
    for function in functions:
        yield from (
            by_name(function, one) for distinct, _, _ in _calls(process, function) for one in distinct
        )


_Event = tuple[int, int, Value]
"""A kernel object, an argument's index and its value. The index may also be `_LAUNCH` or `_CLONE`."""
_LAUNCH, _CLONE = -1, -2


def _events(process: Process, kernels: Collection[int]) -> Iterator[tuple[int, _Event]]:
    """All that gives those kernel objects an argument, each with its moment."""
    for function in (*_SETTERS, "clCloneKernel"):
        for distinct, codes, starts in _calls(process, function):
            known = [_event(function, unpack(packed), kernels) for packed in distinct]
            yield from (
                (start, event) for code, start in zip(codes, starts, strict=True) if (event := known[code])
            )


def _event(function: str, given: Sequence[Value], kernels: Collection[int]) -> _Event | None:
    if len(given) < 3:
        raise DamagedArgumentsError(f"too few values for {function}")
    kernel, index, value = (
        (given[0], given[1], given[-1]) if function in _SETTERS else (given[-1], _CLONE, given[0])
    )
    if isinstance(kernel, ObjectId) and kernel.id in kernels and isinstance(index, int):
        return kernel.id, index, value
    return None


def _launched_with(
    process: Process, kernels: Collection[int], launches: Iterable[tuple[int, int]], argument_count: int
) -> Iterator[dict[int, Value]]:
    """The arguments of each launch that differs from its kernel object's last. Each lasts until the next."""
    for function, reason in _UNFOLLOWED.items():
        used = (given["kernel"] for given in _distinct_calls(process, function))
        if any(isinstance(one, ObjectId) and one.id in kernels for one in used):
            raise _Gap(reason)
    events = [*_events(process, kernels), *((moment, (kernel, _LAUNCH, None)) for moment, kernel in launches)]
    if process.gaps:
        raise _Gap(process.gaps[0].rstrip("."))
    if any(problem.startswith(str(process.path)) for problem in process.problems):
        raise _Gap("the trace is damaged")
    current: dict[int, dict[int, Value]] = {kernel: {} for kernel in kernels}
    changed = set(kernels)
    for _, (kernel, index, value) in sorted(events, key=itemgetter(0)):
        if index == _CLONE:
            current[kernel] = dict(current.get(value.id, {})) if isinstance(value, ObjectId) else {}
        elif index != _LAUNCH:
            current[kernel][index] = value
            changed.add(kernel)
        elif kernel in changed:
            changed.remove(kernel)
            if len(current[kernel]) < argument_count:
                raise _Gap("the calls that set its arguments are not all in the trace")
            yield current[kernel]


class _Memories:
    """Where each memory object lies. What is not known is taken to lie anywhere that it could."""

    def __init__(self, process: Process) -> None:
        self._blocks = [
            _Extent(_HOST, row["handle"], row["handle"] + (row["bytes"] or _EVERYWHERE))
            for row in _objects(process, ["svm", "usm"])
        ]
        made = {
            given["returned"].id: given
            for given in _distinct_calls(process, *_MAKERS)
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
