"""Findings about objects that were never released."""

from collections.abc import Iterator, Sequence

from pyanalysis.analysis.trace import Analysis
from pyanalysis.findings.host.sites import at_stack, host_finding
from pyanalysis.grouping import grouped
from pyanalysis.profile.finding import Finding
from pyanalysis.summary.host.api_misuse import Unreleased
from pyanalysis.text import count, listed, size

_MANY_OBJECTS = 8


def leak(analysis: Analysis) -> Iterator[Finding]:
    """A few objects left to the exit, by a program that releases nothing, are no leak. None is an error."""
    held = ((one, process.releases_contexts) for process in analysis.api_usage for one in process.unreleased)
    leaked = (one for one, is_tidy in held if is_tidy or one.count >= _MANY_OBJECTS)
    by_maker = sorted(
        grouped(((one.kind, one.function), one) for one in leaked).values(),
        key=lambda same: (-sum(one.bytes or 0 for one in same), -sum(one.count for one in same)),
    )
    if not by_maker:
        return
    most, *others = by_maker
    rest = listed([f"{_counted(same)} of {same[0].function}" for same in others]) if others else None
    change = "Release each when it is no longer needed."
    if most[0].kind == "event":
        change = "Call clReleaseEvent on each, or pass NULL where the event is not needed."
    finding = host_finding(
        id="leak",
        function=most[0].function,
        evidence=_never_released(most) + (f" Also held at the exit: {rest}." if rest else ""),
        change=change,
    )
    yield at_stack(finding, most[0].stack, analysis)


def _counted(same: Sequence[Unreleased]) -> str:
    kind = same[0].kind
    return count(sum(one.count for one in same), f"{kind.upper()} block" if kind in ("svm", "usm") else kind)


def _never_released(same: Sequence[Unreleased]) -> str:
    first, number = same[0], sum(one.count for one in same)
    held = f" ({size(total)})" if (total := sum(one.bytes or 0 for one in same)) else ""
    name = f"{first.kind}#{first.first}" if first.first else None
    if number == 1 and name:
        return f"{name}{held}, made by {first.function}, was never released."
    verb, ending = "were" if number > 1 else "was", f", the first being {name}." if name else "."
    return f"{_counted(same)}{held} made by {first.function} {verb} never released{ending}"
