"""What scripts and notebooks use. `pyanalysis` offers each of these names itself."""

import io
import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from pyanalysis.findings import Finding as Finding
from pyanalysis.profile.profile import Profile as Profile
from pyanalysis.report import json, model, text
from pyanalysis.report.model import Report as Report
from pyanalysis.summary.totals import KernelFigures as KernelFigures
from pyanalysis.tables import Trace
from pyanalysis.trace.commands import State, read_commands
from pyanalysis.trace.launches import LaunchSorter
from pyanalysis.trace.process import Process

Source = Trace | str | os.PathLike[str] | None
"""A trace, its folder, or None for the newest one in the current folder."""

_SIZE = pa.list_(pa.uint64())
_LAUNCHES = pa.schema(
    [
        ("process", pa.uint32()),
        ("kernel", pa.string()),
        ("kernel_id", pa.string()),
        ("global_size", _SIZE),
        ("local_size", _SIZE),
        ("launch_index", pa.int64()),
        ("command", pa.uint64()),
        ("queue", pa.uint32()),
        ("enqueue_ns", pa.int64()),
        ("device_ns", pa.int64()),
        ("state", pa.string()),
    ]
)


def _opened(source: Source) -> Trace:
    return source if isinstance(source, Trace) else Trace(source)


def analyse(trace: Source = None, *, arch: str | None = None, registers: int | None = None) -> Report:
    """All that `clprof report` knows, with `arch` and `registers` as its options. It needs no device."""
    return model.build(_opened(trace), arch=arch, registers=registers)


def to_dict(report: Report) -> dict[str, Any]:
    """What `clprof report --format json` prints, as plain values."""
    return json.to_dict(report)


def to_text(report: Report, *, everything: bool = False) -> str:
    """What `clprof report` prints, or with `everything`, `clprof report --all`."""
    stream = io.StringIO()
    text.write(report, stream, everything=everything)
    return stream.getvalue()


def launches(trace: Source = None) -> pa.Table:
    """One row a launch, by process and then in order. `device_ns` is null unless `state` is `timed`."""
    processes = enumerate(_opened(trace).processes)
    batches = [batch for index, process in processes for batch in _launch_batches(index, process)]
    order = [("process", "ascending"), ("enqueue_ns", "ascending")]
    return pa.Table.from_batches(batches, _LAUNCHES).sort_by(order)


def _launch_batches(index: int, process: Process) -> Iterator[pa.RecordBatch]:
    sorter, labels = LaunchSorter(process), pa.array([state.label for state in State])
    for commands in read_commands(process):
        by_key, indices = sorter.sort(commands)
        for key, rows in by_key:
            shared = (
                index,
                sorter.kernels[key.kernel_id].name,
                key.kernel_id,
                key.global_size,
                key.local_size,
            )
            state = commands.state[rows]
            columns = [
                *(
                    pa.repeat(pa.scalar(value, kind), len(rows))
                    for value, kind in zip(shared, _LAUNCHES.types, strict=False)
                ),
                indices[rows],
                commands.id[rows].view(np.uint64),
                commands.queue[rows],
                commands.enqueue_ns[rows],
                pa.array(commands.end_ns[rows] - commands.start_ns[rows], mask=state != State.TIMED),
                labels.take(state),
            ]
            yield pa.record_batch(columns, schema=_LAUNCHES)
