"""A verb whose own output has no place for a trace's damage names it on stderr."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pyanalysis.cli._output import say
from pyanalysis.trace.reader import TraceReader


@contextmanager
def opened(path: Path | None) -> Iterator[TraceReader]:
    """However the block ends, it names the damage that was met, since that may be the cause."""
    trace = TraceReader(path)
    try:
        yield trace
    finally:
        for problem in trace.problems:
            say(problem)
