"""What `clprof occupancy` prints."""

import textwrap

from pyanalysis.architectures import ALL, Architecture
from pyanalysis.grouping import grouped
from pyanalysis.profile.occupancy import Advice, Curve, Occupancy
from pyanalysis.text import count, percent

_WIDTH = 100
_BAR = 20
_ROWS = 8
_TITLES = {"registers": "Registers", "local_bytes": "Local bytes", "work_group_size": "Work-group size"}


def _paragraph(text: str, first: str = "  ", rest: str = "  ") -> str:
    return textwrap.fill(text, _WIDTH, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False)


def occupancy_text(arch: Architecture, result: Occupancy, advice: Advice) -> str:
    bound = "at most " if result.is_upper_bound and result.waves else ""
    limited = f", limited by {' and '.join(result.limiters)}" if result.limiters else ""
    lines = [
        f"Occupancy on {arch.name} ({arch.vendor} {arch.family}): "
        f"{bound}{percent(result.theoretical)}{limited}",
        f"  {result.waves} of {result.max_waves} waves of {result.wave_size} work-items, "
        f"in {count(result.work_groups, 'work-group')} of {result.work_group_size:,}.",
        _paragraph(advice.explanation),
        *(_paragraph(f"{step.message}. {step.remedy}", "  > ", "    ") for step in advice.steps),
    ]
    if bound:
        flag = "--registers" if result.registers is None else "--scalar-registers"
        lines.append(f"  This is an upper bound until {flag} is given.")
    if arch.caveat:
        lines.append(_paragraph(arch.caveat))
    for curve in advice.curves:
        if any(level for _, level in curve.points):
            lines += ["", *_curve(curve)]
    return "\n".join([*lines, "", "Next: `clprof run -- APP` finds these figures for a program's kernels."])


def _curve(curve: Curve) -> list[str]:
    """The points nearest the kernel's own."""
    points = list(curve.points)
    is_size = curve.varies == "work_group_size"
    own = next((value for value, _ in points if curve.current is not None and curve.current <= value), None)
    if is_size:
        points = [(size, level) for size, level in points if size.bit_count() == 1 or size == own]
    here = next((index for index, (value, _) in enumerate(points) if value == own), 0)
    start = max(0, min(here - _ROWS // 2, len(points) - _ROWS))
    lines = [_TITLES[curve.varies]]
    for value, level in points[start : start + _ROWS]:
        label = f"{value:,}" if is_size else f"up to {value:,}"
        bar = "#" * round(level * _BAR)
        mark = f"  < {curve.current:,}" if value == own else ""
        lines.append(f"  {label:>13}  {bar:.<{_BAR}} {percent(level):>6}{mark}")
    return lines


def architectures_text() -> str:
    families = grouped((f"{arch.vendor} {arch.family}", arch.name) for arch in ALL.values())
    lines = [_paragraph(" ".join(names), f"{family:<18}", " " * 18) for family, names in families.items()]
    return "\n".join([*lines, "", "Next: `clprof occupancy --arch A --work-group-size N --registers N`."])


def architectures_json() -> list[dict[str, object]]:
    return [
        {
            "name": arch.name,
            "vendor": arch.vendor,
            "family": arch.family,
            "wave_sizes": arch.wave_sizes or (arch.wave_size,),
            "max_waves": arch.unit.wave_slots if arch.unit else None,
        }
        for arch in ALL.values()
    ]
