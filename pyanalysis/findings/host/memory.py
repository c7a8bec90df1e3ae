"""Findings about the memory that the application makes."""

from collections.abc import Iterator

from pyanalysis.analysis.trace import Analysis
from pyanalysis.findings.host.sites import at_stack, host_finding
from pyanalysis.profile.finding import Finding
from pyanalysis.text import count, duration, size

_MIN_SAVING_NS = 1_000_000


def allocation_in_loop(analysis: Analysis) -> Iterator[Finding]:
    found = [one for usage in analysis.api_usage for one in usage.reallocations]
    if (saving_ns := sum(one.total_ns for one in found)) < _MIN_SAVING_NS:
        return
    worst = max(found, key=lambda one: one.total_ns)
    least, most = size(min(one.min_bytes for one in found)), size(max(one.max_bytes for one in found))
    first_use_ns = sum(one.first_use_ns for one in found)
    finding = host_finding(
        id="allocation-in-loop",
        function=worst.function,
        evidence=(
            f"{worst.function} makes memory of {least if least == most else f'{least} to {most}'} "
            f"{count(sum(one.count for one in found), 'time')} when some of about that size had been "
            f"released. Making and releasing it takes {duration(saving_ns - first_use_ns)}"
            + (
                f", and the launches that follow take {duration(first_use_ns)} longer."
                if first_use_ns
                else ", besides any cost of its first use."
            )
        ),
        change="Make it once, before the loop, or keep released memory in a pool.",
        estimated_saving_ns=saving_ns,
    )
    yield at_stack(finding, worst.stack, analysis)
