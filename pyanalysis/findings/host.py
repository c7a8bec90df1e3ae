"""Findings about the application's calls."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from pyanalysis.analysis.trace import Analysis
from pyanalysis.grouping import grouped
from pyanalysis.profile.finding import Finding
from pyanalysis.summary.call_sites import CallSite
from pyanalysis.summary.host.api_misuse import Unreleased
from pyanalysis.summary.totals import CallFigures
from pyanalysis.text import count, duration, size

_MANY_LAUNCHES = 250
_TINY_NS, _SHORT_NS = 15_000, 200_000
"""No driver launches a kernel in much less than the first. Beyond the second, no launch's cost matters."""
_USUAL_WAKING_NS, _LONGEST_WAKING_NS = 10_000, 100_000
"""A longer gap between commands is the application's own work, and the usual one is taken instead."""
_MIN_SHARE = 0.1
_MANY_TRANSFERS = 5
_MIN_TRANSFER_NS = 1_000_000
_MANY_WAITS = 20
_MANY_ARGUMENTS = 250
_MANY_OBJECTS = 8
_finding = partial(Finding, origin="application")


def _calls(analysis: Analysis, *beginnings: str) -> list[CallFigures]:
    return [call for call in analysis.calls if call.function.startswith(beginnings)]


def _usual_gap_ns(analysis: Analysis) -> int:
    """How long the device usually idles between commands. Totals would include drivers' late compiling."""
    if any(kernel.is_estimate for kernel in analysis.kernels):
        return 0
    times = (time for process in analysis.processes for time in process.device_times)
    gap_ns = min((time.median_gap_ns or 0 for time in times), default=0)
    return gap_ns if gap_ns <= _LONGEST_WAKING_NS else _USUAL_WAKING_NS


def placed(finding: Finding, analysis: Analysis) -> Finding:
    """`finding` at the site that calls its function most, or that fails most, unless it has one already."""
    sites = (site for site in analysis.call_sites if site.function.startswith(finding.function or "-"))
    busiest = max(
        sites, key=lambda site: (site.failed * (finding.id == "failed-call"), site.count), default=None
    )
    return finding if finding.site else _at(finding, busiest)


def _at(finding: Finding, site: CallSite | None) -> Finding:
    return (
        replace(finding, site=site.site, file=site.frames[0].file, line=site.frames[0].line)
        if site
        else finding
    )


