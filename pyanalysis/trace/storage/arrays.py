"""Arrow columns as numpy arrays, in windows large enough to vectorise and small enough to bound memory."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, TypeVar, cast

import numpy as np
import numpy.typing as npt
import pyarrow as pa

Ints = npt.NDArray[np.integer[Any]]
Mask = npt.NDArray[np.bool_]
Rows = Ints | slice
"""Chooses rows of an array."""

_Array = TypeVar("_Array", bound=np.ndarray)

WINDOW_ROWS = 1 << 17

_FEW_KEYS = 4096

_DTYPES = {
    pa.int8(): np.int8,
    pa.int16(): np.int16,
    pa.int32(): np.int32,
    pa.int64(): np.int64,
    pa.uint8(): np.uint8,
    pa.uint32(): np.uint32,
    # Mixing numpy's uint64 with signed integers gives floats.
    pa.uint64(): np.int64,
}


def _bits(buffer: pa.Buffer, column: pa.Array) -> Mask:
    bits = np.unpackbits(
        np.frombuffer(buffer, np.uint8), count=column.offset + len(column), bitorder="little"
    )
    return bits[column.offset :].view(np.bool_)


def present(column: pa.Array) -> Mask:
    """Which of a column's values are not null."""
    return _bits(column.buffers()[0], column) if column.null_count else np.ones(len(column), np.bool_)


def flags(column: pa.Array) -> Mask:
    """A boolean column; null counts as false."""
    values = _bits(column.buffers()[1], column)
    return values & present(column) if column.null_count else values


def ints(column: pa.Array, null: int = 0) -> Ints:
    """An integer column, not copied unless it has nulls. `to_numpy` would import pandas and make floats."""
    dtype = np.dtype(_DTYPES[column.type])
    values: Ints = np.frombuffer(column.buffers()[1], dtype, len(column), column.offset * dtype.itemsize)
    if column.null_count == len(column):
        return np.full(len(column), null, dtype)
    return np.where(present(column), values, null) if column.null_count else values


class Labels:
    """One numbering for the words of a dictionary column, whose own numbering differs from file to file."""

    def __init__(self, words: Sequence[str] = ()) -> None:
        self._codes = {word: code for code, word in enumerate(words)}
        self._dictionary = pa.array([], pa.string())
        self._renumbering: Ints | None = None

    @property
    def words(self) -> list[str]:
        return list(self._codes)

    def codes(self, window: Sequence[pa.RecordBatch], column: str) -> Ints:
        """One column of a window, as indices into `words`."""
        return np.concatenate([self._codes_of(batch.column(column)) for batch in window])

    def _codes_of(self, column: pa.DictionaryArray) -> Ints:
        if not column.dictionary.equals(self._dictionary):
            self._dictionary = column.dictionary
            words = self._dictionary.to_pylist()
            codes = [self._codes.setdefault(word, len(self._codes)) for word in words]
            unchanged = codes == list(range(len(codes)))
            self._renumbering = None if unchanged else np.array(codes, np.min_scalar_type(-len(self._codes)))
        indices = ints(column.indices)
        return indices if self._renumbering is None else self._renumbering.take(indices)


def windows(batches: Iterable[pa.RecordBatch], rows: int = WINDOW_ROWS) -> Iterator[list[pa.RecordBatch]]:
    """`batches` in order, cut and gathered into lists of at most `rows` rows."""
    window: list[pa.RecordBatch] = []
    room = rows
    for batch in batches:
        while batch.num_rows >= room:
            yield [*window, batch.slice(0, room)]
            batch, window, room = batch.slice(room), [], rows
        if batch.num_rows:
            window.append(batch)
            room -= batch.num_rows
    if window:
        yield window


def joined(window: Sequence[pa.RecordBatch], column: str, null: int = 0) -> Ints:
    """One integer column of a window. It may be the file's own memory, which cannot be written."""
    parts = [ints(batch.column(column), null) for batch in window]
    if len(parts) == 1:
        return parts[0]
    return np.concatenate(parts) if parts else np.zeros(0, np.int64)


def groups(keys: Ints) -> Iterator[tuple[int, Rows]]:
    """Each distinct key with the rows that have it, in their order."""
    if not len(keys):
        return
    least, most = int(keys.min()), int(keys.max())
    if least == most:
        yield least, slice(None)
        return
    if most - least < 1 << 16:
        # numpy sorts 8- and 16-bit keys by radix, in linear time.
        order = np.argsort((keys - least).astype(np.min_scalar_type(most - least)), kind="stable")
    else:
        order = np.argsort(keys, kind="stable")
    ordered = keys.take(order)
    edges = [0, *(np.flatnonzero(ordered[1:] != ordered[:-1]) + 1).tolist(), len(keys)]
    for first, end in pairwise(edges):
        yield int(ordered[first]), order[first:end]


def pick(values: _Array, rows: Rows) -> _Array:
    """`values[rows]` for distinct rows in ascending order; not a copy if they are all the rows."""
    if isinstance(rows, slice):
        return cast("_Array", values[rows])
    return values if len(rows) == len(values) else cast("_Array", values.take(rows))


class Lookup:
    """A mapping between integers that answers for a whole array at once."""

    def __init__(self, keys: Sequence[int] | Ints, values: Sequence[int] | Ints, missing: int) -> None:
        known, answers = (
            each if isinstance(each, np.ndarray) else np.array(each, np.int64) for each in (keys, values)
        )
        self._missing = missing
        self._keys: Ints | None = None
        most = int(known.max(initial=0))
        if known.min(initial=1) > 0 and most < 4 * len(known) + _FEW_KEYS:
            # Ids are dense, so a table does. Keys beyond either of its ends are clipped to a missing one.
            self._values = np.full(most + 2, missing, np.int64)
            self._values[known] = answers
        else:
            order = np.argsort(known)
            self._keys, self._values = known[order].astype(np.int64), answers[order].astype(np.int64)

    def __call__(self, keys: Ints) -> Ints:
        if self._keys is None:
            return self._values.take(keys, mode="clip")
        places = np.searchsorted(self._keys, keys)
        found = self._keys.take(places, mode="clip") == keys
        return np.where(found, self._values.take(places, mode="clip"), self._missing)
