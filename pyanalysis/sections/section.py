"""What a section consists of."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import pyarrow as pa

from pyanalysis.profile.figure import Reading, Remark, Term
from pyanalysis.profile.finding import KernelRule
from pyanalysis.profile.profile import Profile
from pyanalysis.trace.checkpoints import Checkpoint
from pyanalysis.trace.results import KernelRun
from pyanalysis.trace.schema.table import Table

if TYPE_CHECKING:
    from pyanalysis.device.batch import LaunchBatch
    from pyanalysis.device.launch import Launch


@dataclass(frozen=True)
class Collected:
    """What a pass gives. It may instead raise `ReplayFailed` or `ReplaySkipped`."""

    tables: Mapping[Table, pa.Table] = field(default_factory=dict)
    status: str = "measured"
    """One of the choices of `sections.status`. A `partial` result never replaces a whole one."""
    reason: str | None = None
    runs: Sequence[KernelRun] = ()
    """Replay adds those that went through OpenCL."""
    elapsed_s: float = 0
    """Replay sets it to the time that the pass took."""


@dataclass(frozen=True)
class Modelling:
    """What to model. The defaults are the device's own architecture and the registers that were read."""

    arch: str | None = None
    registers: int | None = None


@dataclass(frozen=True)
class Figure(Term):
    """A term with the function that computes it from a profile. That gives None if it is unknown."""

    compute: Callable[[Profile], Reading | float | str | None]
    row: str = ""
    """The text report shows figures of one row together. Without one, it has a row under its own label."""
    is_detail: bool = False
    """The text report shows it only on request."""
    is_noisy: bool = False
    """It differs between equal runs, so `diff` mentions it only for a kernel whose time changed."""

    def read(self, profile: Profile) -> Reading:
        found = self.compute(profile)
        reading = found if isinstance(found, Reading) else Reading(found)
        return replace(reading, origin=reading.origin or self.origin)


@dataclass(frozen=True)
class Section:
    name: str
    collect: Callable[[Launch], Collected]
    """Its pass, which runs in the worker. It imports what needs pyopencl itself, so reports need none."""
    tables: Sequence[Table] = ()
    analyse: Callable[[Profile, Checkpoint, Modelling], Profile] = lambda profile, *_: profile
    """Fills in the profile's fields from its tables. Those of the sections before it are filled already."""
    figures: Mapping[str, Figure] = field(default_factory=dict)
    """By their keys in JSON and CSV."""
    remarks: Callable[[Profile], Iterable[Remark]] = lambda _: ()
    rules: Sequence[KernelRule] = ()
    builds_own_program: bool = False
    """Its pass is mostly compiling and times nothing, so it may run beside other work."""
    precompile: Callable[[Launch], None] = lambda _: None
    """For a pass that must run alone: leaves what it will build in the driver's cache."""
    collect_together: Callable[[LaunchBatch], Iterable[tuple[Launch, Collected]]] = lambda _: ()
    """For a pass that is mostly setting up: does it for those of several launches that can share that."""
    start_early: Callable[[Launch], None] = lambda _: None
    """Starts, in the background, work off the device that its pass would wait for."""
