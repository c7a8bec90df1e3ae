"""Findings about how the application launches kernels and waits for them."""

from collections.abc import Iterator

from pyanalysis.analysis.trace import Analysis
from pyanalysis.findings.host.sites import at_stack, host_finding
from pyanalysis.profile.finding import Finding
from pyanalysis.summary.host.call_scan import NeedlessWaits
from pyanalysis.summary.host.round_trips import RoundTrips
from pyanalysis.summary.totals import CallFigures
from pyanalysis.text import count, duration, size

_MANY_LAUNCHES = 250
_TINY_NS, _SHORT_NS = 15_000, 200_000
"""No driver launches a kernel in much less than the first. Beyond the second, no launch's cost matters."""
_USUAL_WAKING_NS, _LONGEST_WAKING_NS = 10_000, 100_000
"""A longer gap between commands is the application's own work, and the usual one is taken instead."""
_MIN_SHARE = 0.1
_MANY_WAITS = 20
_MANY_ROUND_TRIPS = 100
_MIN_STALL_SHARE = 0.05
_MANY_ARGUMENTS = 250


def _calls(analysis: Analysis, *beginnings: str) -> list[CallFigures]:
    return [call for call in analysis.calls if call.function.startswith(beginnings)]


def _usual_gap_ns(analysis: Analysis) -> int:
    """How long the device usually idles between commands. Totals would include drivers' late compiling."""
    if any(kernel.is_estimate for kernel in analysis.kernels):
        return 0
    times = (time for process in analysis.processes for time in process.device_times)
    gap_ns = min((time.median_gap_ns or 0 for time in times), default=0)
    return gap_ns if gap_ns <= _LONGEST_WAKING_NS else _USUAL_WAKING_NS


def stalling_reads(analysis: Analysis) -> list[RoundTrips]:
    """Each process's small reads between launches, if they are many and hold the device up."""
    trips = [one.round_trips for one in analysis.api_usage if one.round_trips]
    many = [one for one in trips if one.count >= _MANY_ROUND_TRIPS]
    return many if sum(one.stalled_ns for one in many) >= _MIN_STALL_SHARE * analysis.device_ns else []


def _waits_between_launches(analysis: Analysis) -> list[NeedlessWaits]:
    waits = [one.needless_waits for one in analysis.api_usage if not one.shares_memory]
    return waits if sum(one.between_launches for one in waits) >= _MANY_WAITS else []


def _launches(analysis: Analysis) -> int:
    return sum(kernel.launches for kernel in analysis.kernels)


def _launch_calls_ns(analysis: Analysis) -> int:
    """What the host usually spends in the calls of one launch."""
    calls = _calls(analysis, "clEnqueueNDRange", "clEnqueueTask", "clSetKernelArg")
    calls_ns = sum(call.count * call.percentiles.median_ns for call in calls if call.percentiles)
    return calls_ns // max(_launches(analysis), 1)


def _lag_ns(analysis: Analysis) -> int:
    """A launch's calls overlap the kernel before it. The device idles for as long as they outlast that."""
    return max(_launch_calls_ns(analysis) - analysis.kernel_ns // max(_launches(analysis), 1), 0)


def _shares_cores(analysis: Analysis) -> bool:
    """Whether the host's calls take their time from the device, even while a kernel runs."""
    return any(time.is_cpu for process in analysis.processes for time in process.device_times)


def launch_bound(analysis: Analysis) -> Iterator[Finding]:
    if (launches := _launches(analysis)) < _MANY_LAUNCHES:
        return
    # Where the host waits at most steps, the gaps are that wait's, which has its own finding.
    waits = sum(one.count for one in stalling_reads(analysis))
    waits += sum(one.between_launches for one in _waits_between_launches(analysis))
    gap_ns = _usual_gap_ns(analysis) if 2 * waits < launches else 0
    cost_ns = max(_launch_calls_ns(analysis), gap_ns)
    short = [
        (kernel, kernel.percentiles.median_ns)
        for kernel in analysis.kernels
        if kernel.percentiles and kernel.percentiles.median_ns <= max(_TINY_NS, min(cost_ns, _SHORT_NS))
    ]
    many = sum(kernel.launches for kernel, _ in short)
    if many < _MANY_LAUNCHES or many * max(cost_ns, _TINY_NS // 3) < _MIN_SHARE * analysis.device_ns:
        return
    lost_ns = cost_ns if _shares_cores(analysis) else max(gap_ns, _lag_ns(analysis))
    kernel, median_ns = max(short, key=lambda pair: pair[0].launches)
    yield host_finding(
        id="launch-bound",
        kernel=kernel.name,
        kernel_id=kernel.id,
        function="clEnqueueNDRangeKernel",
        evidence=(
            f"{kernel.name} is launched {count(kernel.launches, 'time')} and runs for {duration(median_ns)}, "
            f"while each launch costs about {duration(cost_ns)} besides."
            + f" With the other short kernels, that is {many:,} launches."
            * (many > kernel.launches)
        ),
        change=(
            "Do more in each launch: use a larger range, batch problems, merge kernels that follow each "
            "other, or loop inside the kernel."
        ),
        estimated_saving_ns=many * lost_ns or None,
    )


def blocking_read(analysis: Analysis) -> Iterator[Finding]:
    if not (trips := stalling_reads(analysis)):
        return
    worst = max(trips, key=lambda one: one.stalled_ns)
    finding = host_finding(
        id="blocking-read",
        function="clEnqueueRead",
        evidence=(
            f"The host waits {count(sum(one.count for one in trips), 'time')} for a read of "
            f"{size(worst.bytes)} before it launches again, so {duration(worst.gap_ns)} pass between one "
            "kernel and the next."
        ),
        change=(
            "If the value only says when to stop, read it every few dozen steps. If the next launch needs "
            "it, let that kernel read it from the buffer."
        ),
        estimated_saving_ns=sum(one.stalled_ns for one in trips),
    )
    yield at_stack(finding, worst.stack, analysis)


def needless_wait(analysis: Analysis) -> Iterator[Finding]:
    if waits := _waits_between_launches(analysis):
        between = sum(one.between_launches for one in waits)
        function = max(waits, key=lambda one: one.between_launches).function
        yield host_finding(
            id="needless-wait",
            function=function,
            evidence=(
                f"{function} is called {count(between, 'time')} between one launch and the next, "
                "with no result read in between, so the device idles while the host wakes up."
            ),
            change="Unless the host times them, wait once, at the end: queues and events keep the order.",
            estimated_saving_ns=between * max(_usual_gap_ns(analysis) - _lag_ns(analysis), 0) or None,
        )
    elif (empty := sum(one.needless_waits.on_nothing for one in analysis.api_usage)) >= _MANY_WAITS:
        yield host_finding(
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
    yield host_finding(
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
