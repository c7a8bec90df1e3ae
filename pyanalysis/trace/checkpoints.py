"""Checkpoints and their replays as typed values. Reading them needs no device."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from itertools import accumulate
from pathlib import Path
from typing import Any, Self

from pyanalysis.errors import TraceError
from pyanalysis.grouping import grouped
from pyanalysis.trace.kernels import Kernel, Shape
from pyanalysis.trace.launches import LaunchKey
from pyanalysis.trace.process import Process
from pyanalysis.trace.results import TIMING, SectionStatus, read_runs, read_statuses
from pyanalysis.trace.schema.checkpoint import (
    CHECKPOINT_ARGUMENTS,
    CHECKPOINT_ENDS,
    CHECKPOINT_MEMORIES,
    CHECKPOINTS,
    SNAPSHOTS,
)
from pyanalysis.trace.schema.table import Table
from pyanalysis.trace.storage.blobs import blob_bytes
from pyanalysis.trace.storage.streams import TableFolder

Row = Mapping[str, Any]

_NOT_STORED = "the process ended before this checkpoint was stored"


@dataclass(frozen=True)
class Image:
    type: int
    order: int
    data_type: int
    width: int
    height: int
    depth: int
    layers: int
    row_bytes: int


@dataclass(frozen=True)
class Sampler:
    normalized: bool
    addressing: int
    filter: int


@dataclass(frozen=True)
class Argument:
    """A row of `checkpoint_arguments`."""

    index: int
    kind: str
    size_bytes: int
    value: bytes | None
    memory: int | None
    offset: int
    flags: int
    image: Image | None
    sampler: Sampler | None

    @classmethod
    def from_row(cls, row: Row) -> Self:
        def prefixed(kind: type[Image] | type[Sampler]) -> Any:
            prefix = kind.__name__.lower()
            values: list[Any] = [row[f"{prefix}_{field.name}"] or 0 for field in fields(kind)]
            return kind(*values) if row["kind"] == prefix else None

        return cls(
            index=row["index"],
            kind=row["kind"],
            size_bytes=row["bytes"],
            value=row["value"],
            memory=row["memory"],
            offset=row["offset"] or 0,
            flags=row["flags"] or 0,
            image=prefixed(Image),
            sampler=prefixed(Sampler),
        )


@dataclass(frozen=True)
class Piece:
    """A row of `snapshots`."""

    offset: int
    before: str
    after: str
    kept_bytes: int | None = None
    """Set where only the start of its blobs is to be restored."""

    @property
    def size_bytes(self) -> int:
        return self.kept_bytes or blob_bytes(self.before)


@dataclass(frozen=True)
class Memory:
    """A row of `checkpoint_memories`, with its pieces in order."""

    index: int
    kind: str
    size_bytes: int
    origin: int
    host_visible: bool
    pieces: tuple[Piece, ...]
    page_offset: int | None = None

    @property
    def is_tiled(self) -> bool:
        """Whether its pieces cover it exactly. A gap would stay unrestored, and an overrun land outside."""
        edges = [*(piece.offset for piece in self.pieces), self.size_bytes]
        sizes = [piece.size_bytes for piece in self.pieces]
        return [0, *accumulate(sizes)] == edges and sizes == [blob_bytes(one.after) for one in self.pieces]

    def holds(self, argument: Argument) -> bool:
        is_inside = 0 <= argument.offset <= self.size_bytes - argument.size_bytes
        return is_inside and (self.kind != "image" or argument.image is not None)


@dataclass(frozen=True, eq=False)
class Checkpoint:
    process: Process
    id: int
    command: int
    kernel: Kernel
    shape: Shape
    launch_index: int
    skipped: str | None
    """Why it cannot be replayed."""
    arguments: tuple[Argument, ...]
    memories: tuple[Memory, ...]
    results: Path | None = None
    """Where its replay's tables are, if not in the trace."""
    needed_budget_bytes: int | None = None
    """The `--checkpoint-budget` under which it would not have been skipped."""

    @property
    def key(self) -> LaunchKey:
        return LaunchKey(self.kernel.id, self.shape.global_size, self.shape.local_size)

    @property
    def replay(self) -> TableFolder:
        return TableFolder(self.results) if self.results else self.process.replay(self.id)

    @property
    def reach_bytes(self) -> int:
        return sum(memory.size_bytes for memory in self.memories)

    @property
    def changes_memory(self) -> bool:
        return any(piece.before != piece.after for memory in self.memories for piece in memory.pieces)

    @property
    def host_interference(self) -> str | None:
        """Why no replay may be able to give the application's output."""
        is_shared = any(memory.host_visible for memory in self.memories)
        return "the host could change its shared memory while it ran" if is_shared else None

    def verify_memories(self) -> None:
        """Raise `TraceError` unless its arguments, memories and snapshots fit together, as a replay needs."""
        memories = {memory.index: memory for memory in self.memories}
        users = [(one.memory, one) for one in self.arguments if one.memory is not None]
        if not all(memory.is_tiled for memory in self.memories):
            raise self._damaged(SNAPSHOTS)
        if sorted({index for index, _ in users}) != [memory.index for memory in self.memories]:
            raise self._damaged(CHECKPOINT_MEMORIES)
        if not all(memories[index].holds(argument) for index, argument in users):
            raise self._damaged(CHECKPOINT_ARGUMENTS)

    def _damaged(self, spec: Table) -> TraceError:
        return TraceError(
            f"the `{spec.name}` table is damaged in {self.process.path}: it contradicts the rest of "
            f"checkpoint {self.id}. Copy or record the trace again."
        )

    def statuses(self) -> dict[str, SectionStatus]:
        """By name, for each section that has been tried."""
        if self.skipped is not None:
            return {TIMING: SectionStatus(TIMING, "skipped", self.skipped)}
        return read_statuses(self.replay)

    def status(self, section: str = TIMING) -> SectionStatus:
        return self.statuses().get(section, SectionStatus(section))

    def timing_passes_ns(self) -> list[int]:
        """The believable device times of the warmed, restored passes of the plain kernel."""
        runs = read_runs(self.replay).get(TIMING, [])
        return [run.device_ns for run in runs if run.kind == "plain" and run.device_ns]


