"""Occupancy, its advice and the tail effect. Field names are keys of the JSON report."""

from dataclasses import dataclass, field

from pyanalysis.json_fields import NOT_IN_JSON
from pyanalysis.profile.samples import Instruction
from pyanalysis.trace.storage.streams import TableFolder


@dataclass(frozen=True)
class Resources:
    """A row of `resources`."""

    registers: int | None = None
    scalar_registers: int | None = None
    local_bytes: int | None = None
    private_bytes: int | None = None
    spill_bytes: int | None = None
    wave_size: int | None = None
    barriers: int | None = None
    half_unit: bool | None = None
    target: str | None = None
    source: str | None = None
    reason: str | None = None
    has_required_size: bool | None = None


@dataclass(frozen=True)
class ResourceFigures(Resources):
    origin: str = "replay"
    compiler: str | None = None
    """The one that `clprof compile` ran, if the counts are its own."""
    compile_error: str | None = None
    """Why it gave none for the modelled architecture."""
    max_work_group_size: int | None = None
    """The largest that it built the kernel for."""
    offline: TableFolder | None = field(default=None, metadata=NOT_IN_JSON, repr=False, compare=False)
    """All that it stored."""


@dataclass(frozen=True)
class Signature:
    """What a compiled kernel asks of its launches. None is not known, or not limited."""

    required_work_group_size: int | None = None
    max_work_group_size: int | None = None
    has_local_arguments: bool | None = None


@dataclass(frozen=True)
class ListedInstruction(Instruction):
    """One from a compiler's listing. It has no time, and its index takes the place of an address."""

    is_spill: bool


@dataclass(frozen=True)
class Occupancy:
    arch: str
    theoretical: float
    waves: int
    max_waves: int
    limiters: tuple[str, ...]
    is_upper_bound: bool
    work_groups: int
    """Resident in one compute unit; 0 if the kernel cannot launch."""
    work_group_size: int
    wave_size: int
    registers: int | None
    scalar_registers: int | None
    local_bytes: int | None
    origin: str = "model"


@dataclass(frozen=True)
class Step:
    """The smallest change that raises occupancy."""

    changes: dict[str, int]
    """New values, by the name of the field of `Occupancy`."""
    theoretical: float
    message: str
    """Such as `7 registers instead of 8 gives 100%`."""
    remedy: str


@dataclass(frozen=True)
class Curve:
    """Occupancy as one quantity varies and the others stay."""

    varies: str
    """`registers`, `local_bytes` or `work_group_size`."""
    current: int | None
    points: tuple[tuple[int, float], ...]
    """Each value with its occupancy, which also holds for the values between it and the one before."""


@dataclass(frozen=True)
class Advice:
    explanation: str
    steps: tuple[Step, ...]
    curves: tuple[Curve, ...]
    origin: str = "model"


@dataclass(frozen=True)
class TailEffect:
    """The device runs `capacity` work-groups at a time; if they take equally long, it runs them in rounds."""

    work_groups: int
    units: int
    capacity: int
    rounds: int
    last_round_groups: int
    efficiency: float
    """The share of all the rounds' places that hold a work-group."""
    loss: str | None
    """`too-few-work-groups`, `part-filled-last-round`, or None if under a tenth is lost."""
    message: str | None
    origin: str = "model"
