"""What every rule gives."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from pyanalysis.profile.accesses import Place
from pyanalysis.profile.profile import Profile

DEVICE = "device"


@dataclass(frozen=True, kw_only=True)
class Finding:
    """The place, the measurement and the change. Field names are keys of the JSON report."""

    id: str
    """The rule's name, which is also its section in docs/findings.md."""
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
    """A rough estimate of the time that the change could save over the whole run."""
    measured_saving_ns: int | None = None
    """What the change saved in replay, over the whole run. The estimate is then the same."""
    speed_up: float | None = None
    """Of the kernel, measured in replay."""
    patch: str | None = None
    """The path of the kernel's patch, which makes the change or is what it was measured on top of."""
    is_error: bool = False
    """Whether the program may be wrong, not just slow."""
    origin: str
    applies_to: str = DEVICE
    """The device that ran it, or else the name of the architecture that was modelled."""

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
    origin: str = "model",
    is_error: bool = False,
    is_of_device: bool = False,
) -> Finding:
    """A finding about a kernel. `gain` is the share that it could save of all the launches of that shape.

    `is_of_device` says that its model is of the device itself, whichever architecture the report models.
    """
    weight_ns = profile.weight_ns
    is_foreign = origin == "model" and not (is_of_device or profile.models_own_device)
    return Finding(
        id=rule,
        kernel=profile.kernel,
        kernel_id=profile.kernel_id,
        file=place.file if place else None,
        line=place.line if place else None,
        source=place.text if place else None,
        evidence=evidence,
        change=change,
        estimated_saving_ns=round(gain * weight_ns) if gain is not None and weight_ns else None,
        is_error=is_error,
        origin=origin,
        applies_to=profile.architecture.name if is_foreign and profile.architecture else DEVICE,
    )
