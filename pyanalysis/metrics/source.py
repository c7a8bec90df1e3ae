"""Per-line and per-kernel figures from the tables of an instrumented replay."""

from pyanalysis.metrics.memory_model import MemoryModel
from pyanalysis.metrics.source_figures import Failure, SourceFigures
from pyanalysis.trace.streams import TableFolder
from pyanalysis.trace.tables.accesses import INSTRUMENTATION, SOURCES


def analyse(replay: TableFolder, arch: str | None, model: MemoryModel | None) -> SourceFigures | None:
    """None if the launch was never instrumented. Without a model, only the exact counts."""
    for outcome in replay.rows(INSTRUMENTATION):
        return SourceFigures(Failure(outcome["failure"], outcome["file"], outcome["line"]))
    return None


def source_files(replay: TableFolder) -> dict[str, list[str]]:
    """The lines of each file that the figures refer to."""
    return {row["file"]: row["text"].decode(errors="replace").splitlines() for row in replay.rows(SOURCES)}
