"""What every chart is made of, and where the marks of the occupancy curves go."""

import math
from dataclasses import dataclass

from pyanalysis.profile.occupancy import Curve
from pyanalysis.report.html.glossary import UNITS
from pyanalysis.text import percent, size

_CURVE_TITLES = {
    "registers": "Registers a work-item",
    "local_bytes": "Local memory a work-group",
    "work_group_size": "Work-items a work-group",
}

Point = tuple[float, float]


@dataclass(frozen=True)
class Frame:
    """The plot's edges within a picture of `width` by `height`."""

    width: int
    height: int
    left: int
    right: int
    top: int
    bottom: int

    def at(self, across: float, up: float) -> Point:
        """From fractions of the plot."""
        x, y = self.left + across * (self.right - self.left), self.bottom - up * (self.bottom - self.top)
        return round(x, 1), round(y, 1)


@dataclass(frozen=True)
class Mark:
    at: Point
    hint: str


@dataclass(frozen=True)
class Chart:
    title: str
    x_title: str
    frame: Frame
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    lines: list[list[Point]]
    captions: list[tuple[Point, str]]
    marks: list[Mark]


def occupancy(curve: Curve, now: float) -> Chart:
    frame = Frame(320, 190, 40, 292, 14, 146)
    most = max(curve.points[-1][0], curve.current or 0, 1)
    spell = size if curve.varies == "local_bytes" else UNITS["number"]
    line, before = [], 0
    for value, level in curve.points:
        line += [frame.at(before / most, level), frame.at(value / most, level)]
        before = value
    step = 1 << max(math.ceil(math.log2(most / 4)), 0)
    here = curve.current
    return Chart(
        title=f"Occupancy by {_CURVE_TITLES[curve.varies].lower()}",
        x_title=_CURVE_TITLES[curve.varies] + (": unknown" if here is None else f": {spell(here)}"),
        frame=frame,
        x_ticks=[(frame.at(value / most, 0)[0], spell(value)) for value in range(0, most + 1, step)],
        y_ticks=[(frame.at(0, quarter / 4)[1], percent(quarter / 4)) for quarter in range(5)],
        lines=[line],
        captions=[],
        marks=[] if here is None else [Mark(frame.at(here / most, now), f"{spell(here)}: {percent(now)}")],
    )
