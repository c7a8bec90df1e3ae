"""Where the roofline's roofs and dots go. Each dot has a number in a key, and none covers another."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pyanalysis.grouping import grouped
from pyanalysis.profile.profile import Profile
from pyanalysis.profile.roofline import Roofline
from pyanalysis.report.html.charts import Chart, Frame, Point
from pyanalysis.report.html.glossary import UNITS
from pyanalysis.text import rate

RADIUS = 10
_FRAMES = {"wide": Frame(760, 380, 88, 736, 16, 336), "narrow": Frame(330, 340, 78, 306, 16, 296)}
_APART = 2 * RADIUS + 1
_LETTER_WIDTH, _LINE_HEIGHT = 6.5, 13
_TICK_WIDTH, _TICK_HEIGHT = 44, 20
_CLEAR_OF_TICKS = RADIUS // 2
_BELOW = 24
"""Moves a caption from above its line to below it."""

_Placed = Sequence[tuple[Profile, Roofline]]


@dataclass(frozen=True)
class Dot:
    profile: Profile
    at: Point
    true_at: Point
    """Where its figures put it. It stands elsewhere only if another dot or the axis is in the way."""


@dataclass(frozen=True)
class Plot:
    device: str
    profiles: list[Profile]
    """In the order of their numbers."""
    layouts: dict[str, tuple[Chart, list[Dot]]]
    """For a wide window and for a narrow one, so that text keeps its size."""

    @property
    def on_edge(self) -> list[str]:
        """The numbers of those that have no place of their own along the axis."""
        rooflines = (one.roofline for one in self.profiles)
        return [str(number) for number, one in enumerate(rooflines, 1) if one and not one.flops_per_byte]


def has_dot(profile: Profile) -> bool:
    one = profile.roofline
    return bool(one and one.peak_flops_per_second and one.flops_per_byte is not None)


def plots(profiles: Sequence[Profile]) -> Iterator[Plot]:
    """One for each device."""
    pairs = ((one, one.roofline) for one in profiles if one.roofline and has_dot(one))
    for device, placed in grouped((pair[0].replay.device or "the device", pair) for pair in pairs).items():
        layouts = {name: _layout(frame, device, placed) for name, frame in _FRAMES.items()}
        yield Plot(device, [profile for profile, _ in placed], layouts)


def _decades(values: Sequence[float]) -> range:
    return range(math.floor(math.log10(min(values)) - 0.1), math.ceil(math.log10(max(values)) + 0.1) + 1)


def _thinned(decades: range, fitting: float) -> range:
    return decades[:: math.ceil((len(decades) - 1) / fitting)]


def _layout(frame: Frame, device: str, placed: _Placed) -> tuple[Chart, list[Dot]]:
    """A kernel with no floating-point work stands on the left edge, as far below the roof as it runs."""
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
    ys = _decades([*(y for _, y in points), *roofs, 2 * max(roofs), bandwidth * least])

    def at(x: float, y: float) -> Point:
        return frame.at((math.log10(x) - xs[0]) / (len(xs) - 1), (math.log10(y) - ys[0]) / (len(ys) - 1))

    top, *lower = (at(most, roof) for roof in roofs)
    # The slope's caption may take two lines, and must stay below the roof's.
    decades_below = 2 * _LINE_HEIGHT * (len(ys) - 1) / (frame.bottom - frame.top)
    slope = max(roofs) / bandwidth / max(2.5, 10**decades_below)
    chart = Chart(
        title=f"Roofline of {device}",
        x_title="Floating-point operations a byte",
        frame=frame,
        x_ticks=[
            (at(10.0**power, 1)[0], f"{10.0**power:g}")
            for power in _thinned(xs, (frame.right - frame.left) / _TICK_WIDTH)
        ],
        y_ticks=[
            (at(1, 10.0**power)[1], _round_flops(power))
            for power in _thinned(ys, (frame.bottom - frame.top) / _TICK_HEIGHT)
        ],
        lines=[[at(least, least * bandwidth), at(roof / bandwidth, roof), at(most, roof)] for roof in roofs],
        captions=[
            *_beside_slope(frame, at(slope, slope * bandwidth), ("memory,", rate(bandwidth))),
            (top, f"arithmetic, {UNITS['flops'](roofs[0])}"),
            *(((x, y + _BELOW), f"slowest precision, {UNITS['flops'](roofs[1])}") for x, y in lower),
        ],
        marks=[],
    )
    dots: list[Dot] = []
    for (profile, _), point in zip(placed, points, strict=True):
        dots.append(Dot(profile, _nearest_free(frame, at(*point), dots), at(*point)))
    return chart, dots


def _beside_slope(frame: Frame, place: Point, words: Sequence[str]) -> list[tuple[Point, str]]:
    """On one line where the axis leaves room for that."""
    (x, y), together = place, " ".join(words)
    lines = [together] if x - frame.left > _LETTER_WIDTH * (len(together) + 2) else words
    x = max(x, frame.left + _LETTER_WIDTH * (max(map(len, lines)) + 2))
    return [((x, y - _LINE_HEIGHT * above), line) for above, line in enumerate(reversed(lines))]


def _nearest_free(frame: Frame, wanted: Point, dots: Sequence[Dot]) -> Point:
    """The place itself, or else the first with room on ever wider rings around it."""
    for radius in range(0, frame.width, RADIUS // 2):
        steps = max(radius, 1)
        for angle in (math.tau * step / steps for step in range(steps)):
            x, y = (
                round(wanted[0] + radius * math.cos(angle), 1),
                round(wanted[1] + radius * math.sin(angle), 1),
            )
            is_inside = frame.left + _CLEAR_OF_TICKS <= x <= frame.right and frame.top <= y <= frame.bottom
            if is_inside and all(math.dist((x, y), dot.at) >= _APART for dot in dots):
                return x, y
    return wanted


def _round_flops(power: int) -> str:
    thousands = min(max(power // 3, 0), 5)
    return f"{10.0 ** (power - 3 * thousands):g} {' kMGTP'[thousands].strip()}flop/s"
