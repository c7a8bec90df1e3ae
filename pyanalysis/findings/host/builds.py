"""Findings about the time that building programs takes."""

from collections.abc import Iterator

from pyanalysis.analysis.trace import Analysis
from pyanalysis.fastpath.call_batches import BUILDING
from pyanalysis.findings.host.sites import at_stack, host_finding
from pyanalysis.profile.finding import Finding
from pyanalysis.summary.host.programs import BuiltProgram
from pyanalysis.text import count, duration

_MIN_UNUSED_NS = 10_000_000
_MANY_PROGRAMS = 4
_MIN_UNCACHED_NS, _LONG_BUILD_NS = 1_000_000_000, 10_000_000_000
_MIN_UNCACHED_SHARE = 0.25


def _of_wall_ns(builds_ns: int, analysis: Analysis) -> int:
    """Builds on several threads overlap, so each holds the application up for only part of its time."""
    summed_ns = sum(one.total_ns for one in analysis.calls if one.function in BUILDING)
    building_ns = sum(one.host_time.building_ns for one in analysis.processes)
    return builds_ns * building_ns // summed_ns if building_ns < summed_ns else builds_ns


def _took(builds_ns: int, analysis: Analysis) -> str:
    return duration(_of_wall_ns(builds_ns, analysis))


def repeated_build(analysis: Analysis) -> Iterator[Finding]:
    repeats = [build for one in analysis.api_usage for build in one.repeated_builds]
    if not repeats:
        return
    worst, total_ns = max(repeats, key=lambda one: one.repeated_ns), sum(one.repeated_ns for one in repeats)
    others = f", as is that of {count(len(repeats) - 1, 'other program')}" if len(repeats) > 1 else ""
    finding = host_finding(
        id="repeated-build",
        function=worst.function,
        evidence=(
            f"The code of program#{worst.program} is built {worst.builds:,} times with the same options "
            f"for the same device{others}. The repeats take {_took(total_ns, analysis)}."
        ),
        change="Build it once, and keep the program and its context.",
        estimated_saving_ns=_of_wall_ns(total_ns, analysis),
    )
    yield at_stack(finding, worst.stack, analysis)


def _uncached(analysis: Analysis) -> list[BuiltProgram]:
    """The launched programs of processes that fetch no binary, if they are worth a cache.

    Every application builds a program or two, and most drivers make that quick from the second run on.
    """
    uncached: list[BuiltProgram] = []
    for usage in analysis.api_usage:
        used = [one for one in usage.programs if one.is_from_source and not one.is_unused]
        needed_ns = _MIN_UNCACHED_NS if len(used) >= _MANY_PROGRAMS else _LONG_BUILD_NS
        if sum(one.total_ns for one in used) >= needed_ns and not any(one.is_fetched for one in used):
            uncached += used
    is_large = sum(one.total_ns for one in uncached) >= _MIN_UNCACHED_SHARE * analysis.wall_ns
    return uncached if is_large else []


def build_time(analysis: Analysis) -> Iterator[Finding]:
    # A process that launches nothing is there to build, or failed before it got further.
    programs = [
        one
        for usage in analysis.api_usage
        if not all(one.is_unused for one in usage.programs)
        for one in usage.programs
    ]
    unused, uncached = [one for one in programs if one.is_unused], _uncached(analysis)
    evidence, change = [], []
    if (unused_ns := sum(one.total_ns for one in unused)) >= _MIN_UNUSED_NS:
        evidence.append(
            f"No kernel is launched from {len(unused):,} of the {len(programs):,} programs, "
            f"which take{'s' * (len(unused) == 1)} {_took(unused_ns, analysis)} to build."
        )
        change.append("Build each program when it is first needed.")
    else:
        unused = []
    if uncached:
        evidence.append(
            f"Building the {count(len(uncached), 'launched program')} from source takes "
            f"{_took(sum(one.total_ns for one in uncached), analysis)}, and no binary is kept."
        )
        change.append(
            "Unless the driver's own cache makes a second run quick, store `CL_PROGRAM_BINARIES` and load "
            "them with clCreateProgramWithBinary."
        )
    if at_fault := [*unused, *uncached]:
        worst = max(at_fault, key=lambda one: one.total_ns)
        finding = host_finding(
            id="build-time",
            function=worst.function,
            evidence=" ".join(evidence),
            change=" ".join(change),
            estimated_saving_ns=_of_wall_ns(sum(one.total_ns for one in at_fault), analysis),
        )
        yield at_stack(finding, worst.stack, analysis)
