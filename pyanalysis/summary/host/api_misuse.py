"""What a process did more often than it needed to, or left undone. The findings about hosts rest on these."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from pyanalysis.opencl.build_log import first_error
from pyanalysis.summary.dropped import misses_calls
from pyanalysis.summary.host.call_scan import CallScan, NeedlessWaits, RepeatedArguments
from pyanalysis.summary.host.programs import BuiltProgram, RepeatedBuild
from pyanalysis.summary.host.reallocations import Reallocations
from pyanalysis.summary.host.round_trips import RoundTrips
from pyanalysis.summary.host.transfers import Transfers
from pyanalysis.summary.stacks.totals import Stack, Stacks
from pyanalysis.text import decode
from pyanalysis.trace.process import Process
from pyanalysis.trace.schema.log import OBJECT_KINDS, OBJECTS, SHAPES
from pyanalysis.trace.storage.arrays import Labels, groups, ints
from pyanalysis.trace.storage.blobs import BlobStore

_COUNTED_KINDS = frozenset(OBJECT_KINDS) - {"platform", "device", "svm", "usm"}
"""The kinds of object that end by a `clRelease` function."""
_FREED_BY = {
    "svm": ("clSVMFree", "clSVMFreeARM", "clSVMFreeWithPropertiesKHR"),
    "usm": ("clMemFreeINTEL", "clMemBlockingFreeINTEL"),
}
_QUEUED_FREES = {"clEnqueueSVMFree", "clEnqueueSVMFreeARM"}
_LOG_BYTES = 1 << 16


@dataclass(frozen=True)
class Unreleased:
    """Objects of one kind, made by one function, that the application still held at its exit."""

    kind: str
    function: str
    count: int
    bytes: int | None = None
    first: int | None = None
    """The earliest one's id."""
    stack: Stack | None = None
    """The stack of the call that made the earliest one."""


@dataclass(frozen=True)
class ApiUsage:
    transfers: tuple[Transfers, ...]
    round_trips: RoundTrips | None
    reallocations: tuple[Reallocations, ...]
    programs: tuple[BuiltProgram, ...]
    repeated_arguments: RepeatedArguments
    needless_waits: NeedlessWaits
    repeated_builds: tuple[RepeatedBuild, ...]
    unreleased: tuple[Unreleased, ...]
    releases_contexts: bool
    """Whether it released every context, and so presumably meant to release the rest."""
    shares_memory: bool
    """Whether it has SVM or USM, which the host can read without a call."""
    varied_kernels: frozenset[str]
    """The names of the kernels that may have been launched with different arguments."""
    build_error: str | None
    """The first error in the log of a failed build."""
    harmless_calls: Counter[str]
    """By function, the failed calls that a later try made good, or that released NULL."""


def api_usage(
    process: Process,
    scan: CallScan,
    stacks: Stacks,
    *,
    transfers: Iterable[Transfers],
    round_trips: RoundTrips | None,
    reallocations: Iterable[Reallocations],
    programs: Iterable[BuiltProgram],
    repeated_builds: Iterable[RepeatedBuild],
    harmless_calls: Counter[str],
) -> ApiUsage:
    unreleased, made = _objects(process, scan, stacks)
    if not process.complete or misses_calls(process):
        unreleased = []
    elif scan.events_made and (events := sum(scan.events_made.values()) + scan.event_references) > 0:
        likeliest = min(scan.events_made, key=lambda function: abs(scan.events_made[function] - events))
        unreleased.append(Unreleased("event", likeliest, events))
    return ApiUsage(
        transfers=tuple(transfers),
        round_trips=round_trips,
        reallocations=tuple(reallocations),
        programs=tuple(programs),
        repeated_arguments=scan.repeated_arguments,
        needless_waits=scan.needless_waits,
        repeated_builds=tuple(repeated_builds),
        unreleased=tuple(unreleased),
        releases_contexts="context" in made and all(one.kind != "context" for one in unreleased),
        shares_memory=not made.isdisjoint(_FREED_BY),
        varied_kernels=_varied_kernels(process, scan),
        build_error=_build_error(process),
        harmless_calls=harmless_calls,
    )


def _varied_kernels(process: Process, scan: CallScan) -> frozenset[str]:
    launched = {one for batch in process.batches(SHAPES, ["kernel"]) for one in ints(batch[0]).tolist()}
    objects = Counter(process.kernel(kernel, None).name for kernel in launched)
    changed = (process.kernel(kernel, None).name for kernel in scan.varied.tolist())
    return frozenset([*changed, *(name for name, count in objects.items() if count > 1)])


def _objects(process: Process, scan: CallScan, stacks: Stacks) -> tuple[list[Unreleased], set[str]]:
    """What was never released, and the kinds of all that was made."""
    kinds, makers = Labels(OBJECT_KINDS), Labels()
    held: dict[tuple[str, str], Unreleased] = {}
    made: set[str] = set()
    for batch in process.batches(OBJECTS, ["id", "kind", "function", "thread", "created_ns", "bytes"]):
        kind, maker = kinds.codes([batch], "kind"), makers.codes([batch], "function")
        ids, threads, times, sizes = (
            ints(batch.column(name)) for name in ("id", "thread", "created_ns", "bytes")
        )
        made.update(kinds.words[code] for code in np.unique(kind))
        # An object starts with one reference.
        kept = np.flatnonzero((ids < len(scan.references)) & (scan.references.take(ids, mode="clip") >= 0))
        for _, chosen in groups(kind[kept].astype(np.int64) << 16 | maker[kept]):
            rows = kept[chosen]
            key, row = (kinds.words[kind[rows[0]]], makers.words[maker[rows[0]]]), rows[0]
            before = held.get(key) or Unreleased(
                *key, 0, None, int(ids[row]), stacks.of_call(int(threads[row]), int(times[row]))
            )
            total = (before.bytes or 0) + int(sizes[rows].sum())
            held[key] = Unreleased(*key, before.count + len(rows), total or None, before.first, before.stack)
    counted = [one for one in held.values() if one.kind in _COUNTED_KINDS and _is_applications(one)]
    return [*counted, *_unfreed(list(held.values()), scan)], made


def _is_applications(objects: Unreleased) -> bool:
    """A query only shows an object. A program that came with a kernel is the layer's, for `--replace`."""
    is_substitute = objects.kind == "program" and objects.function.startswith("clCreateKernel")
    return not (is_substitute or objects.function.startswith("clGet"))


def _unfreed(allocations: list[Unreleased], scan: CallScan) -> Iterator[Unreleased]:
    """SVM and USM are freed by address, so only their number is known."""
    for kind, freeing in _FREED_BY.items():
        made = [one for one in allocations if one.kind == kind]
        freed = sum(scan.by_function[name].durations.count for name in freeing if name in scan.by_function)
        if (
            left := sum(one.count for one in made) - freed
        ) > 0 and not scan.by_function.keys() & _QUEUED_FREES:
            most = max(made, key=lambda one: one.count)
            yield most if not freed and len(made) == 1 else Unreleased(kind, most.function, left)


def _build_error(process: Process) -> str | None:
    logs = (build.log for rows in process.builds.values() for build in rows if build.result and build.log)
    log = BlobStore(process.path.parent).head(name, _LOG_BYTES) if (name := next(logs, None)) else None
    return first_error(decode(log or b"")) or None
