"""One process of a trace: its tables, and what their ids refer to."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import groupby, pairwise
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pyanalysis.errors import TraceError, UsageError
from pyanalysis.grouping import grouped
from pyanalysis.text import decode
from pyanalysis.trace.kernels import Build, Device, Kernel, Shape, kernel_id
from pyanalysis.trace.schema import PROCESS_TABLES
from pyanalysis.trace.schema.checkpoint import INCLUDES
from pyanalysis.trace.schema.log import (
    BUILD_INPUTS,
    BUILDS,
    CALLS,
    DEVICES,
    IN_FLIGHT,
    NOTES,
    OBJECTS,
    PAUSES,
    PROCESS,
    SHAPES,
)
from pyanalysis.trace.schema.table import Table
from pyanalysis.trace.storage import folder
from pyanalysis.trace.storage.arrays import Ints, Lookup, Mask, groups, ints, pick
from pyanalysis.trace.storage.streams import Problems, TableFolder

UNKNOWN_KERNEL = "(unknown kernel)"


class Process(TableFolder):
    def __init__(self, path: Path, problems: Problems | None = None) -> None:
        super().__init__(path, problems)
        rows = self.rows(PROCESS)
        if not rows:
            raise TraceError(f"{path / PROCESS.name}{folder.TABLE_SUFFIX} is missing or damaged")
        row = rows[0]
        self.pid: int = row["pid"]
        self.parent_pid: int = row["parent_pid"]
        self.host: str = row["host"]
        self.rank: int | None = row["rank"]
        self.ranks: int | None = row["ranks"]
        self.command: list[str] = [decode(word) for word in row["command"].removesuffix(b"\0").split(b"\0")]
        self.directory: bytes = row["directory"]
        self.start_ns: int = row["start_ns"]
        self.start_unix_ns: int = row["start_unix_ns"]
        self.way_in: str = row["way_in"]
        self._kernels: dict[tuple[str, int | None, int | None], Kernel] = {}
        self._alike: dict[tuple[str, int | None] | None, int] = {}

    def __repr__(self) -> str:
        return f"<Process {self.pid} in {self.path}>"

    def batches(self, spec: Table | str, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        """As for any folder, but a table may also be given by its name."""
        if isinstance(spec, str) and spec not in PROCESS_TABLES:
            raise UsageError(
                f"a process has no table '{spec}'. Choose from {', '.join(sorted(PROCESS_TABLES))}."
            )
        return super().batches(PROCESS_TABLES[spec] if isinstance(spec, str) else spec, columns)

    @cached_property
    def notes(self) -> list[dict[str, Any]]:
        return self.rows(NOTES)

    @property
    def complete(self) -> bool:
        """Whether it ran its exit handlers. If not, it crashed, was killed, or is still running."""
        return any(note["code"] == "exit" for note in self.notes)

    @property
    def gaps(self) -> list[str]:
        """A sentence for each reason why calls and commands have no rows."""
        gaps = [note["message"] for note in self.notes if note["code"] in ("max-size", "write-failed")]
        return gaps + ["calls made during a pause are not in the trace."] * bool(self.files(PAUSES))

    @cached_property
    def devices(self) -> dict[int, Device]:
        return {row["id"]: Device(**row) for row in self.rows(DEVICES)}

    @cached_property
    def builds(self) -> dict[int, list[Build]]:
        """Each build's rows, one for each device."""
        return grouped((row["id"], Build(**row)) for row in self.rows(BUILDS))

    @cached_property
    def queue_devices(self) -> dict[int, int | None]:
        """The device of each queue object."""
        return dict(self._objects("queue", "id", "device"))

    def by_device(self, queues: Ints, chosen: Mask) -> list[tuple[int, Ints]]:
        """The `chosen` rows of a column of queues, by their device's id; 0 where that is not known."""
        rows = np.flatnonzero(chosen)
        return [(device, rows[own]) for device, own in groups(self._device_of_queue(pick(queues, rows)))]

    def pauses(self, end_ns: int) -> list[tuple[int, int]]:
        """The start and end of each span in which nothing was logged. An open one lasts until `end_ns`."""
        switches = sorted((row["time_ns"], row["paused"]) for row in self.rows(PAUSES))
        changes = [next(same) for _, same in groupby([*switches, (end_ns, False)], itemgetter(1))]
        return [(start, max(end, start)) for (start, paused), (end, _) in pairwise(changes) if paused]

    def shapes(self, ids: Collection[int]) -> dict[int, Shape]:
        """Only the shapes with these `ids`: a program may have one for every launch."""
        shapes, wanted = {}, np.array(list(ids), np.int64)
        for batch in self.batches(SHAPES):
            listed = ints(batch.column("id"))
            rows = np.flatnonzero(np.isin(listed, wanted))
            for shape_id, row in dict(zip(listed[rows].tolist(), rows.tolist(), strict=True)).items():
                shapes[shape_id] = Shape.from_row(batch.slice(row, 1).to_pylist()[0])
        return shapes

    @cached_property
    def calls_in_flight(self) -> list[dict[str, Any]]:
        """The rows of `in_flight` for calls that never returned, the earliest first."""
        slots = {(row["start_ns"], row["thread"]): row for row in self.rows(IN_FLIGHT) if row["start_ns"]}
        # A kill between logging a call and freeing its slot leaves it in both.
        for batch in self.batches(CALLS, ["start_ns", "thread"]) if slots else ():
            starts, threads = map(ints, batch.columns)
            for row in np.flatnonzero(np.isin(starts, [start for start, _ in slots])):
                slots.pop((int(starts[row]), int(threads[row])), None)
        return [slots[key] for key in sorted(slots)]

    def build(self, build_id: int | None, device_id: int | None) -> Build | None:
        """What was in force on a device once a build had run.

        A program may be built for each device in a call of its own. A sub-device gets the first row.
        """
        rows = self.builds.get(build_id or 0)
        if not rows:
            return None
        history = self._program_builds[rows[0].program]
        earlier = (row for row in reversed(history) if row.id <= rows[0].id and row.device == device_id)
        return next(earlier, rows[0])

    def kernel(self, kernel_object: int, device_id: int | None) -> Kernel:
        """The kernel that a kernel object is when it runs on a device."""
        name, build_id = self._kernel_objects.get(kernel_object, (UNKNOWN_KERNEL, None))
        key = (name, build_id, device_id)
        if key not in self._kernels:
            build, device = self.build(build_id, device_id), self.devices.get(device_id or 0)
            options = decode(build.options) if build else None
            blobs = tuple(self._source_blobs.get(build.id, ())) if build else ()
            self._kernels[key] = Kernel(kernel_id(name, build, device), name, device, options, build, blobs)
        return self._kernels[key]

    def kernel_names(self, build_id: int) -> set[str]:
        """The names of the kernel objects that were made from a build."""
        return {name for name, build in self._kernel_objects.values() if build == build_id}

    def first_alike(self, kernel_object: int) -> int:
        """One kernel object for all those of the same name and build."""
        return self._alike.setdefault(self._kernel_objects.get(kernel_object), kernel_object)

    def replay(self, checkpoint_id: int) -> TableFolder:
        """What replay measured for a checkpoint. Its tables are empty until it has been replayed."""
        path = self.path / folder.REPLAYS / str(checkpoint_id)
        for step in (path.parent, path):
            if step.is_symlink():
                folder.own(step)
        return TableFolder(path, self.problems)

    @cached_property
    def _device_of_queue(self) -> Lookup:
        return Lookup(list(self.queue_devices), [one or 0 for one in self.queue_devices.values()], missing=0)

    @cached_property
    def _program_builds(self) -> dict[int, list[Build]]:
        return grouped((rows[0].program, row) for _, rows in sorted(self.builds.items()) for row in rows)

    @cached_property
    def _source_blobs(self) -> dict[int, list[str]]:
        blobs = {
            build.id: [build.code] if build.form == "source" and build.code else []
            for build, *_ in self.builds.values()
        }
        for row in [*self.rows(INCLUDES), *self.rows(BUILD_INPUTS)]:
            is_text = row["code"] and (row.get("path") or row.get("name"))
            inputs = [row["code"]] if is_text else blobs.get(row.get("part", 0), [])
            blobs[row["build"]] = list(dict.fromkeys([*blobs.get(row["build"], ()), *inputs]))
        return blobs

    @cached_property
    def _kernel_objects(self) -> dict[int, tuple[str, int | None]]:
        rows = self._objects("kernel", "id", "name", "build")
        # Programs make an object for each launch, and equal ones share their description.
        known: dict[tuple[str, int | None], tuple[str, int | None]] = {}
        described = ((object_id, (name or UNKNOWN_KERNEL, build)) for object_id, name, build in rows)
        return {object_id: known.setdefault(kernel, kernel) for object_id, kernel in described}

    def _objects(self, kind: str, *columns: str) -> Iterator[Any]:
        for batch in self.batches(OBJECTS, ["kind", *columns]):
            chosen = batch.filter(pc.equal(batch["kind"].cast(pa.string()), kind))
            yield from zip(*(chosen[name].to_pylist() for name in columns), strict=True)
