"""A space as the user gave it, and what each of its points means for a launch."""

import itertools
import math
import random
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import ClassVar

from pyanalysis.errors import UsageError
from pyanalysis.text import sizes
from pyanalysis.trace.launches import Size
from pyanalysis.transform.geometry import Geometry
from pyanalysis.tuning.space.expressions import Expression, Value

Point = tuple[int, ...]
"""For each parameter, the index of its value."""

_MAX_LISTED = 50_000
_MAX_SIZE = 1 << 40


@dataclass(frozen=True)
class Space:
    parameters: tuple[tuple[str, tuple[str, ...]], ...]
    """Each name with its values, as they were typed."""
    constraints: tuple[Expression, ...] = ()
    local_size: Expression | None = None
    global_size: Expression | None = None
    local_bytes: tuple[tuple[int, Expression], ...] = ()
    """By the index of a `__local` argument."""

    @property
    def expressions(self) -> list[Expression]:
        sized = (self.local_size, self.global_size, *(one for _, one in self.local_bytes))
        return [*self.constraints, *filter(None, sized)]

    def settings(self, point: Point) -> dict[str, str]:
        return {name: values[index] for (name, values), index in zip(self.parameters, point, strict=True)}

    def point_of(self, settings: Mapping[str, str]) -> Point | None:
        if all(settings.get(name) in values for name, values in self.parameters):
            return tuple(values.index(settings[name]) for name, values in self.parameters)
        return None

    def _known(self, point: Point, old: Geometry) -> dict[str, Value]:
        known = {name: _as_value(text) for name, text in self.settings(point).items()}
        known |= {f"global{axis}": items for axis, items in enumerate(old.global_size)}
        return known | {f"local{axis}": items for axis, items in enumerate(old.local_size or ())}

    def resized(self, point: Point, old: Geometry) -> Geometry:
        """Raises `ZeroDivisionError`."""
        known = self._known(point, old)
        return Geometry(
            _size(self.global_size, known, old) if self.global_size else old.global_size,
            _size(self.local_size, known, old) if self.local_size else old.local_size,
            tuple((index, _whole(one, one.values(known)[0])) for index, one in self.local_bytes),
        )

    def allows(self, point: Point, old: Geometry) -> bool:
        """Whether it meets the constraints, and gives a launch that a driver could take."""
        with suppress(ZeroDivisionError):
            if all(all(one.values(self._known(point, old))) for one in self.constraints):
                new = self.resized(point, old)
                numbers = (*new.global_size, *(size for _, size in new.local_bytes))
                return new.is_even and all(0 < one < _MAX_SIZE for one in numbers)
        return False

    @property
    def is_listable(self) -> bool:
        return math.prod(len(values) for _, values in self.parameters) <= _MAX_LISTED

    def points(self) -> Iterator[Point]:
        """All of them, or a seeded sample of a space that is too large to list."""
        if self.is_listable:
            return itertools.product(*(range(len(values)) for _, values in self.parameters))
        draw = random.Random(0).randrange
        return iter({tuple(draw(len(values)) for _, values in self.parameters) for _ in range(_MAX_LISTED)})


@dataclass(frozen=True)
class AtPoint:
    """The sizes of a point. A launch for which they cannot be worked out keeps its own."""

    order: ClassVar[int] = 0
    space: Space
    point: Point

    def applied(self, old: Geometry) -> Geometry:
        with suppress(ZeroDivisionError, UsageError):
            return self.space.resized(self.point, old)
        return old


def _as_value(text: str) -> Value:
    with suppress(ValueError):
        return int(text.rstrip("uUlL"), 0)
    with suppress(ValueError):
        return float(text.rstrip("fF"))
    return text


def _size(expression: Expression, known: Mapping[str, Value], old: Geometry) -> Size:
    size = tuple(_whole(expression, one) for one in expression.values(known))
    if len(size) != len(old.global_size):
        raise UsageError(
            f"the launch's range is {sizes(old.global_size)}, so '{expression.text}' needs as many values."
        )
    return size


def _whole(expression: Expression, value: Value) -> int:
    if isinstance(value, str) or not math.isfinite(value) or value != int(value):
        raise UsageError(f"'{expression.text}' gives {value}, which is not a whole number.")
    return int(value)
