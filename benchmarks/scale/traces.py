"""Large traces made from a recorded one."""

import os
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from pyanalysis.trace.process import Process
from pyanalysis.trace.reader import TraceReader
from pyanalysis.trace.schema.log import CALLS, COMMANDS, COMPLETIONS, PROCESS
from pyanalysis.trace.storage import folder
from pyanalysis.trace.storage.writer import table_of, write_table

_TIMES = {"start_ns", "enqueue_ns", "queued_ns", "submit_ns", "end_ns", "observed_ns"}
_IDS = {"id", "command"}


def _linked(process: Process, trace: Path, name: str) -> Path:
    """A process of `trace` that shares the files of another, so replace them and never write in them."""
    copy = folder.make_private(folder.create(trace) / name)
    for path in process.path.glob(f"*{folder.TABLE_SUFFIX}"):
        os.link(path, copy / path.name)
    return copy


def repeated(source: Path, trace: Path, times: int) -> Path:
    """The process of `source`, doing all that it did `times` over."""
    (process,) = TraceReader(source).processes
    copy = _linked(process, trace, process.path.name)
    period_ns = max(note["time_ns"] for note in process.notes) - process.start_ns
    ids = pc.max(process.table(COMMANDS, ["id"])["id"]).as_py() or 0
    for spec in (CALLS, COMMANDS, COMPLETIONS):
        for path in process.files(spec):
            table = pa.ipc.open_stream(pa.memory_map(str(path))).read_all()
            (copy / path.name).unlink()
            with (
                pa.OSFile(str(copy / path.name), "wb") as file,
                pa.ipc.new_stream(file, table.schema) as stream,
            ):
                for turn in range(times):
                    for batch in table.to_batches():
                        stream.write_batch(_shifted(batch, turn * period_ns, turn * ids))
    return trace


def _shifted(batch: pa.RecordBatch, ns: int, ids: int) -> pa.RecordBatch:
    steps = dict.fromkeys(_TIMES, ns) | dict.fromkeys(_IDS, ids)
    columns = [
        pc.add(column, pa.scalar(steps[name], column.type)) if name in steps else column
        for name, column in zip(batch.schema.names, batch.columns, strict=True)
    ]
    return pa.RecordBatch.from_arrays(columns, schema=batch.schema)


def as_job(source: Path, trace: Path, ranks: int) -> Path:
    """A job in which every rank did what the process of `source` did."""
    (process,) = TraceReader(source).processes
    (row,) = process.rows(PROCESS)
    for rank in range(ranks):
        own = {"rank": rank, "ranks": ranks, "pid": 1000 + rank, "host": f"node{rank // 8}"}
        write_table(_linked(process, trace, f"rank-{rank}"), PROCESS, table_of(PROCESS, [row | own]))
    return trace
