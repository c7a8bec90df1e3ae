"""The memory that a process held through OpenCL: when each object lived, and how much there was over time."""

from dataclasses import dataclass

import numpy as np

from pyanalysis.opencl.constants import families
from pyanalysis.summary.host.chosen_calls import ChosenCalls, Purpose, at_rows
from pyanalysis.trace.process import Process
from pyanalysis.trace.schema.log import OBJECT_KINDS, OBJECTS
from pyanalysis.trace.storage.arrays import Ints, Labels, Mask, ints

NEVER_NS = 1 << 62
CURVE_POINTS = 400
_MAX_BYTES = 1 << 48
_KINDS = ("buffer", "image", "pipe", "svm", "usm")
_ADDRESSED = [OBJECT_KINDS.index("svm"), OBJECT_KINDS.index("usm")]
_NOT_ON_DEVICE = ("clCreateFromGL", "clCreateFromEGL", "clHostMemAlloc", "clGet")
_NUMBERS = ("id", "handle", "thread", "created_ns", "parent", "bytes", "flags")


def size_class(byte_counts: Ints) -> Ints:
    """Sizes of one class are within a factor of two, and so cost about the same for each byte."""
    return np.frexp(byte_counts)[1]


@dataclass(frozen=True)
class MemoryObjects:
    """Buffers, images, pipes, SVM and USM. Each field is an array with a value for each."""

    id: Ints
    handle: Ints
    thread: Ints
    created_ns: Ints
    parent: Ints
    bytes: Ints
    flags: Ints
    function: Ints
    """An index into `functions`."""
    is_addressed: Mask
    """Whether it is SVM or USM, whose handle is its address."""
    is_allocation: Mask
    """False for a view of other memory, for OpenGL's memory and for USM on the host."""
    functions: list[str]

    def has(self, flag: str) -> Mask:
        found: Mask = (self.flags & families()["memory_flags"][flag] != 0) & ~self.is_addressed
        return found

    @property
    def is_reusable(self) -> Mask:
        """Memory that wraps the application's own, or that is for the host, is no scratch memory."""
        return self.is_allocation & ~self.has("CL_MEM_USE_HOST_PTR") & ~self.has("CL_MEM_ALLOC_HOST_PTR")


def memory_objects(process: Process) -> MemoryObjects:
    kinds, makers = Labels(OBJECT_KINDS), Labels()
    parts = [np.zeros((len(_NUMBERS) + 2, 0), np.int64)]
    for batch in process.batches(OBJECTS, [*_NUMBERS, "function", "kind"]):
        kind = kinds.codes([batch], "kind")
        columns = [*(ints(batch.column(name)) for name in _NUMBERS), makers.codes([batch], "function"), kind]
        is_sound = ints(batch.column("bytes")).view(np.uint64) < _MAX_BYTES
        rows = np.flatnonzero(np.isin(kind, [OBJECT_KINDS.index(one) for one in _KINDS]) & is_sound)
        parts.append(np.array([column[rows] for column in columns], np.int64))
    ids, handle, thread, created_ns, parent, sizes, flags, function, kind = np.concatenate(parts, axis=1)
    is_elsewhere = np.array([name.startswith(_NOT_ON_DEVICE) for name in makers.words], np.bool_)
    is_allocation = ~is_elsewhere[function] & ~np.isin(parent, ids)
    numbers = ids, handle, thread, created_ns, parent, sizes, flags, function
    return MemoryObjects(*numbers, np.isin(kind, _ADDRESSED), is_allocation, makers.words)


@dataclass(frozen=True)
class MemoryCurve:
    peak_bytes: int
    peak_ns: int
    """The time since the process's first OpenCL call."""
    most_bytes: tuple[int, ...]
    """The most that was held in each of equal parts of the wall time."""


class Lifetimes:
    """When each of `objects` was released. `references` are retains less releases, by object."""

    def __init__(self, objects: MemoryObjects, calls: ChosenCalls, references: Ints) -> None:
        self.objects = objects
        creations = calls[Purpose.CREATE]
        rows = creations.rows_of(objects.thread, objects.created_ns)
        self.host_address = at_rows(creations.address, rows)
        self.creation_ns = at_rows(creations.duration_ns, rows)
        """What the call that made it took."""
        ids = np.where(objects.id < len(references), objects.id, 0)
        self.released_ns = np.where((references[ids] < 0) & (ids > 0), calls.last_release_ns, NEVER_NS)
        self.release_cost_ns = calls.release_cost_ns.copy()
        self._free_by_address(calls)
        # A view keeps its memory alive, and an image may be a view of a sub-buffer.
        self.row_of = calls.row_of
        viewed = self.row_of(objects.parent)
        for _ in range(2):
            np.maximum.at(self.released_ns, viewed[viewed >= 0], self.released_ns[viewed >= 0])
        self.released_ns = np.maximum(self.released_ns, objects.created_ns)

    def _free_by_address(self, calls: ChosenCalls) -> None:
        """A block ends with the next thing that happens at its address: a free, or another block."""
        blocks, frees = np.flatnonzero(self.objects.is_addressed), calls[Purpose.FREE]
        addresses = np.append(self.objects.handle[blocks], frees.address)
        times = np.append(self.objects.created_ns[blocks], frees.start_ns)
        order = np.lexsort((times, addresses))
        one, following = order[:-1], order[1:]
        ends = (one < len(blocks)) & (addresses[one] == addresses[following])
        costs = np.append(np.zeros(len(blocks), np.int64), frees.duration_ns)
        self.released_ns[blocks[one[ends]]] = times[following[ends]]
        self.release_cost_ns[blocks[one[ends]]] = costs[following[ends]]

    def levels(self, rows: Ints, weights: Ints) -> tuple[Ints, Ints]:
        """The times at which the sum of the living ones' weights changes, and that sum from then on."""
        times = np.append(self.released_ns[rows], self.objects.created_ns[rows])
        order = np.argsort(times, kind="stable")
        return times[order], np.cumsum(np.append(-weights, weights)[order])

    def curve(self, start_ns: int, wall_ns: int) -> MemoryCurve:
        rows = np.flatnonzero(self.objects.is_allocation)
        if not len(rows):
            return MemoryCurve(0, 0, ())
        times, levels = self.levels(rows, self.objects.bytes[rows])
        times, levels = np.append(0, times - start_ns).clip(0), np.append(0, levels)
        edges = np.linspace(0, max(wall_ns, 1), CURVE_POINTS + 1)
        most = levels[np.searchsorted(times, edges[:-1], "right") - 1]
        inside = times <= wall_ns
        np.maximum.at(most, np.searchsorted(edges[1:-1], times[inside], "right"), levels[inside])
        return MemoryCurve(int(levels.max()), int(times[levels.argmax()]), tuple(most.tolist()))
