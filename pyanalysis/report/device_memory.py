"""What the text report and the page say about device memory."""

from pyanalysis.summary.host.transfers import CreationUploads
from pyanalysis.summary.overview import Overview
from pyanalysis.summary.process import ProcessFigures
from pyanalysis.text import duration, size


def largest(overview: Overview) -> ProcessFigures | None:
    """The process with the highest peak, if any is known to have held memory."""
    known = (one for one in overview.processes if one.peak_device_bytes)
    return max(known, key=lambda one: one.peak_device_bytes or 0, default=None)


def uploads(overview: Overview) -> CreationUploads:
    """The uploads of all processes."""
    each = [process.creation_uploads for process in overview.processes]
    return CreationUploads(
        sum(one.count for one in each), sum(one.bytes for one in each), sum(one.host_ns for one in each)
    )


def sentence(overview: Overview) -> str:
    """`peak 32.0 MiB; COPY_HOST_PTR uploads 16.0 MiB in 5.10 ms`, or nothing."""
    parts = []
    if process := largest(overview):
        whose = f" in process {process.pid}" if len(overview.processes) > 1 else ""
        parts.append(f"peak {size(process.peak_device_bytes or 0)}{whose}")
    if (created := uploads(overview)).count:
        parts.append(f"COPY_HOST_PTR uploads {size(created.bytes)} in {duration(created.host_ns)}")
    return "; ".join(parts)
