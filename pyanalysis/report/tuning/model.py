"""Tuned kernels with the gain for the whole run. Field names are keys of `clprof tune --format json`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pyanalysis.patches.patch import SOURCES
from pyanalysis.summary.overview import Overview
from pyanalysis.tuning.result import TunedKernel, estimated_total_ns
from pyanalysis.tuning.store import in_folder


@dataclass(frozen=True)
class TunedSource:
    """A text that patches change, whole. The paths are inside the folder of patches."""

    original: Path
    tuned: Path
    is_include: bool


@dataclass(frozen=True)
class Tuning:
    kernels: tuple[TunedKernel, ...]
    saving_ns: int
    estimated_saving_ns: int | None
    """With the kernels' estimates; None if none has one."""
    kernel_ns: int
    """What all the application's launches took."""
    wall_ns: int
    folder: Path
    sources: tuple[TunedSource, ...]
    format_version: int = 1


def tuning_of(kernels: Sequence[TunedKernel], overview: Overview, folder: Path) -> Tuning:
    texts = {one.blob: one.is_include for kernel in kernels for one in kernel.splices}
    return Tuning(
        kernels=tuple(in_folder(one, folder) for one in kernels),
        saving_ns=sum(one.saving_ns or 0 for one in kernels),
        estimated_saving_ns=estimated_total_ns(kernels),
        kernel_ns=overview.kernel_ns,
        wall_ns=overview.wall_ns,
        folder=folder,
        sources=tuple(
            TunedSource(Path(SOURCES, blob, "original.cl"), Path(SOURCES, blob, "tuned.cl"), is_include)
            for blob, is_include in texts.items()
        ),
    )