def checkpoints(process: Process) -> list[Checkpoint]:
    """The process's checkpoints, skipped ones included, in the order of their launches."""
    rows = sorted(process.rows(CHECKPOINTS), key=lambda row: row["id"])
    if not rows:
        return []
    shapes = process.shapes({row["shape"] for row in rows})
    ends = {row["checkpoint"]: row for row in process.rows(CHECKPOINT_ENDS)}
    arguments = _by_checkpoint(process, CHECKPOINT_ARGUMENTS, "index")
    memories = _by_checkpoint(process, CHECKPOINT_MEMORIES, "index")
    pieces = _by_checkpoint(process, SNAPSHOTS, "offset")
    found = []
    for row in rows:
        number, shape = row["id"], shapes.get(row["shape"])
        if shape is None:
            continue
        end = ends.get(number, {"outcome": "skipped", "reason": _NOT_STORED})
        found.append(
            Checkpoint(
                process=process,
                id=number,
                command=row["command"],
                kernel=process.kernel(shape.kernel, row["device"]),
                shape=shape,
                launch_index=row["launch_index"],
                skipped=None if end["outcome"] == "stored" else end["reason"] or _NOT_STORED,
                arguments=tuple(map(Argument.from_row, arguments.get(number, ()))),
                memories=tuple(_memory(one, pieces.get(number, ())) for one in memories.get(number, ())),
                needed_budget_bytes=end.get("needed_budget_bytes"),
            )
        )
    return found


def _by_checkpoint(process: Process, spec: Table, order: str) -> dict[int, list[Row]]:
    return grouped((row["checkpoint"], row) for row in sorted(process.rows(spec), key=lambda row: row[order]))


def _memory(row: Row, pieces: Iterable[Row]) -> Memory:
    own = [piece for piece in pieces if piece["memory"] == row["index"]]
    return Memory(
        index=row["index"],
        kind=row["kind"],
        size_bytes=row["bytes"],
        origin=row["origin"],
        host_visible=row["host_visible"],
        pieces=tuple(Piece(piece["offset"], piece["before"], piece["after"]) for piece in own),
        page_offset=own[0]["page_offset"] if own else None,
    )
