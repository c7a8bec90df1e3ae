"""A trace's tables by name, as Arrow, for scripts and notebooks."""

from collections.abc import Iterable, Sequence

import pyarrow as pa

from pyanalysis import sections
from pyanalysis.errors import UsageError
from pyanalysis.trace.reader import TraceReader
from pyanalysis.trace.schema import PROCESS_TABLES
from pyanalysis.trace.schema.table import Table
from pyanalysis.trace.storage.streams import TableFolder


def _table_property(name: str) -> property:
    return property(lambda trace: trace.table(name), doc=f"The same as `table({name!r})`.")


class Trace(TraceReader):
    """The reader's trace, with the tables of the layer and of every section."""

    @property
    def table_names(self) -> list[str]:
        return sorted(PROCESS_TABLES | sections.TABLES)

    def table(self, name: str) -> pa.Table:
        """A table over all processes.

        Ids hold only within a process, so a first column, `process`, gives each row's index in `processes`.
        Replay's tables also get `checkpoint`.
        """
        if spec := PROCESS_TABLES.get(name):
            parts = [((index,), process) for index, process in enumerate(self.processes)]
            return _keyed_table(spec, ("process",), parts)
        if spec := sections.TABLES.get(name):
            return _keyed_table(spec, ("process", "checkpoint"), self.replays())
        raise UsageError(f"a trace has no table '{name}'. Choose from {', '.join(self.table_names)}.")

    calls = _table_property("calls")
    commands = _table_property("commands")
    completions = _table_property("completions")
    objects = _table_property("objects")
    devices = _table_property("devices")
    checkpoints = _table_property("checkpoints")
    passes = _table_property("passes")
    accesses = _table_property("accesses")
    counters = _table_property("counters")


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
