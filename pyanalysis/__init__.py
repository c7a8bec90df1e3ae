"""clprof's Python interface: `pyanalysis.open(path)` reads a trace."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from pyanalysis.errors import ClprofError, TraceError

if TYPE_CHECKING:
    from pyanalysis.trace.reader import Trace

__all__ = ["ClprofError", "TraceError", "open"]


def open(path: str | os.PathLike[str] | None = None) -> Trace:
    """Open the trace in `path`, or the newest one in the current folder."""
    # Imported here because `clprof record` loads this package and must start without pyarrow.
    from pyanalysis.trace.reader import Trace

    return Trace(path)
