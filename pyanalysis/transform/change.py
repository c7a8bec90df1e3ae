"""What an experiment is told, and what it proposes. These cross to the worker and back."""

from dataclasses import dataclass
from enum import IntEnum

from pyanalysis.experiment.gain import MIN_GAIN
from pyanalysis.rebuild.splices import Splice
from pyanalysis.trace.launch_arguments import ArgumentHistory
from pyanalysis.trace.launches import Size
from pyanalysis.transform.geometry import Geometry, Resizing

ALIASING, GROUP_SIZE, MORE_REGISTERS = "possible-aliasing", "work-group-size", "more-registers"
FAST_MATH = "fast-math"
PARAMETERS = "parameters"
"""The id of a point of the user's space."""
AXES = "axes"
"""The slot of a swap of the range's axes."""


@dataclass(frozen=True)
class Recorded:
    """What the trace knows of a kernel."""

    geometry: Geometry
    """The sizes of the launch that is tuned."""
    geometries: tuple[Geometry, ...]
    """The sizes of all launches of a kernel of this name."""
    arguments: ArgumentHistory
    hot_lines: tuple[tuple[str, float], ...] = ()
    """The text of each line that its profile saw time in, with its share."""
    has_bank_conflicts: bool | None = None
    """None unless its profile models this device."""
    has_unchecked_shapes: bool = False
    """Whether a launch had sizes that no checkpoint has."""
    unchecked_arguments: frozenset[int] = frozenset()
    """The arguments that had a plain value that no checkpoint has."""
    foreign_definitions: frozenset[bytes] = frozenset()
    """The `#define` lines, stripped, of other builds that gave the application other kernels."""

    @property
    def as_recorded(self) -> str:
        """How an assumption ends."""
        launches = self.arguments.launches
        return (
            "as in its one recorded launch" if launches == 1 else f"as in all {launches:,} recorded launches"
        )


@dataclass(frozen=True)
class Target:
    """What the driver says of the device, and of the kernel on it."""

    is_cpu: bool
    is_nvidia: bool
    compute_units: int
    max_group_items: int
    max_local_size: Size
    wave_items: int
    local_size: Size
    """The size of the launch, even where the driver chose it."""
    required_size: Size | None
    registers: int | None


class Stage(IntEnum):
    """The order in which changes are tried, the most promising first."""

    URGENT = 0
    SOURCE = 1
    QUICK_LAUNCH = 2
    """A few local sizes that need no build."""
    LOOPS = 3
    LAUNCH = 4
    CONSTANTS = 5
    OPTIONS = 6


@dataclass(frozen=True)
class Change:
    id: str
    """The finding that it cures, where there is one."""
    description: str
    """An order to the user, without a full stop."""
    cause: str
    """Why the kernel is slow if this gains, as a sentence."""
    slot: str
    """Changes of one slot are alternatives."""
    stage: Stage = Stage.SOURCE
    splices: tuple[Splice, ...] = ()
    options: str = ""
    resizing: Resizing | None = None
    assumption: str | None = None
    """What must stay true in the application, as a sentence."""
    constant: tuple[int, bytes] | None = None
    """The index and the value of an argument that it takes never to change."""
    is_exact: bool = True
    """If not, it may round differently on other data, even where a checkpoint shows no difference."""
    needs_no_check: bool = False
    """OpenCL's execution model makes it right, so it may be tried on a launch whose output proves nothing."""
    rests_on_checkpoints: bool = False
    """Only the output shows that it is right, so it is not tried if the checkpoints could hide a fault."""
    position: tuple[float, ...] = ()
    """Its place among its slot's values. The neighbours of a winner, at most 1 away, are tried next."""
    is_probe: bool = True
    """Whether it is tried before any of its slot has won. Others without a position are tried all at once."""
    helped_by: tuple[str, ...] = ()
    """The ids of changes without which it may gain nothing. It is tried with each id, and with all."""
    min_gain: float = MIN_GAIN
    replaces_advice: tuple[str, ...] = ()
    """The findings that advise this. They are dropped once it has been tried."""

    @property
    def is_on_host(self) -> bool:
        return bool(self.options or self.resizing)
