"""What every rule gives."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from pyanalysis.json_fields import NOT_IN_JSON
from pyanalysis.profile.accesses import Place
from pyanalysis.profile.profile import Profile
from pyanalysis.profile.time_spent import sampled_share

DEVICE = "device"
POW, DIVISION = "pow", "division"
"""The kinds of `costly-operation` that an experiment can try."""


@dataclass(frozen=True, order=True)
class Line:
    file: str
    line: int


@dataclass(frozen=True, kw_only=True)
class Finding:
    """The place, the measurement and the change. Field names are keys of the JSON report."""

    id: str
    """The rule's name, as in docs/findings.md, or a tuned change's id, as in docs/tune.md."""
    kernel: str | None = None
    kernel_id: str | None = None
    file: str | None = None
    line: int | None = None
    source: str | None = None
    """The expression at that place."""
    function: str | None = None
    """The OpenCL function concerned, or how the names of those concerned begin."""
    site: str | None = None
    """Where the application calls it, if the trace has stacks."""
    message: str = field(init=False)
    """The evidence and then the change."""
    evidence: str
    change: str
    estimated_saving_ns: int | None = None
    """What the change could save over the whole run, from the measured time of its cause."""
    measured_saving_ns: int | None = None
    """What the change saved in replay, over the whole run. The estimate is then the same."""
    speed_up: float | None = None
    """The gain of the kernel, measured in replay."""
    patch: str | None = None
    """The path of the kernel's patch, which makes the change or is what it was measured on top of."""
    is_error: bool = False
    """Whether the program may be wrong, not just slow."""
    origin: str
    applies_to: str = DEVICE
    """The device that ran it, or else the name of the architecture that was modelled."""
    lines: tuple[Line, ...] = ()
    """All the kernel's lines that have this cause."""
    weight_ns: int = field(default=0, metadata=NOT_IN_JSON)
    """The time that a model says it could save. It ranks a finding that has no saving, and is never shown."""
    advice: str | None = field(default=None, metadata=NOT_IN_JSON)
    """Its name in an experiment's `replaces_advice`, if that is not its id."""
    is_symptom: bool = field(default=False, metadata=NOT_IN_JSON)
    """Whether another fault of the kernel may be what brings it about, or what makes it cost so much."""

    @property
    def worth_ns(self) -> int:
        """What it ranks by."""
        return self.estimated_saving_ns or self.weight_ns

    @property
    def is_modelled(self) -> bool:
        return self.applies_to != DEVICE

    def __post_init__(self) -> None:
        object.__setattr__(self, "message", f"{self.evidence} {self.change}")


KernelRule = Callable[[Profile], Iterable[Finding]]
"""Its name, with hyphens, is the id of its findings."""


def about(
    profile: Profile,
    rule: str,
    evidence: str,
    change: str,
    gain: float | None,
    place: Place | None = None,
    *,
    other_lines: Iterable[tuple[str, int]] = (),
    weight: float = 0,
    origin: str = "model",
    is_error: bool = False,
    is_of_device: bool = False,
    advice: str | None = None,
    is_symptom: bool = False,
) -> Finding:
    """A finding about a kernel. `gain` is the measured share that it could save of that shape's launches.

    Without one, a modelled share ranks it: `weight`. `is_of_device` says that it is about the device itself,
    whichever architecture the report models. Any other advice saves time only if that is the device's own.
    """
    is_own = profile.models_own_device and profile.replay.same_device is not False
    arch = None if is_error or is_of_device or is_own else profile.architecture
    gain, shape_ns = None if arch else gain, (profile.weight_ns or 0) * sampled_share(profile)
    places = [(place.file, place.line), *other_lines] if place else []
    return Finding(
        id=rule,
        kernel=profile.kernel,
        kernel_id=profile.kernel_id,
        file=place.file if place else None,
        line=place.line if place else None,
        source=place.text if place else None,
        evidence=evidence,
        change=change,
        estimated_saving_ns=round(min(gain or 0, 1) * shape_ns) or None,
        is_error=is_error,
        origin=origin,
        applies_to=arch.name if arch else DEVICE,
        lines=tuple(Line(*one) for one in places),
        weight_ns=round(min(weight if gain is None else gain, 1) * shape_ns),
        advice=advice,
        is_symptom=is_symptom,
    )
