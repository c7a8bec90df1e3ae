"""The passes during which hardware counters are read."""

from collections.abc import Sequence
from pathlib import Path
from statistics import median_low

import pyopencl as cl

from pyanalysis.counters.source import HardwareCounter
from pyanalysis.device import devices
from pyanalysis.device.runner import Launch
from pyanalysis.sections.counters import collect
from pyanalysis.trace.schema.hardware import COUNTER_PASSES
from pyanalysis.trace.storage.writer import table_of, write_table
from pyanalysis.worker import heartbeat

_CUT_SHORT = "No hardware counters: replay failed while it read them. Pass `--counters none` to do without."


def run_passes(folder: Path, launch: Launch, kernel: cl.Kernel, selection: str | None) -> None:
    """`selection` is the value of `--counters`; None means `basic` wherever there are counters."""
    if selection is None and not collect.has_source(launch.device):
        return
    write_table(folder, COUNTER_PASSES, table_of(COUNTER_PASSES, [{"reason": _CUT_SHORT}]))
    heartbeat.stage("setting up hardware counters")
    times = [one.device_ns for one in launch.outcomes if one.kind == "plain" and one.device_ns]
    local_size = launch.checkpoint.shape.local_size
    tables = collect.measure(
        launch.queue,
        lambda window: launch.run(kernel, "counters", local_size, thorough=False, window=window),
        selection or "basic",
        median_low(times) if times else None,
    )
    for spec, table in tables.items():
        write_table(folder, spec, table)


def catalogue(wanted: str | None) -> Sequence[HardwareCounter]:
    """The counters of the device that `--device` names, or of the first that has any."""
    device = next(filter(collect.has_source, devices.available().values()), None) if wanted is None else None
    return collect.catalogue(device or devices.named(wanted or ""))
