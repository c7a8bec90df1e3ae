"""What tuning found. Field names are keys of `clprof tune --format json`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

from pyanalysis.experiment.check import Error
from pyanalysis.json_fields import NOT_IN_JSON
from pyanalysis.replacing.replacement import LaunchChange, Launches
from pyanalysis.trace.launches import Size


@dataclass(frozen=True)
class Step:
    """A change that was taken."""

    id: str
    description: str
    speed_up: float | None
    """Over the kernel with the changes before it. None if it does not run without a later one."""
    cause: str
    assumption: str | None
    edits_source: bool
    is_on_host: bool
    file: str | None
    line: int | None
    resizes: bool = False


@dataclass(frozen=True)
class Offer:
    """A change that is faster, and was not taken because it needs a tolerance, or a wider one."""

    id: str
    description: str
    speed_up: float
    """Over the tuned kernel."""
    cause: str
    error: Error
    tolerance: str
    """The options that allow that error."""


@dataclass(frozen=True)
class Attempt:
    """A variant that the search tried."""

    id: str
    description: str
    output: str
    reason: str | None
    speed_up: float | None
    """Over the best variant until then, from too few runs to be sure of."""


@dataclass(frozen=True)
class KeptSplice:
    """A splice of a text that is named by its blob."""

    blob: str
    is_include: bool
    start: int
    end: int
    text: str
    order: int


@dataclass(frozen=True)
class TunedKernel:
    kernel: str
    kernel_id: str
    global_size: Size
    """The range of the launch that was tuned, with its changes."""
    local_size: Size | None
    device: str | None = None
    launch_index: int = 0
    variant: str | None = None
    """What tells it from the other kernels of its name."""
    speed_up: float | None = None
    """Over the shapes that were timed, by their share of the run. 1 if nothing gained, None if not tried."""
    output: str | None = None
    """identical, within-tolerance, or not-repeatable."""
    error: Error | None = None
    checkpoints: int = 0
    """The checkpoints on which the output was compared."""
    original_ns: int | None = None
    tuned_ns: int | None = None
    saving_ns: int | None = None
    """The saving in the application's whole run; None on another device than the application's."""
    estimated_saving_ns: int | None = None
    """That saving with what is only estimated, as for the shapes that the timed ones stand for; else None."""
    changes: tuple[Step, ...] = ()
    patch: str | None = None
    """The path of its file."""
    patch_folder: str | None = None
    """Where `patch -p1` applies it."""
    patch_needs_host: bool = False
    """Whether the patched kernel is wrong without the changes to the host."""
    diff: str | None = None
    options: str | None = None
    """To add to its build options."""
    launches: tuple[LaunchChange, ...] = ()
    host_changes: tuple[str, ...] = ()
    offers: tuple[Offer, ...] = ()
    tried: tuple[Attempt, ...] = ()
    is_exhausted: bool = False
    """Whether the search ended before its time did."""
    notes: tuple[str, ...] = ()
    file_stem: str = field(default="kernel", metadata=NOT_IN_JSON)
    splices: tuple[KeptSplice, ...] = field(default=(), metadata=NOT_IN_JSON)
    replaced_launches: Launches = field(default=Launches(), metadata=NOT_IN_JSON)
    """What `--replace` does to them."""
    constants: dict[str, str] = field(default_factory=dict, metadata=NOT_IN_JSON)
    """As in `Assumptions`."""
    settled_advice: tuple[str, ...] = field(default=(), metadata=NOT_IN_JSON)
    """The findings whose advice was tried."""

    def is_on(self, device: str | None) -> bool:
        return device is not None and device.strip() == self.device

    def outdoes(self, other: Self) -> bool:
        """Whether it has other changes, and they gained more."""
        own, others = ((one.splices, one.options, one.launches) for one in (self, other))
        return bool(self.changes) and own != others and (self.speed_up or 1) > (other.speed_up or 1)

    @property
    def whole_saving_ns(self) -> int:
        """With the estimate, where there is one."""
        return self.estimated_saving_ns or self.saving_ns or 0

    @property
    def doubt_on_sizes(self) -> str | None:
        """Shapes that were not timed get no estimate from other sizes, so any is of the sizes' own gain."""
        if not (self.estimated_saving_ns and any(one.resizes for one in self.changes)):
            return None
        return "In so short a launch on a CPU, other sizes may gain nothing or lose: check with `--replace`."

    @property
    def compared(self) -> str:
        """`output` as a phrase."""
        phrases = {"identical": "identical output", "within-tolerance": "output within tolerance"}
        return phrases.get(self.output or "", "output compared in part")


def estimated_total_ns(kernels: Sequence[TunedKernel]) -> int | None:
    """The run's saving with the estimates, or None if all of it is measured."""
    has_estimate = any(one.estimated_saving_ns for one in kernels)
    return sum(one.whole_saving_ns for one in kernels) if has_estimate else None
