"""Whether a variant's output counts as the application's."""

import math
from dataclasses import astuple, dataclass

RIGHT_OUTPUTS = ("identical", "within-tolerance")
_MAX_ROUNDING = 0.01


@dataclass(frozen=True)
class Tolerance:
    """A floating-point value passes if it is within `absolute + relative * |expected|`."""

    relative: float = 0.0
    absolute: float = 0.0
    unchecked: frozenset[int] = frozenset()
    """The memories that may hold anything, because the original leaves something else in them each time."""


@dataclass(frozen=True)
class Error:
    """The largest differences among an output's floating-point values. Field names are keys of JSON."""

    relative: float = 0.0
    absolute: float = 0.0
    magnitude: float = 0.0
    """The largest expected value among those that differ."""

    @property
    def is_rounding(self) -> bool:
        return math.isfinite(self.absolute) and self.absolute <= self.magnitude * _MAX_ROUNDING

    def joined(self, other: "Error") -> "Error":
        return Error(*map(max, astuple(self), astuple(other)))


@dataclass(frozen=True)
class Check:
    output: str
    """`identical`, `within-tolerance`, `wrong`, `failed`, or `rejected` by the driver."""
    reason: str | None = None
    error: Error = Error()
    device_ns: int | None = None
    """The time of the pass that was checked, which may have been a cold one."""

    @property
    def is_right(self) -> bool:
        return self.output in RIGHT_OUTPUTS
