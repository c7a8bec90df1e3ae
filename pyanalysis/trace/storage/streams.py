"""Read a folder's Arrow streams, keeping whatever a damaged file still holds."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa

from pyanalysis.trace.schema.table import Table
from pyanalysis.trace.storage import checksums, folder
from pyanalysis.trace.storage.framing import Frames, Mapped, find_frames
from pyanalysis.trace.storage.validation import Validator

_MAX_PLAIN_VALUES = 1 << 21
_MAX_PLAIN_BYTES = 1 << 27
_MAX_ATTEMPTS = 8
_CHECKSUM_FAILS = "is damaged: it fails its checksum, so any figure that comes from it may be wrong."
_FAULTS = (pa.ArrowException, OSError, ValueError)
_READ_OPTIONS = pa.ipc.IpcReadOptions(use_threads=False)


class Problems:
    """What could not be read, a sentence for each file however often it is opened."""

    def __init__(self, whole: "Problems | None" = None) -> None:
        """`whole` gets all that is added here too."""
        self._by_file: dict[Path, str] = {}
        self._whole = whole

    def add(self, path: Path, sentence: str) -> None:
        """The first sentence about a file stays, unless it only says that the checksum is wrong."""
        if self._by_file.get(path, _CHECKSUM_FAILS).endswith(_CHECKSUM_FAILS):
            self._by_file[path] = sentence
        if self._whole is not None:
            self._whole.add(path, sentence)

    def update(self, other: "Problems", theirs: Path, ours: Path) -> None:
        """Add what a worker found in the folder `ours`, which it knows as `theirs`."""
        for path, sentence in other._by_file.items():
            named = ours / path.relative_to(theirs) if path.is_relative_to(theirs) else path
            self.add(named, sentence.replace(str(theirs), str(ours)))

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_file.values())

    def __len__(self) -> int:
        return len(self._by_file)


class TableFolder:
    """A folder of tables. A table with no file is empty, and a nullable column that a file lacks is null."""

    def __init__(self, path: Path, problems: Problems | None = None) -> None:
        self.path = path
        self.problems = Problems() if problems is None else problems

    def apart(self) -> "TableFolder":
        """The same folder with its own `problems`, each of which is added to this one's too."""
        return TableFolder(self.path, Problems(self.problems))

    def files(self, spec: Table) -> list[Path]:
        try:
            names = os.listdir(self.path)  # noqa: PTH208 (a Path for every entry costs more than reading most tables)
        except (FileNotFoundError, NotADirectoryError):
            return []
        beginnings = (f"{spec.name}-", f"{spec.name}{folder.TABLE_SUFFIX}")
        ours = (name for name in names if name.startswith(beginnings) and name.endswith(folder.TABLE_SUFFIX))
        return [folder.own(self.path / name) for name in sorted(ours)]

    def batches(self, spec: Table, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        """The table in pieces that are mapped, not copied. Name `columns` to skip checking the others."""
        for path in self.files(spec):
            yield from self.read_file(path, spec.select(columns))

    def table(self, spec: Table, columns: Sequence[str] | None = None) -> pa.Table:
        return pa.Table.from_batches(list(self.batches(spec, columns)), spec.select(columns).schema)

    def rows(self, spec: Table) -> list[dict[str, Any]]:
        """A small table as plain values. These take many times the file's size, so there is a limit."""
        rows: list[dict[str, Any]] = []
        max_rows, room_bytes = _MAX_PLAIN_VALUES // len(spec.columns), _MAX_PLAIN_BYTES
        for batch in self.batches(spec):
            kept = batch.slice(0, max_rows - len(rows))
            room_bytes -= kept.nbytes
            rows += kept.to_pylist() if room_bytes >= 0 else []
            if room_bytes < 0 or kept.num_rows < batch.num_rows:
                path = self.path / f"{spec.name}{folder.TABLE_SUFFIX}"
                self.problems.add(
                    path, f"{path} is oversized for a table of {spec.name}; {_kept(len(rows))}."
                )
                break
        return rows

    def read_file(self, path: Path, spec: Table) -> Iterator[pa.RecordBatch]:
        """A damaged batch is left out, and those after it are still read."""
        try:
            content, frames, is_intact = _framed(path)
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno else _first_line(error)
            self.problems.add(path, f"{path} cannot be opened ({cause}); {_kept(0)}.")
            return
        if not is_intact and not frames.fault:
            self.problems.add(path, f"{path} {_CHECKSUM_FAILS}")
        rows, has_gaps, skipped = 0, len(frames.spans) > 1, False
        for batch in _validated(spec, frames, content) if frames.batches else ():
            if isinstance(batch, Exception):
                frames.set_fault(f"is damaged ({_first_line(batch)})")
                skipped = True
            elif batch.num_rows:
                rows, has_gaps = rows + batch.num_rows, has_gaps or skipped
                yield batch
        if frames.fault:
            self.problems.add(path, f"{path} {frames.fault}; {_kept(rows, has_gaps)}.")


def _kept(rows: int, has_gaps: bool = False) -> str:
    if not rows:
        return "none of its rows could be read"
    return f"the other {rows:,} rows were read" if has_gaps else f"its first {rows:,} rows were read"


def _validated(spec: Table, frames: Frames, content: pa.Buffer) -> Iterator[pa.RecordBatch | Exception]:
    """Each batch of a file, or in its place what is wrong with it."""
    try:
        reader = pa.ipc.open_stream(frames.source(content), options=_READ_OPTIONS)
        validator = Validator(reader.schema, spec, content.size)
    except _FAULTS as error:
        yield error
        return
    for left in reversed(range(frames.batches)):
        try:
            yield validator.validated(reader.read_next_batch())
        except (*_FAULTS, StopIteration) as error:
            batch = None if left else _last_batch(validator, frames, content)
            yield error if batch is None else batch


def _framed(path: Path) -> tuple[pa.Buffer, Frames, bool]:
    """A file that is being written may seem damaged for a moment. True damage looks the same twice."""
    fault = None
    for _ in range(_MAX_ATTEMPTS):
        # Arrow's own opening of a path refuses names that are not UTF-8.
        with pa.memory_map(bytes(path)) as file:
            covered_bytes = checksums.checked_bytes(file.fileno(), file.size())
            is_intact = covered_bytes is None or checksums.is_intact(file.fileno(), covered_bytes)
            content = file.read_buffer(covered_bytes)
            frames = find_frames(Mapped(content, file.fileno()))
        if frames.fault in (None, fault):
            break
        fault = frames.fault
    return content, frames, is_intact


def _last_batch(validator: Validator, frames: Frames, content: pa.Buffer) -> pa.RecordBatch | None:
    """A second look: the batch that a running application is filling changes while Arrow reads it."""
    with suppress(*_FAULTS, StopIteration):
        reader = pa.ipc.open_stream(frames.stable_source(content), options=_READ_OPTIONS)
        for _ in range(frames.batches - 1):
            with suppress(*_FAULTS):
                reader.read_next_batch()
        return validator.validated(reader.read_next_batch())
    return None


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0][:120].rstrip(". ") or "a batch is missing"
