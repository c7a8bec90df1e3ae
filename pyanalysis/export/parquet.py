"""A whole trace as a partitioned Parquet data set: `TABLE/process=N/part-0.parquet`, and so on."""

import os
from collections.abc import Iterable, Iterator
from itertools import chain, count, islice
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from pyanalysis import atomic, progress, sections
from pyanalysis.errors import ClprofError, TraceError
from pyanalysis.text import printable
from pyanalysis.trace import schema
from pyanalysis.trace.reader import TraceReader
from pyanalysis.trace.schema.table import BYTES, I32, I64, TEXT, Column, Table
from pyanalysis.trace.storage import runs
from pyanalysis.trace.storage.arrays import windows
from pyanalysis.trace.storage.writer import table_of

BLOBS = Table(
    "blobs",
    "A piece of a source, a binary or a snapshot",
    (
        Column("name", TEXT, "The blob's name, as other tables give it"),
        Column("offset", I64, "Where the piece starts"),
        Column("content", BYTES, "Its bytes"),
    ),
)

RUNS = Table(
    "runs",
    "What the launcher saw of the application, or of one rank",
    (
        Column("command", pa.list_(TEXT), "The command line"),
        Column("rank", I32, "MPI rank", nullable=True),
        Column("exit_status", I32, "If it exited", nullable=True),
        Column("signal", I32, "If a signal ended it", nullable=True),
        Column("wall_ns", I64, "How long it ran", nullable=True),
        Column("cause", TEXT, "Why the trace holds no command", nullable=True),
        Column("message", TEXT, "The same as a sentence", nullable=True),
        Column("pose", TEXT, "The architecture of `--pose`", nullable=True),
    ),
)

_GROUP_ROWS = 1 << 19
_GROUPS_A_FILE = 64
_CHUNK_BYTES = 1 << 24
_ZSTD_LEVEL = 3
_ASCENDING = frozenset(
    (
        *("id", "command", "range"),
        *("time_ns", "created_ns", "enqueue_ns", "observed_ns"),
        *("queued_ns", "submit_ns", "start_ns", "end_ns"),
    )
)
"""Integer columns that grow from row to row, so that their differences take few bits."""


def write(trace: TraceReader, path: Path) -> None:
    """Make the folder `path`, whole or not at all. What could not be read is left in `trace.problems`."""
    if os.path.lexists(path) and not atomic.is_empty_folder(path):
        raise ClprofError(f"{path} already exists. Name a new or empty folder with -o.")
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic.replacing_folder(path, overwrite=False) as draft:
        _write_all(trace, draft)


def _write_all(trace: TraceReader, root: Path) -> None:
    process_tables, replay_tables = schema.PROCESS_TABLES.values(), sections.TABLES.values()
    for index, process in enumerate(progress.track(trace.processes, "Writing Parquet")):
        for spec in process_tables:
            _write_part(root / spec.name / f"process={index}", spec, _groups(spec, process.batches(spec)))
    for (index, checkpoint), replay in trace.replays():
        for spec in replay_tables:
            place = root / spec.name / f"process={index}" / f"checkpoint={checkpoint}"
            _write_part(place, spec, _groups(spec, replay.batches(spec)))
    _write_part(root / BLOBS.name, BLOBS, _blob_chunks(trace))
    launched = runs.read(trace.path, trace.problems.add)
    _write_part(root / RUNS.name, RUNS, iter([table_of(RUNS, map(_run_row, launched))]))
    # A query over no file is an error, where one over no row is an answer.
    partitions = {"process=0": process_tables, "process=0/checkpoint=0": replay_tables, "": [BLOBS]}
    for partition, specs in partitions.items():
        for spec in specs:
            if not (root / spec.name).exists():
                _write_part(root / spec.name / partition, spec, iter([spec.schema.empty_table()]))


def _groups(spec: Table, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    return (pa.Table.from_batches(window, spec.schema) for window in windows(batches, _GROUP_ROWS))


def _write_part(folder: Path, spec: Table, groups: Iterator[pa.Table]) -> None:
    """One partition's files; none if there are no `groups`."""
    ascending = [one.name for one in spec.columns if one.name in _ASCENDING and pa.types.is_integer(one.type)]
    repetitive = [one.name for one in spec.columns if one.name not in ascending and one.type != BYTES]
    for number, first in zip(count(), groups):
        folder.mkdir(parents=True, exist_ok=True)
        with (
            (folder / f"part-{number}.parquet").open("xb") as file,
            pq.ParquetWriter(
                file,
                spec.schema,
                compression="zstd",
                compression_level=_ZSTD_LEVEL,
                use_dictionary=repetitive,
                column_encoding=dict.fromkeys(ascending, "DELTA_BINARY_PACKED"),
                write_statistics=ascending + repetitive,
            ) as writer,
        ):
            for group in chain([first], islice(groups, _GROUPS_A_FILE - 1)):
                writer.write_table(group)


def _blob_chunks(trace: TraceReader) -> Iterator[pa.Table]:
    rows: list[dict[str, object]] = []
    held_bytes = 0
    for name, offset, content in _chunks(trace):
        rows.append({"name": name, "offset": offset, "content": content})
        held_bytes += len(content)
        if held_bytes >= _CHUNK_BYTES:
            yield table_of(BLOBS, rows)
            rows, held_bytes = [], 0
    if rows:
        yield table_of(BLOBS, rows)


def _chunks(trace: TraceReader) -> Iterator[tuple[str, int, bytes]]:
    for name in trace.blobs.names():
        try:
            path = trace.blobs.verify(name)
        except TraceError as error:
            trace.problems.add(trace.blobs.folder / name, str(error))
            continue
        with path.open("rb") as file:
            for offset in range(0, max(path.stat().st_size, 1), _CHUNK_BYTES):
                yield name, offset, file.read(_CHUNK_BYTES)


def _run_row(run: runs.Run) -> dict[str, object]:
    """Parquet's text is UTF-8, and a command line need not be."""
    cause, message = map(printable, run.cause) if run.cause else (None, None)
    command = [word.encode(errors="backslashreplace").decode() for word in run.command]
    return run._asdict() | {"command": command, "cause": cause, "message": message}
