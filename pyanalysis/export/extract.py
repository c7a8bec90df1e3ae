"""One checkpointed launch as a trace of its own, which holds nothing of the other launches."""

from collections.abc import Collection
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from pyanalysis import sections
from pyanalysis.trace.checkpoints import Checkpoint
from pyanalysis.trace.process import Process
from pyanalysis.trace.schema import PROCESS_TABLES, log
from pyanalysis.trace.schema.checkpoint import BINARIES, CHECKPOINTS
from pyanalysis.trace.schema.table import Table
from pyanalysis.trace.sources import origin_of, records_of, save_binary_records
from pyanalysis.trace.storage import folder
from pyanalysis.trace.storage.blobs import BlobStore
from pyanalysis.trace.storage.writer import table_of, write_table

_EXTRACTED = "This trace holds one launch of a longer run."


def _where(process: Process, spec: Table, column: str, values: Collection[object]) -> pa.Table:
    """The rows whose `column` is among `values`."""
    kind = spec.schema.field(column).type
    wanted = pa.array(list(values), kind.value_type if pa.types.is_dictionary(kind) else kind)
    batches = (batch.filter(pc.is_in(batch[column], wanted)) for batch in process.batches(spec))
    return pa.Table.from_batches([batch for batch in batches if batch.num_rows], spec.schema)


def extract(checkpoint: Checkpoint, path: Path) -> None:
    """Make the empty folder `path` a trace of that launch, with its replay's results if it has any."""
    process = checkpoint.process
    target = folder.make_private(folder.create(path) / process.path.name)
    write_table(target, log.PROCESS, process.table(log.PROCESS))
    _copy_rows(checkpoint, target)
    _copy_program(checkpoint, target)
    source, blobs = BlobStore(process.path.parent), BlobStore(path)
    pieces = [piece for memory in checkpoint.memories for piece in memory.pieces]
    for name in {piece.before for piece in pieces} | {piece.after for piece in pieces}:
        blobs.add(source.read(name))
    for spec in sections.TABLES.values():
        if checkpoint.replay.files(spec):
            results = folder.make_private(folder.make_private(target / folder.REPLAYS) / str(checkpoint.id))
            write_table(results, spec, checkpoint.replay.table(spec))


def _copy_rows(checkpoint: Checkpoint, target: Path) -> None:
    def copy(spec: Table, column: str, values: Collection[object]) -> pa.Table:
        rows = _where(checkpoint.process, spec, column, values)
        write_table(target, spec, rows)
        return rows

    row = copy(CHECKPOINTS, "id", [checkpoint.id])
    for spec in PROCESS_TABLES.values():
        if "checkpoint" in spec.schema.names:
            copy(spec, "checkpoint", [checkpoint.id])
    command = copy(log.COMMANDS, "id", [checkpoint.command])
    copy(log.COMPLETIONS, "command", [checkpoint.command])
    copy(log.CALLS, "start_ns", command["enqueue_ns"].to_pylist())
    copy(log.SHAPES, "id", row["shape"].to_pylist())
    copy(log.DEVICES, "id", row["device"].to_pylist())
    note = {"time_ns": checkpoint.process.start_ns, "code": "extracted", "message": _EXTRACTED}
    notes = _where(checkpoint.process, log.NOTES, "code", ["exit"]).to_pylist()
    write_table(target, log.NOTES, table_of(log.NOTES, [*notes, note]))
    # Replay needs the addresses of all blocks, to know a pointer to one when it sees it.
    blocks = _where(checkpoint.process, log.OBJECTS, "kind", ["svm", "usm"])["id"]
    used = [checkpoint.shape.kernel, *row["device"].to_pylist(), *command["queue"].to_pylist()]
    copy(log.OBJECTS, "id", [*used, *blocks.to_pylist()])


def _copy_program(checkpoint: Checkpoint, target: Path) -> None:
    build, process = checkpoint.kernel.build, checkpoint.process
    if build is None:
        return
    records_of(process).copy(build.id, target, BlobStore(target.parent))
    # `--replace` knows the program by these, once the application has them in its cache.
    if (fetched := _where(process, BINARIES, "build", [build.id])).num_rows:
        write_table(target, BINARIES, fetched)
    if build.code and (known := origin_of(process, build)):
        save_binary_records(known, known.last, target.parent, build.code)
