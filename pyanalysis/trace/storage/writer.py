"""Write tables from Python. The layer has its own writer, for files that must survive a kill."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

from pyanalysis import atomic
from pyanalysis.trace.schema.table import Table
from pyanalysis.trace.storage.checksums import trailer_for
from pyanalysis.trace.storage.folder import TABLE_SUFFIX


def table_of(spec: Table, rows: Iterable[Mapping[str, Any]]) -> pa.Table:
    """A table from plain values. Nullable columns may be left out of a row."""
    listed = list(rows)
    if unknown := {key for row in listed for key in row} - set(spec.schema.names):
        raise ValueError(f"{spec.name} has no column {', '.join(sorted(unknown))}")
    return pa.Table.from_pylist(listed, spec.schema)


def write_table(folder: Path, spec: Table, table: pa.Table) -> None:
    """Put `table` in `folder` as its one file, replacing an earlier one in a single step."""
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, spec.schema) as stream:
        stream.write_table(table.select(spec.schema.names).cast(spec.schema))
    content = sink.getvalue().to_pybytes()
    atomic.write_file(folder / f"{spec.name}{TABLE_SUFFIX}", content + trailer_for(content))
