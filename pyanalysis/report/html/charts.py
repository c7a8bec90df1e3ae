"""Where the marks of the roofline and of the occupancy curves go."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pyanalysis.profile.occupancy import Curve
from pyanalysis.profile.profile import Profile
from pyanalysis.profile.roofline import Roofline
from pyanalysis.report.html.glossary import UNITS
from pyanalysis.report.model import Report
from pyanalysis.text import percent, rate, size

_CURVE_TITLES = {
    "registers": "Registers a work-item",
    "local_bytes": "Local memory a work-group",
    "work_group_size": "Work-items a work-group",
}
_LABEL_HEIGHT, _LETTER_WIDTH, _LONGEST_LABEL = 13, 7, 24
_BELOW = 22
"""Moves a caption from above its line to below it."""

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
    label: str = ""
    profile: Profile | None = None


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
    on_edge: Sequence[str] = ()
    """Kernels that have no place of their own along the axis."""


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


def rooflines(report: Report, profiles: Sequence[Profile]) -> Iterator[Chart]:
    """One for each device."""
    by_device: dict[str, list[tuple[Profile, Roofline]]] = {}
    for profile in profiles:
        if (one := profile.roofline) and one.peak_flops_per_second and one.flops_per_byte is not None:
            by_device.setdefault(profile.replay.device or "the device", []).append((profile, one))
    for device, placed in by_device.items():
        yield _roofline(report, device, placed)


def _decades(values: Sequence[float]) -> range:
    return range(math.floor(math.log10(min(values)) - 0.1), math.ceil(math.log10(max(values)) + 0.1) + 1)


def _roofline(report: Report, device: str, placed: Sequence[tuple[Profile, Roofline]]) -> Chart:
    """A kernel with no floating-point work stands on the left edge, as far below the roof as it runs."""
    frame = Frame(900, 320, 92, 880, 14, 276)
    bandwidth = placed[0][1].peak_bytes_per_second or 1
    peaks = [one.peak_flops_per_second or 1 for _, one in placed]
    roofs = [max(peaks)] if min(peaks) > 0.8 * max(peaks) else [max(peaks), min(peaks)]
    intensities = (one.flops_per_byte for _, one in placed if one.flops_per_byte)
    xs = _decades([*intensities, min(roofs) / bandwidth / 10, 3 * max(roofs) / bandwidth])
    least, most = 10.0 ** xs[0], 10.0 ** xs[-1]
    points = [
        (
            one.flops_per_byte or least,
            one.flops_per_second or least * bandwidth * (profile.throughput.fraction_of_peak or 1),
        )
        for profile, one in placed
    ]
    ys = _decades([*(y for _, y in points), *roofs, bandwidth * least])

    def at(x: float, y: float) -> Point:
        return frame.at((math.log10(x) - xs[0]) / (len(xs) - 1), (math.log10(y) - ys[0]) / (len(ys) - 1))

    places = [at(*point) for point in points]
    marks: list[Mark] = []
    for (profile, one), place in zip(placed, places, strict=True):
        label = profile.kernel[:_LONGEST_LABEL]
        label = label if _has_room(place, label, places, marks) else ""
        marks.append(Mark(place, _hint(report, profile, one), label, profile))
    top, *lower = (at(most, roof) for roof in roofs)
    slope = min(roofs) / bandwidth / 2.5
    return Chart(
        title=f"Roofline of {device}",
        x_title="Floating-point operations for each byte of memory traffic",
        frame=frame,
        x_ticks=[(at(10.0**power, 1)[0], f"{10.0**power:g}") for power in xs],
        y_ticks=[(at(1, 10.0**power)[1], _round_flops(power)) for power in ys],
        lines=[[at(least, least * bandwidth), at(roof / bandwidth, roof), at(most, roof)] for roof in roofs],
        captions=[
            (at(slope, slope * bandwidth), f"memory, {rate(bandwidth)}"),
            (top, f"arithmetic, {UNITS['flops'](roofs[0])}"),
            *(((x, y + _BELOW), f"slowest precision, {UNITS['flops'](roofs[1])}") for x, y in lower),
        ],
        marks=marks,
        on_edge=list(dict.fromkeys(profile.kernel for profile, one in placed if not one.flops_per_byte)),
    )


def _hint(report: Report, profile: Profile, roofline: Roofline) -> str:
    kernel = report.kernel(profile.kernel_id)
    figures = f"{roofline.flops_per_byte or 0:.3g} flop/B, {UNITS['flops'](roofline.flops_per_second)}"
    return f"{kernel.label if kernel else profile.kernel}: {figures}. {roofline.message}"


def _round_flops(power: int) -> str:
    thousands = min(max(power // 3, 0), 5)
    return f"{10.0 ** (power - 3 * thousands):g} {' kMGTP'[thousands].strip()}flop/s"


def _has_room(place: Point, label: str, places: Sequence[Point], marks: Sequence[Mark]) -> bool:
    """A label stands to the right of its dot, and may cover no other dot or label."""
    x, y = place
    taken = [(*other, 0) for other in places if other[0] > x]
    taken += [(*mark.at, len(mark.label)) for mark in marks if mark.label]
    return not any(
        abs(other_y - y) < _LABEL_HEIGHT
        and -_LETTER_WIDTH * (letters + 2) < other_x - x < _LETTER_WIDTH * (len(label) + 2)
        for other_x, other_y, letters in taken
    )
