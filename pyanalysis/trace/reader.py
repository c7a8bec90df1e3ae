"""A whole trace, opened for reading. Opening runs no code from the trace and needs no device."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa

from pyanalysis.errors import TraceError, UsageError
from pyanalysis.trace import schema as tables
from pyanalysis.trace.process import Process
from pyanalysis.trace.schema.table import Table
from pyanalysis.trace.storage import folder
from pyanalysis.trace.storage.blobs import BlobStore
from pyanalysis.trace.storage.streams import Problems, TableFolder

__all__ = ["Process", "Trace"]

_CHECKPOINT_ID = re.compile(r"0|[1-9][0-9]{0,8}")


def _table_property(name: str) -> property:
    return property(lambda trace: trace.table(name), doc=f"The same as `table({name!r})`.")


class Trace:
    """A trace's processes, blobs and tables. What cannot be read is left out and listed in `problems`."""

    calls = _table_property("calls")
    commands = _table_property("commands")
    completions = _table_property("completions")
    objects = _table_property("objects")
    devices = _table_property("devices")
    checkpoints = _table_property("checkpoints")
    passes = _table_property("passes")
    accesses = _table_property("accesses")
    counters = _table_property("counters")

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        self.path = folder.resolve(path)
        self.format_version = folder.format_version(self.path)
        self.blobs = BlobStore(self.path)
        self.problems = Problems()
        self.processes = sorted(self._find_processes(), key=lambda one: (one.rank or 0, one.start_unix_ns))
        if self.problems and not self.processes:
            raise TraceError(
                f"{self.path} is damaged: none of its folders has a readable `process` table. "
                "Copy or record the trace again."
            )

    def __repr__(self) -> str:
        return f"<Trace {self.path}: processes {[process.pid for process in self.processes]}>"

    @property
    def table_names(self) -> list[str]:
        return sorted(tables.process_tables() | tables.replay_tables())

    def table(self, name: str) -> pa.Table:
        """A table over all processes.

        Ids hold only within a process, so a first column, `process`, gives each row's index in `processes`.
        Replay's tables also get `checkpoint`.
        """
        if spec := tables.process_tables().get(name):
            parts = [((index,), process) for index, process in enumerate(self.processes)]
            return _keyed_table(spec, ("process",), parts)
        if spec := tables.replay_tables().get(name):
            return _keyed_table(spec, ("process", "checkpoint"), self.replays())
        raise UsageError(f"a trace has no table '{name}'. Choose from {', '.join(self.table_names)}.")

    def _find_processes(self) -> Iterator[Process]:
        for path in sorted(self.path.iterdir()):
            if not path.is_dir() or not any(folder.own(path).glob(f"*{folder.TABLE_SUFFIX}")):
                continue
            try:
                yield Process(path, self.problems)
            except TraceError as error:
                self.problems.add(path, f"{str(error).rstrip('.')}, so that process is left out.")

    def replays(self) -> Iterator[tuple[tuple[int, int], TableFolder]]:
        """Each replay's tables, with its process's index and its checkpoint's id."""
        for index, process in enumerate(self.processes):
            names = (path.name for path in (process.path / folder.REPLAYS).glob("*"))
            for checkpoint_id in sorted(int(name) for name in names if _CHECKPOINT_ID.fullmatch(name)):
                yield (index, checkpoint_id), process.replay(checkpoint_id)


def _keyed_table(
    spec: Table, keys: Sequence[str], parts: Iterable[tuple[Sequence[int], TableFolder]]
) -> pa.Table:
    schema = pa.schema([*(pa.field(key, pa.uint32(), nullable=False) for key in keys), *spec.schema])
    batches = [
        pa.RecordBatch.from_arrays(
            [*(pa.repeat(pa.scalar(value, pa.uint32()), batch.num_rows) for value in values), *batch.columns],
            schema=schema,
        )
        for values, source in parts
        for batch in source.batches(spec)
    ]
    # Arrow groups and joins on a dictionary column only if all its chunks share one dictionary.
    return pa.Table.from_batches(batches, schema).unify_dictionaries()
