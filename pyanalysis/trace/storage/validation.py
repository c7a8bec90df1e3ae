"""Give a file's batches the columns that were asked for, checked against their buffers and their bounds."""

import numpy as np
import pyarrow as pa

from pyanalysis.trace.schema.table import Column, Table
from pyanalysis.trace.storage.arrays import ints, present

_MAX_WORD_BYTES = 255
"""A dictionary's word is stored once and may be spelled out for every row."""
_FEW_ROWS = 1024
"""Arrow's own checks go value by value, which is the quicker way only for so few."""


class Validator:
    """Raises ValueError, or one of Arrow's errors, for what is unsound."""

    def __init__(self, found: pa.Schema, wanted: Table, file_bytes: int) -> None:
        self._wanted = wanted.schema
        self._fields = [(field, _place(found, field)) for field in wanted.columns]
        self._is_same = found.equals(wanted.schema)
        self._room_rows = file_bytes
        self._valid_dictionaries: dict[str, pa.Array] = {}

    def validated(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        batch.validate()
        # Columns of nulls take no room, so a few bytes could claim any number of rows.
        if not 0 <= batch.num_rows <= self._room_rows:
            raise ValueError("a batch claims more rows than the file has room for")
        columns = [
            pa.nulls(batch.num_rows, field.type)
            if place is None
            else self._checked(batch.column(place), field)
            for field, place in self._fields
        ]
        self._room_rows -= batch.num_rows
        return batch if self._is_same else pa.RecordBatch.from_arrays(columns, schema=self._wanted)

    def _checked(self, column: pa.Array, field: Column) -> pa.Array:
        if column.null_count and not field.nullable:
            raise ValueError(f"column {field.name} has nulls")
        if field.bounds and not _all_within(column, *field.bounds):
            raise ValueError(f"column {field.name} has an impossible value")
        if isinstance(column, pa.IntegerArray) and not column.null_count:
            return column  # The quick validation has measured its buffer, and any value is sound.
        is_plain = len(column) > _FEW_ROWS and not column.null_count
        if isinstance(column, pa.DictionaryArray):
            words = self._check_dictionary(column.dictionary, field.name)
            if is_plain and _all_below(column.indices, words):
                return column
        elif is_plain and type(column) is pa.BinaryArray and _offsets_ascend(column):
            return column
        column.validate(full=True)
        return column

    def _check_dictionary(self, dictionary: pa.Array, name: str) -> int:
        known = self._valid_dictionaries.get(name)
        if known is None or _addresses(known) != _addresses(dictionary) or len(known) != len(dictionary):
            dictionary.validate(full=True)
            if dictionary.null_count or np.diff(_offsets(dictionary)).max(initial=0) > _MAX_WORD_BYTES:
                raise ValueError(f"column {name} has a word that is missing or too long")
            self._valid_dictionaries[name] = dictionary
        return len(dictionary)


def _place(found: pa.Schema, field: Column) -> int | None:
    place: int = found.get_field_index(field.name)
    if place < 0:
        if field.nullable:
            return None
        raise ValueError(f"it has no column {field.name}")
    if found.field(place).type != field.type:
        raise ValueError(f"column {field.name} is not of type {field.type}")
    return place


def _addresses(column: pa.Array) -> list[int]:
    return [buffer.address for buffer in column.buffers() if buffer is not None]


def _all_within(column: pa.Array, least: float, greatest: float) -> bool:
    dtype = np.dtype(str(column.type))
    values = np.frombuffer(column.buffers()[1] or b"", dtype, len(column), column.offset * dtype.itemsize)
    return bool(((values >= least) & (values <= greatest)).all(where=present(column)))


def _all_below(indices: pa.Array, end: int) -> bool:
    values = ints(indices)
    # Read as unsigned, a negative index is larger than any that is sound.
    return int(values.view(f"u{values.itemsize}").max()) < min(end, 1 << (8 * values.itemsize - 1))


def _offsets(column: pa.Array) -> np.ndarray:
    if not len(column):
        return np.zeros(1, np.int32)
    return np.frombuffer(column.buffers()[1], np.int32, len(column) + 1, 4 * column.offset)


def _offsets_ascend(column: pa.Array) -> bool:
    """The quick validation has already placed the first and the last within the data."""
    offsets = _offsets(column)
    return bool((offsets[1:] >= offsets[:-1]).all())
