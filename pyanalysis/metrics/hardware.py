"""The device's side of a replay, read from its folder as typed values."""

from dataclasses import replace

from pyanalysis.metrics.architectures import by_device
from pyanalysis.trace.kernels import Device
from pyanalysis.trace.streams import TableFolder
from pyanalysis.trace.tables.hardware import PEAKS, RESOURCES, Peaks, Resources


def resources_of(replay: TableFolder, device: Device | None = None) -> Resources:
    """The kernel's resources. Binaries that do not name their target were built for `device`'s."""
    rows = replay.rows(RESOURCES)
    if not rows:
        return Resources(reason="the launch has not been replayed")
    resources = Resources(**rows[0])
    if resources.source and not resources.target and device and (own := by_device(device)):
        return replace(resources, target=own.target)
    return resources


def peaks_of(replay: TableFolder) -> Peaks | None:
    rows = replay.rows(PEAKS)
    return Peaks(**rows[0]) if rows else None
