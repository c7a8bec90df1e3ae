"""The device's side of a replay, read from its folder as typed values."""

from dataclasses import dataclass, replace

from pyanalysis.architectures import by_device
from pyanalysis.trace.kernels import Device
from pyanalysis.trace.schema.hardware import PEAKS, RESOURCES, Peaks, Resources
from pyanalysis.trace.storage.streams import TableFolder

_MAX_PER_SECOND = 1e21


@dataclass(frozen=True)
class ResourceFigures(Resources):
    """Field names are keys of the JSON report."""

    origin: str = "replay"


def resources_of(replay: TableFolder, device: Device | None = None) -> ResourceFigures:
    """The kernel's resources. Binaries that do not name their target were built for `device`'s."""
    rows = replay.rows(RESOURCES)
    if not rows:
        return ResourceFigures(reason="the launch has not been replayed")
    resources = ResourceFigures(**rows[0])
    if resources.source and not resources.target and device and (own := by_device(device)):
        return replace(resources, target=own.target)
    return resources


def peaks_of(replay: TableFolder) -> Peaks | None:
    rows = replay.rows(PEAKS)
    if not rows:
        return None
    rates = (rate for name, rate in rows[0].items() if name.endswith("_per_second") and rate)
    if not all(1 <= rate <= _MAX_PER_SECOND for rate in rates):
        replay.problems.add(replay.path / PEAKS.name, f"{replay.path} is damaged: its peaks are impossible.")
        return None
    return Peaks(**rows[0])
