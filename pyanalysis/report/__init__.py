"""One model of a trace's figures, and a renderer for each format."""

from pathlib import Path
from typing import TextIO


def print_report(trace: Path, stream: TextIO, *, arch: str | None = None) -> None:
    """Write the text report of the trace in that folder."""
    # Imported here so that `clprof record`, which needs only `brief`, does not pay for them.
    from pyanalysis.report import model, text
    from pyanalysis.trace.reader import Trace

    text.write(model.build(Trace(trace), arch=arch), stream)
