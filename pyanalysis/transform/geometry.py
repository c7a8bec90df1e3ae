"""The sizes that a host gives a launch, and the ways in which a change asks it for others."""

from dataclasses import dataclass, replace
from typing import ClassVar, Protocol

from pyanalysis.rounding import round_up
from pyanalysis.trace.launches import Size


@dataclass(frozen=True)
class Geometry:
    global_size: Size
    local_size: Size | None
    local_bytes: tuple[tuple[int, int], ...] = ()
    """The index and the size of each `__local` argument that is changed."""

    @property
    def is_even(self) -> bool:
        """Whether the groups divide the range, as most drivers demand."""
        local = self.local_size or self.global_size
        return len(local) == len(self.global_size) and all(
            size > 0 and items > 0 and items % size == 0
            for items, size in zip(self.global_size, local, strict=True)
        )


class Resizing(Protocol):
    order: ClassVar[int]
    """Breaks a tie: of several, the lowest is applied first."""

    def applied(self, old: Geometry) -> Geometry: ...


@dataclass(frozen=True)
class Swapped:
    """Axis 0 and another change places in the range. The groups keep their shape if they can."""

    order: ClassVar[int] = 0
    axis: int

    def applied(self, old: Geometry) -> Geometry:
        new = replace(old, global_size=self._swapped(old.global_size))
        return (
            new if new.is_even else replace(new, local_size=old.local_size and self._swapped(old.local_size))
        )

    def _swapped(self, size: Size) -> Size:
        return tuple(size[{0: self.axis, self.axis: 0}.get(axis, axis)] for axis in range(len(size)))


@dataclass(frozen=True)
class InGroups:
    """Another local size, for each launch whose range it divides."""

    order: ClassVar[int] = 1
    size: Size

    def applied(self, old: Geometry) -> Geometry:
        new = replace(old, local_size=self.size)
        return new if new.is_even else old


@dataclass(frozen=True)
class RoundedUp:
    """Another local size, with the range grown to a multiple of it."""

    order: ClassVar[int] = 1
    size: Size

    def applied(self, old: Geometry) -> Geometry:
        grown = tuple(round_up(items, size) for items, size in zip(old.global_size, self.size, strict=True))
        return replace(old, global_size=grown, local_size=self.size)
