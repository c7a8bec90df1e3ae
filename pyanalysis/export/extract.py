"""One checkpointed launch as a trace of its own, which holds nothing of the other launches."""

from collections.abc import Collection
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from pyanalysis import sections
from pyanalysis.trace.checkpoints import Checkpoint
from pyanalysis.trace.process import Process
from pyanalysis.trace.schema import checkpoint as checkpoint_tables
from pyanalysis.trace.schema import log
from pyanalysis.trace.schema.table import Table
from pyanalysis.trace.sources import records_of, records_of_binary, save_binary_records
from pyanalysis.trace.storage import folder
from pyanalysis.trace.storage.blobs import BlobStore
from pyanalysis.trace.storage.writer import table_of, write_table

_EXTRACTED = "This trace holds one launch of a longer run."
_OWN_ROWS = (
    checkpoint_tables.CHECKPOINT_ENDS,
    checkpoint_tables.CHECKPOINT_ARGUMENTS,
    checkpoint_tables.CHECKPOINT_MEMORIES,
    checkpoint_tables.SNAPSHOTS,
)


class _Copier:
    def __init__(self, process: Process, target: Path) -> None:
        self._process = process
        self._target = target

    def where(self, spec: Table, column: str, values: Collection[object]) -> pa.Table:
        """The rows whose `column` is among `values`."""
        kind = spec.schema.field(column).type
        wanted = pa.array(list(values), kind.value_type if pa.types.is_dictionary(kind) else kind)
        batches = (batch.filter(pc.is_in(batch[column], wanted)) for batch in self._process.batches(spec))
        return pa.Table.from_batches([batch for batch in batches if batch.num_rows], spec.schema)

    def copy(self, spec: Table, column: str, values: Collection[object]) -> pa.Table:
        rows = self.where(spec, column, values)
        write_table(self._target, spec, rows)
        return rows


def extract(checkpoint: Checkpoint, path: Path) -> None:
    """Make the empty folder `path` a trace of that launch, with its replay's results if it has any."""
    process = checkpoint.process
    target = folder.make_private(folder.create(path) / process.path.name)
    write_table(target, log.PROCESS, process.table(log.PROCESS))
    _copy_rows(checkpoint, _Copier(process, target), target)
    _copy_program(checkpoint, target)
    source, blobs = BlobStore(process.path.parent), BlobStore(path)
    pieces = [piece for memory in checkpoint.memories for piece in memory.pieces]
    for name in {piece.before for piece in pieces} | {piece.after for piece in pieces}:
        blobs.add(source.read(name))
    for spec in sections.TABLES.values():
        if checkpoint.replay.files(spec):
            results = folder.make_private(folder.make_private(target / folder.REPLAYS) / str(checkpoint.id))
            write_table(results, spec, checkpoint.replay.table(spec))


def _copy_rows(checkpoint: Checkpoint, copier: _Copier, target: Path) -> None:
    row = copier.copy(checkpoint_tables.CHECKPOINTS, "id", [checkpoint.id])
    for spec in _OWN_ROWS:
        copier.copy(spec, "checkpoint", [checkpoint.id])
    command = copier.copy(log.COMMANDS, "id", [checkpoint.command])
    copier.copy(log.COMPLETIONS, "command", [checkpoint.command])
    copier.copy(log.CALLS, "start_ns", command["enqueue_ns"].to_pylist())
    copier.copy(log.SHAPES, "id", row["shape"].to_pylist())
    copier.copy(log.DEVICES, "id", row["device"].to_pylist())
    note = {"time_ns": checkpoint.process.start_ns, "code": "extracted", "message": _EXTRACTED}
    notes = copier.where(log.NOTES, "code", ["exit"]).to_pylist()
    write_table(target, log.NOTES, table_of(log.NOTES, [*notes, note]))
    # Replay needs the addresses of all blocks, to know a pointer to one when it sees it.
    blocks = copier.where(log.OBJECTS, "kind", ["svm", "usm"])["id"]
    used = [checkpoint.shape.kernel, *row["device"].to_pylist(), *command["queue"].to_pylist()]
    copier.copy(log.OBJECTS, "id", [*used, *blocks.to_pylist()])


def _copy_program(checkpoint: Checkpoint, target: Path) -> None:
    build, process = checkpoint.kernel.build, checkpoint.process
    if build is None:
        return
    records_of(process).copy(build.id, target, BlobStore(target.parent))
    if (
        build.form == "binary"
        and build.code
        and (known := records_of_binary(process.path.parent, build.code))
    ):
        save_binary_records(known, known.last, target.parent, build.code)
