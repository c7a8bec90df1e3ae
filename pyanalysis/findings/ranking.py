"""The order of findings, how a kernel's share its time, and which are worth a first screen."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from pyanalysis.analysis.trace import Analysis
from pyanalysis.grouping import grouped
from pyanalysis.profile.finding import Finding, Line

_MIN_SHARE = 0.01
_SYMPTOMS = ("not-vectorised", "too-few-work-groups")
"""Other faults keep a compiler from vectorising, or make a few waves wait longer than they need to."""
_CAUSE_SHARE = 0.25


def ranked(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    return tuple(sorted(findings, key=lambda one: (not one.is_error, one.is_modelled, -one.worth_ns)))


def is_notable(finding: Finding, analysis: Analysis) -> bool:
    """Whether it is an error or worth 1% of the run: of the device time for a kernel, else of the wall's."""
    whole_ns = analysis.wall_ns if finding.origin == "application" else analysis.device_ns
    return finding.is_error or finding.worth_ns >= whole_ns * _MIN_SHARE


def within_kernel_times(findings: Iterable[Finding], analysis: Analysis) -> Iterator[Finding]:
    """The same findings, with savings that add up to no more than each kernel's time."""
    for kernel_id, same in grouped((one.kernel_id, one) for one in findings).items():
        kernel = analysis.kernel(kernel_id or "")
        yield from _shared(same, kernel.device_ns) if kernel and kernel.device_ns else same


def _shared(findings: Sequence[Finding], whole_ns: int) -> Iterator[Finding]:
    """What trials gained stands. Estimates are of the kernel before those changes, and share what is left."""
    timed = [one for one in findings if one.worth_ns and not one.is_modelled]
    yield from (one for one in findings if one.is_modelled or not one.worth_ns)
    has_cause = any(
        (one.estimated_saving_ns or 0) >= whole_ns * _CAUSE_SHARE and one.id not in _SYMPTOMS for one in timed
    )
    left_ns = untried_ns = whole_ns
    claimed: set[Line] = set()
    for one in sorted(timed, key=lambda one: (not one.measured_saving_ns, not one.speed_up, -one.worth_ns)):
        if one.speed_up:
            worth_ns = one.worth_ns
        else:
            is_apart = bool(one.lines) and claimed.isdisjoint(one.lines)
            worth_ns = one.worth_ns * (untried_ns if is_apart else left_ns) // whole_ns
            claimed.update(one.lines)
        worth_ns = min(worth_ns, left_ns)
        if has_cause and one.id in _SYMPTOMS and not one.speed_up:
            yield replace(one, estimated_saving_ns=None, weight_ns=0)
        elif one.estimated_saving_ns:
            left_ns -= worth_ns
            untried_ns -= worth_ns * bool(one.speed_up)
            measured_ns = one.measured_saving_ns and worth_ns
            yield replace(
                one, estimated_saving_ns=worth_ns or None, measured_saving_ns=measured_ns, weight_ns=worth_ns
            )
        else:
            yield replace(one, weight_ns=worth_ns)
