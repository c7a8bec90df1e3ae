"""A process's transfers between host and device: which of them repeat, and which use pinned memory."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pyanalysis.summary.host.chosen_calls import MAX_TRANSFERS, Calls, at_rows
from pyanalysis.summary.host.device_memory import Lifetimes, size_class
from pyanalysis.summary.stacks.totals import Stack, Stacks
from pyanalysis.summary.statistics.interval_union import disjoint
from pyanalysis.trace.command_kinds import COMMAND_KINDS
from pyanalysis.trace.commands import CommandWindow, State
from pyanalysis.trace.process import Process
from pyanalysis.trace.storage.arrays import Ints, Mask, groups

UPLOAD, DOWNLOAD, AT_CREATION = "host-to-device", "device-to-host", "at-creation"
SMALL_BYTES = 4096
"""A transfer of up to a page takes the time of a round trip, whatever its size."""
_MAX_SKEW = 2
"""Sizes in one group are alike, so a mean time beyond so many medians comes from delays."""
_KINDS = (*COMMAND_KINDS, AT_CREATION)
_UPLOAD, _MAP = _KINDS.index(UPLOAD), _KINDS.index("map")
_COPIES = [_UPLOAD, _KINDS.index(DOWNLOAD)]
_IS_CROSSING = np.isin(COMMAND_KINDS, (UPLOAD, DOWNLOAD, "map", "unmap"))


def is_crossing(commands: CommandWindow) -> Mask:
    """Which commands may move data between host and device."""
    return _IS_CROSSING.take(commands.kind) & ~commands.is_in(State.REJECTED)


@dataclass(frozen=True)
class CreationUploads:
    """Memory that was made with `CL_MEM_COPY_HOST_PTR`. Field names are keys of the JSON report."""

    count: int
    bytes: int
    host_ns: int
    """The time of the calls that made it. They are no commands, so they have no device time."""
    origin: str = "application"


def creation_uploads(memory: Lifetimes) -> CreationUploads:
    rows = _copied(memory)
    return CreationUploads(
        len(rows), int(memory.objects.bytes[rows].sum()), int(memory.creation_ns[rows].sum())
    )


def _copied(memory: Lifetimes) -> Ints:
    return np.flatnonzero(memory.objects.has("CL_MEM_COPY_HOST_PTR") & memory.objects.is_allocation)


@dataclass(frozen=True)
class Transfers:
    """Transfers of one kind and of about one size."""

    kind: str
    """A command's kind, or `AT_CREATION`."""
    device: str | None
    is_on_cpu: bool
    is_pinned: bool
    """Whether the host's side is a mapped `CL_MEM_ALLOC_HOST_PTR` buffer, SVM or USM."""
    count: int
    mean_bytes: int
    mean_ns: int
    median_ns: int
    repeats: int
    """The transfers between the same host memory and the same place on the device as an earlier one."""
    host_blocks: int
    """The blocks of host memory that they use. One that serves both directions counts in each."""
    stack: Stack | None

    @property
    def total_ns(self) -> int:
        return self.count * self.mean_ns

    @property
    def total_bytes(self) -> int:
        return self.count * self.mean_bytes

    @property
    def repeated_ns(self) -> int:
        """A transfer that the machine held up says nothing of the others."""
        return self.repeats * min(self.mean_ns, _MAX_SKEW * self.median_ns)