def launch_bound(analysis: Analysis) -> Iterator[Finding]:
    launches = sum(kernel.launches for kernel in analysis.kernels)
    if launches < _MANY_LAUNCHES:
        return
    calls = _calls(analysis, "clEnqueueNDRange", "clEnqueueTask", "clSetKernelArg")
    calls_ns = sum(call.count * call.percentiles.median_ns for call in calls if call.percentiles)
    cost_ns = max(calls_ns // launches, _usual_gap_ns(analysis))
    short = [
        (kernel, kernel.percentiles.median_ns)
        for kernel in analysis.kernels
        if kernel.percentiles and kernel.percentiles.median_ns <= max(_TINY_NS, min(cost_ns, _SHORT_NS))
    ]
    many = sum(kernel.launches for kernel, _ in short)
    if many < _MANY_LAUNCHES or many * max(cost_ns, _TINY_NS // 3) < _MIN_SHARE * analysis.device_ns:
        return
    kernel, median_ns = max(short, key=lambda pair: pair[0].launches)
    yield _finding(
        id="launch-bound",
        kernel=kernel.name,
        kernel_id=kernel.id,
        function="clEnqueueNDRangeKernel",
        evidence=(
            f"{kernel.name} is launched {count(kernel.launches, 'time')} and runs for {duration(median_ns)}, "
            f"while each launch costs about {duration(cost_ns)} besides."
        ),
        change="Do more in each launch: use a larger range, batch problems, or loop inside the kernel.",
        estimated_saving_ns=many * cost_ns,
    )


def transfer_bound(analysis: Analysis) -> Iterator[Finding]:
    crossing = [
        one for one in analysis.transfers if one.kind in ("host-to-device", "device-to-host", "map", "unmap")
    ]
    total_ns = sum(one.device_ns or 0 for one in crossing)
    repeated = [one for one in crossing if one.count >= _MANY_TRANSFERS * len(analysis.processes)]
    saving_ns = sum((one.device_ns or 0) * (one.count - 1) // one.count for one in repeated)
    if not 0 < analysis.kernel_ns < total_ns or saving_ns < max(_MIN_TRANSFER_NS, total_ns / 3):
        return
    moved = size(sum(one.bytes or 0 for one in crossing))
    yield _finding(
        id="transfer-bound",
        function={"host-to-device": "clEnqueueWrite", "device-to-host": "clEnqueueRead"}.get(
            repeated[0].kind, "clEnqueueMap"
        ),
        evidence=(
            f"{count(sum(one.count for one in crossing), 'transfer')} between host and device move {moved} "
            f"in {duration(total_ns)}, and the kernels take only {duration(analysis.kernel_ns)}."
        ),
        change="Keep the data on the device between launches, and read back only what the host needs.",
        estimated_saving_ns=saving_ns,
    )


def needless_wait(analysis: Analysis) -> Iterator[Finding]:
    waits = [one.needless_waits for one in analysis.api_usage if not one.shares_memory]
    if (between := sum(one.between_launches for one in waits)) >= _MANY_WAITS:
        function = max(waits, key=lambda one: one.between_launches).function
        yield _finding(
            id="needless-wait",
            function=function,
            evidence=(
                f"{function} is called {count(between, 'time')} between one launch and the next, "
                "with no result read in between, so the device idles while the host wakes up."
            ),
            change="Unless the host times them, wait once, at the end: queues and events keep the order.",
            estimated_saving_ns=between * _usual_gap_ns(analysis) or None,
        )
    elif (empty := sum(one.needless_waits.on_nothing for one in analysis.api_usage)) >= _MANY_WAITS:
        yield _finding(
            id="needless-wait",
            function="clFinish",
            evidence=f"clFinish is called {count(empty, 'time')} on a queue that was known to be empty.",
            change="Remove it: a blocking transfer or an earlier clFinish has already waited.",
            estimated_saving_ns=sum(one.needless_waits.on_nothing_ns for one in analysis.api_usage),
        )


def redundant_set_arg(analysis: Analysis) -> Iterator[Finding]:
    repeats = [one.repeated_arguments for one in analysis.api_usage]
    calls = sum(one.calls for one in repeats)
    all_calls = sum(call.count for call in _calls(analysis, "clSetKernelArg"))
    if calls < max(_MANY_ARGUMENTS, _MIN_SHARE * all_calls):
        return
    worst = max(repeats, key=lambda one: one.calls)
    listed = f"argument{'s' * (len(worst.indices) > 1)} {', '.join(map(str, worst.indices))}"
    which = (
        f"{listed if len(worst.indices) <= 6 else count(len(worst.indices), 'argument')} of {worst.kernel}"
    )
    yield _finding(
        id="redundant-set-arg",
        kernel=worst.kernel,
        function="clSetKernelArg",
        evidence=(
            f"{calls:,} of {all_calls:,} calls of clSetKernelArg set the value that was already there"
            + (f", above all {which}." if worst.kernel else ".")
        ),
        change="A kernel keeps its arguments between launches: set them once, before the loop.",
        estimated_saving_ns=sum(one.total_ns for one in repeats),
    )


def repeated_build(analysis: Analysis) -> Iterator[Finding]:
    repeats = [build for one in analysis.api_usage for build in one.repeated_builds]
    if not repeats:
        return
    worst, total_ns = max(repeats, key=lambda one: one.repeated_ns), sum(one.repeated_ns for one in repeats)
    others = f", as is that of {count(len(repeats) - 1, 'other program')}" if len(repeats) > 1 else ""
    yield _finding(
        id="repeated-build",
        function=worst.function,
        evidence=(
            f"The code of program#{worst.program} is built {worst.builds:,} times with the same options "
            f"for the same device{others}. The repeats take {duration(total_ns)}."
        ),
        change="Build it once, and keep the program and its context.",
        estimated_saving_ns=total_ns,
    )


def failed_call(analysis: Analysis) -> Iterator[Finding]:
    log = next((one.build_error for one in analysis.api_usage if one.build_error), None)
    for call in analysis.calls:
        errors = call.faults
        if not errors:
            continue
        codes = ", ".join(
            f"{name} ({number:,})" if len(errors) > 1 else name for name, number in list(errors.items())[:4]
        )
        said = (
            f" The log says: {_without_folders(log)[:200].rstrip('.')}."
            if log and any("PROGRAM_FAILURE" in name for name in errors)
            else ""
        )
        failed = f"{call.failed:,} of {count(call.count, 'call')}"
        yield _finding(
            id="failed-call",
            function=call.function,
            evidence=f"{failed} of {call.function} failed: {codes}.{said}",
            change="Check the result of each call; `clprof calls --errors` shows the arguments.",
            is_error=True,
        )


def _without_folders(log: str) -> str:
    """Drivers compile from a temporary file, whose name means nothing to the user."""
    return re.sub(r"/\S*/temp[^/\s]*\.cl:", "<source>:", log)


def leak(analysis: Analysis) -> Iterator[Finding]:
    """A few objects left to the exit, by a program that releases nothing, are no leak."""
    held = ((one, process.releases_contexts) for process in analysis.api_usage for one in process.unreleased)
    leaked = (one for one, is_tidy in held if is_tidy or one.count >= _MANY_OBJECTS)
    for same in grouped(((one.kind, one.function), one) for one in leaked).values():
        sites = (site for site in analysis.call_sites if same[0].stack in site.stacks)
        yield _at(_leak(same), next(sites, None))


def _leak(same: Sequence[Unreleased]) -> Finding:
    first, number = same[0], sum(one.count for one in same)
    held = f" ({size(total)})" if (total := sum(one.bytes or 0 for one in same)) else ""
    name = f"{first.kind}#{first.first}" if first.first else None
    noun = f"{first.kind.upper()} block" if first.kind in ("svm", "usm") else first.kind
    if number == 1 and name:
        evidence = f"{name}{held}, made by {first.function}, was never released."
    else:
        verb = "were" if number > 1 else "was"
        evidence = f"{count(number, noun)}{held} made by {first.function} {verb} never released"
        evidence += f", the first being {name}." if name else "."
    change = "Release each when it is no longer needed."
    if first.kind == "event":
        change = "Call clReleaseEvent on each, or pass NULL where the event is not needed."
    return _finding(
        id="leak",
        function=first.function,
        evidence=evidence,
        change=change,
        is_error=True,
    )
