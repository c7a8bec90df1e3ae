"""Whether a variant's output counts as the application's."""

from dataclasses import dataclass

RIGHT_OUTPUTS = ("identical", "within-tolerance")


@dataclass(frozen=True)
class Tolerance:
    """A floating-point value passes if it is within `absolute + relative * |expected|`."""

    relative: float = 0.0
    absolute: float = 0.0


@dataclass(frozen=True)
class Check:
    output: str
    """`identical`, `within-tolerance`, `wrong`, `failed`, or `rejected` by the driver."""
    reason: str | None = None

    @property
    def is_right(self) -> bool:
        return self.output in RIGHT_OUTPUTS
