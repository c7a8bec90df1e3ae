"""How a table is described. The layer's writers, the reader and the format's manual all come from these."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import pyarrow as pa

I32, I64, U8, U32, U64, F64 = pa.int32(), pa.int64(), pa.uint8(), pa.uint32(), pa.uint64(), pa.float64()
BOOL = pa.bool_()
TEXT = pa.string()
"""Valid UTF-8."""
BYTES = pa.binary()
"""Exact bytes, for what must survive any encoding: paths, options, values."""
FUNCTION = pa.dictionary(pa.int16(), TEXT)
"""An OpenCL function's name. Each file has its own dictionary: the indices are no part of the format."""
CHOICE = pa.dictionary(pa.int8(), TEXT)
"""One of the column's `choices`."""
NATURAL = (0, 1 << 62)
"""The bounds of a count, a size or a time."""


@dataclass(frozen=True)
class Column:
    name: str
    type: pa.DataType
    meaning: str
    nullable: bool = False
    choices: tuple[str, ...] = ()
    bounds: tuple[float, float] | None = None
    """The least and the greatest value that is sound. A batch with any other is left out as damaged."""


@dataclass(frozen=True)
class Table:
    """A table is the files `NAME.arrows` and `NAME-*.arrows` of one folder, in no particular order."""

    name: str
    row: str
    columns: tuple[Column, ...]

    @cached_property
    def schema(self) -> pa.Schema:
        return pa.schema([pa.field(column.name, column.type, column.nullable) for column in self.columns])

    def select(self, names: Sequence[str] | None) -> "Table":
        """The table with only those columns, in that order. None selects all."""
        known = {column.name: column for column in self.columns}
        return self if names is None else replace(self, columns=tuple(known[name] for name in names))
