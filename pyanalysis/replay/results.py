"""A checkpoint's replay folder, which appears whole or not at all."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from pyanalysis.trace.checkpoints import Checkpoint, Verdict, read_verdict
from pyanalysis.trace.schema.accesses import INSTRUMENTATION
from pyanalysis.trace.schema.replay import VERDICTS
from pyanalysis.trace.storage import folder as trace_folder
from pyanalysis.trace.storage.streams import TableFolder
from pyanalysis.trace.storage.writer import table_of, write_table


def write_verdict(folder: Path, verdict: Verdict) -> None:
    write_table(folder, VERDICTS, table_of(VERDICTS, [verdict.to_row()]))


def write_instrumentation_failure(folder: Path, reason: str) -> None:
    write_table(folder, INSTRUMENTATION, table_of(INSTRUMENTATION, [{"failure": reason}]))


def write_interruption(folder: Path, status: str, reason: str) -> None:
    """Complete the verdict that the worker left for the stage in which it was stopped."""
    verdict = read_verdict(TableFolder(folder)) or Verdict("failed")
    if verdict.status == "failed":
        verdict = replace(verdict, status=status, reason=reason)
    elif verdict.status == "skipped":
        verdict = replace(verdict, reason=f"{verdict.reason}, and in replay {reason}")
    elif verdict.instrumented_status == "failed" and verdict.instrumented_reason is None:
        verdict = replace(verdict, instrumented_reason=reason)
        write_instrumentation_failure(folder, reason)
    write_verdict(folder, verdict)


@contextmanager
def drafting(checkpoint: Checkpoint) -> Iterator[Path]:
    """A folder that replaces the checkpoint's earlier results, unless the block raises."""
    final = checkpoint.replay.path.absolute()
    staging = Path(tempfile.mkdtemp(prefix=".", dir=trace_folder.make_private(final.parent)))
    try:
        draft = trace_folder.make_private(staging / "new")
        yield draft
        if final.exists():
            final.rename(staging / "old")
        draft.rename(final)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
