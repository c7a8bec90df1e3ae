"""Where the marks of the chart of device memory over time go."""

import math

from pyanalysis.report.html.charts import Chart, Frame, Mark, Point
from pyanalysis.summary.host.device_memory import MemoryCurve
from pyanalysis.text import duration, size

_FRAMES = {"wide": Frame(900, 220, 76, 870, 14, 176), "narrow": Frame(330, 200, 66, 304, 14, 156)}
_TICKS = 4


def layouts(curve: MemoryCurve, wall_ns: int) -> dict[str, Chart]:
    return {width: _chart(frame, curve, wall_ns) for width, frame in _FRAMES.items()}


def _chart(frame: Frame, curve: MemoryCurve, wall_ns: int) -> Chart:
    step_bytes = 1 << max(math.ceil(math.log2(curve.peak_bytes / _TICKS)), 0)
    top_bytes, parts = math.ceil(curve.peak_bytes / step_bytes) * step_bytes, len(curve.most_bytes)
    line: list[Point] = []
    for part, held in enumerate(curve.most_bytes):
        if part and held == curve.most_bytes[part - 1]:
            line.pop()
        else:
            line.append(frame.at(part / parts, held / top_bytes))
        line.append(frame.at((part + 1) / parts, held / top_bytes))
    peak = frame.at(min(curve.peak_ns / (wall_ns or 1), 1), curve.peak_bytes / top_bytes)
    fractions = (tick / _TICKS for tick in range(_TICKS + 1))
    return Chart(
        title="Device memory over time",
        x_title="Time since the first OpenCL call",
        frame=frame,
        x_ticks=[(frame.at(one, 0)[0], duration(one * wall_ns) if one else "0") for one in fractions],
        y_ticks=[(frame.at(0, one / top_bytes)[1], size(one)) for one in range(0, top_bytes + 1, step_bytes)],
        lines=[line],
        captions=[],
        marks=[Mark(peak, f"Peak: {size(curve.peak_bytes)} at {duration(curve.peak_ns)}")],
    )
