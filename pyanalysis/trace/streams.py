"""Read a folder's Arrow streams, keeping whatever a damaged file still holds."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from pyanalysis.trace import folder
from pyanalysis.trace.spec import Table


class Problems:
    """What could not be read, a sentence for each file however often it is opened."""

    def __init__(self) -> None:
        self._by_file: dict[Path, str] = {}

    def add(self, path: Path, sentence: str) -> None:
        self._by_file.setdefault(path, sentence)

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_file.values())

    def __len__(self) -> int:
        return len(self._by_file)


class TableFolder:
    """A folder of tables. A table with no file is empty, and a nullable column that a file lacks is null."""

    def __init__(self, path: Path, problems: Problems | None = None) -> None:
        self.path = path
        self.problems = Problems() if problems is None else problems

    def files(self, spec: Table) -> list[Path]:
        candidates = self.path.glob(f"{spec.name}*{folder.TABLE_SUFFIX}")
        return sorted(folder.own(path) for path in candidates if path.stem.partition("-")[0] == spec.name)

    def batches(self, spec: Table, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        """The table in pieces that are mapped, not copied. Name `columns` to spare checking the others."""
        schema = _schema(spec, columns)
        for path in self.files(spec):
            yield from self._read(path, schema)

    def table(self, spec: Table, columns: Sequence[str] | None = None) -> pa.Table:
        return pa.Table.from_batches(list(self.batches(spec, columns)), _schema(spec, columns))

    def rows(self, spec: Table) -> list[dict[str, Any]]:
        """A small table as plain values."""
        return [row for batch in self.batches(spec) for row in batch.to_pylist()]

    def _read(self, path: Path, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        rows = 0
        try:
            # Arrow's own opening of a path refuses names that are not UTF-8.
            with pa.memory_map(bytes(path)) as source:
                for batch in pa.ipc.open_stream(source):
                    if batch.num_rows:
                        yield _conform(batch, schema)
                        rows += batch.num_rows
        except (pa.ArrowException, OSError, ValueError) as error:
            kept = f"its first {rows:,} rows were read" if rows else "none of its rows could be read"
            self.problems.add(path, f"{path} is damaged or cut short ({_first_line(error)}); {kept}.")


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0][:120].rstrip(". ")


def _schema(spec: Table, columns: Sequence[str] | None) -> pa.Schema:
    return spec.schema if columns is None else pa.schema([spec.schema.field(name) for name in columns])


def _conform(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """`batch` with exactly the columns of `schema`, checked so that no later reader runs off a buffer."""
    batch.validate()
    return pa.RecordBatch.from_arrays([_column(batch, field) for field in schema], schema=schema)


def _column(batch: pa.RecordBatch, field: pa.Field) -> pa.Array:
    index = batch.schema.get_field_index(field.name)
    if index < 0:
        if not field.nullable:
            raise ValueError(f"it has no column {field.name}")
        return pa.nulls(batch.num_rows, field.type)
    if batch.schema.field(index).type != field.type:
        raise ValueError(f"column {field.name} is not of type {field.type}")
    column = batch.column(index)
    column.validate(full=True)
    if column.null_count and not field.nullable:
        raise ValueError(f"column {field.name} has nulls")
    return column
