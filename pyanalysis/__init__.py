"""clprof's Python interface: `open(path)` reads a trace's tables, and `analyse(path)` gives its report."""

from __future__ import annotations

import importlib
import os
from typing import TYPE_CHECKING

from pyanalysis.errors import ClprofError, TraceError

if TYPE_CHECKING:
    from pyanalysis.api import Finding, KernelFigures, Profile, Report, analyse, launches, to_dict, to_text
    from pyanalysis.record.control import named_range, pause, resume
    from pyanalysis.tables import Trace

__all__ = [
    "ClprofError",
    "Finding",
    "KernelFigures",
    "Profile",
    "Report",
    "Trace",
    "TraceError",
    "analyse",
    "launches",
    "named_range",
    "open",
    "pause",
    "resume",
    "to_dict",
    "to_text",
]


def open(path: str | os.PathLike[str] | None = None) -> Trace:
    """Open the trace in `path`, or the newest one in the current folder."""
    # Imported here because `clprof record` loads this package and must start without pyarrow.
    from pyanalysis.tables import Trace

    return Trace(path)


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'pyanalysis' has no attribute '{name}'")
        # An application that only names its ranges does not pay for pyarrow.
        module = "record.control" if name in ("named_range", "pause", "resume") else "api"
        return getattr(importlib.import_module(f"pyanalysis.{module}"), name)
