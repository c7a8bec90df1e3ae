"""The order of findings, how a kernel's share its time, and which are worth a first screen."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from pyanalysis.analysis.trace import Analysis
from pyanalysis.grouping import grouped
from pyanalysis.profile.finding import Finding, Line

_RUN_SHARE, _DEVICE_SHARE = 0.01, 0.1
_CAUSE_SHARE = 0.25


def ranked(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    return tuple(sorted(findings, key=lambda one: (not one.is_error, one.is_modelled, -one.worth_ns)))


def is_notable(finding: Finding, analysis: Analysis) -> bool:
    """Whether it is an error, or worth 1% of the run.

    A short trial of a kernel is nearly all start-up, so a tenth of the device time will do for a kernel.
    """
    least_ns = analysis.wall_ns * _RUN_SHARE
    if finding.origin != "application":
        least_ns = min(least_ns, analysis.device_ns * _DEVICE_SHARE)
    return finding.is_error or finding.worth_ns >= max(least_ns, 1)


def within_kernel_times(findings: Iterable[Finding], analysis: Analysis) -> Iterator[Finding]:
    """The same findings, with savings that add up to no more than each kernel's time."""
    for kernel_id, same in grouped((one.kernel_id, one) for one in findings).items():
        kernel = analysis.kernel(kernel_id or "")
        if kernel is None or not kernel.device_ns:
            yield from same
            continue
        profiles = (one for one in reversed(analysis.profiles_of(kernel.id)) if one.is_replayed)
        profiled_ns = sum({id(one.shape): one.weight_ns or 0 for one in profiles}.values())
        rest_ns = sum(one.steady_ns or one.device_ns or 0 for one in analysis.unprofiled_shapes(kernel))
        tried_ns = sum(one.worth_ns for one in same if one.speed_up)
        whole_ns = min(max(profiled_ns + rest_ns, tried_ns) or kernel.device_ns, kernel.device_ns)
        scale = max(whole_ns / (profiled_ns or whole_ns), 1) if rest_ns else 1
        yield from shared([_for_all_shapes(one, scale) for one in same], whole_ns)


def _for_all_shapes(finding: Finding, scale: float) -> Finding:
    """A line's share of the time is taken to hold for the shapes that have no profile. A size's does not."""
    if finding.speed_up or not finding.line:
        return finding
    saving_ns = int((finding.estimated_saving_ns or 0) * scale)
    return replace(finding, estimated_saving_ns=saving_ns or None, weight_ns=int(finding.weight_ns * scale))


def shared(findings: Sequence[Finding], whole_ns: int) -> Iterator[Finding]:
    """What trials gained stands. Estimates are of the kernel before those changes, and share what is left."""
    timed = [one for one in findings if one.worth_ns and not one.is_modelled]
    yield from (one for one in findings if one.is_modelled or not one.worth_ns)
    has_cause = any(
        (one.estimated_saving_ns or 0) >= whole_ns * _CAUSE_SHARE and not one.is_symptom for one in timed
    )
    left_ns = untried_ns = whole_ns
    claimed: set[Line] = set()
    for one in sorted(timed, key=lambda one: (not one.measured_saving_ns, not one.speed_up, -one.worth_ns)):
        if has_cause and one.is_symptom:
            yield replace(one, estimated_saving_ns=None, weight_ns=0)
            continue
        is_apart = bool(one.lines) and claimed.isdisjoint(one.lines)
        of_ns = whole_ns if one.speed_up else untried_ns if is_apart else left_ns
        worth_ns = min(one.worth_ns * of_ns // whole_ns, left_ns)
        if not one.estimated_saving_ns:
            yield replace(one, weight_ns=worth_ns)
            continue
        claimed.update(one.lines)
        left_ns -= worth_ns
        untried_ns -= worth_ns * bool(one.speed_up)
        measured_ns = one.measured_saving_ns and worth_ns
        yield replace(
            one,
            estimated_saving_ns=worth_ns or None,
            measured_saving_ns=measured_ns or None,
            weight_ns=worth_ns,
        )
