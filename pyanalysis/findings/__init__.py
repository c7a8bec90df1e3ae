"""Rules that turn figures into advice. Each rule has a section in docs/findings.md."""

from collections.abc import Sequence

from pyanalysis.analysis.trace import Analysis
from pyanalysis.check.findings import checked_errors
from pyanalysis.findings import causes, host, measured, ranking
from pyanalysis.profile.finding import Finding
from pyanalysis.sections import SECTIONS
from pyanalysis.tuning.result import TunedKernel

__all__ = ["Finding", "find"]

KERNEL_RULES = tuple(rule for section in SECTIONS for rule in section.rules)
HOST_RULES = host.RULES


def find(analysis: Analysis, tuned: Sequence[TunedKernel] = ()) -> tuple[Finding, ...]:
    """Errors, then advice for the device that ran, then that for a modelled one; the most valuable first."""
    estimates = causes.by_cause(
        (profile, one)
        for profile in analysis.profiles
        if profile.replay.status not in ("pending", "skipped")
        for rule in KERNEL_RULES
        for one in rule(profile)
    )
    return ranking.ranked(
        [
            *checked_errors(analysis.profiles),
            *ranking.within_kernel_times(measured.with_trials(estimates, analysis, tuned), analysis),
            *(host.placed(one, analysis) for rule in HOST_RULES for one in rule(analysis)),
        ]
    )