class TransferScan:
    """Keeps the first `MAX_TRANSFERS`. Any later ones are taken to be like those."""

    def __init__(self, process: Process) -> None:
        self._process = process
        self._parts: list[Ints] = [np.zeros((6, 0), np.int64)]
        self._kept = self._seen = 0

    def add(self, commands: CommandWindow) -> None:
        rows = np.flatnonzero(is_crossing(commands))
        self._seen += len(rows)
        if len(rows := rows[: MAX_TRANSFERS - self._kept]):
            self._kept += len(rows)
            ns = np.where(commands.is_in(State.TIMED), commands.duration_ns, -1)
            columns = commands.thread, commands.enqueue_ns, commands.kind, commands.queue, commands.bytes, ns
            self._parts.append(np.array([column[rows] for column in columns], np.int64))

    def grouped(self, calls: Calls, memory: Lifetimes, stacks: Stacks) -> Iterator[Transfers]:
        """`calls` are those that enqueued the transfers."""
        objects, made = memory.objects, _copied(memory)
        if not self._kept and not len(made):
            return
        thread, start_ns, kind, queue, sizes, ns = np.concatenate(self._parts, axis=1)
        found = calls.rows_of(thread, start_ns)
        subject, address, place = (
            at_rows(one, found) for one in (calls.subject, calls.address, calls.detail)
        )
        from_pointer = (subject == 0) & (kind == _UPLOAD)
        address, place = np.where(from_pointer, place, address), np.where(from_pointer, address, place)
        nothing = np.zeros(len(made), np.int64)
        table = np.concatenate(
            [
                [thread, start_ns, kind, queue, sizes, ns, subject, address, place],
                [
                    *(objects.thread[made], objects.created_ns[made], nothing + _KINDS.index(AT_CREATION)),
                    *(nothing, objects.bytes[made], memory.creation_ns[made]),
                    *(objects.id[made], memory.host_address[made], nothing),
                ],
            ],
            axis=1,
        )
        thread, start_ns, kind, queue, sizes, ns, subject, address, place = table[:, table[4] > 0]
        target = memory.row_of(subject)
        is_repeat = _repeats(
            [kind, address, sizes], [subject, place], start_ns, at_rows(memory.released_ns, target)
        )
        is_pinned = _is_pinned(memory, address, sizes, (kind == _MAP), target) & np.isin(kind, _COPIES)
        is_new_block = np.ones(len(kind), np.bool_)
        is_new_block[_successive([kind, address, sizes], start_ns)[1]] = False
        for device, own in self._process.by_device(queue, sizes > 0):
            for _, chosen in groups((kind[own] << 8 | size_class(sizes[own])) << 1 | is_pinned[own]):
                rows = own[chosen]
                name, timed, again = _KINDS[kind[rows[0]]], ns[rows][ns[rows] >= 0], rows[is_repeat[rows]]
                typical = again[len(again) // 2] if len(again) else rows[0]
                scale = 1 if name == AT_CREATION else self._seen / self._kept
                known = self._process.devices.get(device)
                yield Transfers(
                    kind=name,
                    device=known.name.strip() if known else None,
                    is_on_cpu=all(
                        one.is_cpu for one in ([known] if known else self._process.devices.values())
                    ),
                    is_pinned=bool(is_pinned[typical]),
                    count=round(len(rows) * scale),
                    mean_bytes=int(sizes[rows].mean()),
                    mean_ns=int(timed.mean()) if len(timed) else 0,
                    median_ns=int(np.median(timed)) if len(timed) else 0,
                    repeats=round(len(again) * scale),
                    host_blocks=int(is_new_block[rows].sum()),
                    stack=stacks.of_call(int(thread[typical]), int(start_ns[typical])),
                )


def _repeats(host_side: list[Ints], device_side: list[Ints], start_ns: Ints, released_ns: Ints) -> Mask:
    """Which have both sides in common with an earlier one, or follow one whose memory is gone by then."""
    is_repeat = np.zeros(len(start_ns), np.bool_)
    earlier, later = _successive([*host_side, *device_side], start_ns)
    is_repeat[later] = True
    earlier, later = _successive(host_side, start_ns)
    is_repeat[later] |= (released_ns[earlier] > 0) & (released_ns[earlier] <= start_ns[later])
    return is_repeat


def _successive(keys: list[Ints], start_ns: Ints) -> tuple[Ints, Ints]:
    """The pairs of rows that have equal keys and follow each other in time."""
    order = np.lexsort([start_ns, *keys])
    is_same = np.logical_and.reduce([key[order[1:]] == key[order[:-1]] for key in keys])
    return order[:-1][is_same], order[1:][is_same]


def _is_pinned(memory: Lifetimes, address: Ints, sizes: Ints, is_map: Mask, target: Ints) -> Mask:
    objects = memory.objects
    maps = is_map & np.append(objects.has("CL_MEM_ALLOC_HOST_PTR"), False)[target]
    starts = np.append(address[maps], objects.handle[objects.is_addressed])
    starts, ends = disjoint(starts, starts + np.append(sizes[maps], objects.bytes[objects.is_addressed]))
    inside: Mask = address < at_rows(ends, np.searchsorted(starts, address, "right") - 1)
    return inside
