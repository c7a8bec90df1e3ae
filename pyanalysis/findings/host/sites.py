"""Gives a finding about the host the place in the application that it is about."""

from dataclasses import replace
from functools import partial

from pyanalysis.analysis.trace import Analysis
from pyanalysis.profile.finding import Finding
from pyanalysis.summary.call_sites import CallSite
from pyanalysis.summary.stacks.totals import Stack

host_finding = partial(Finding, origin="application")


def placed(finding: Finding, analysis: Analysis) -> Finding:
    """`finding` at the site that calls its function most, or that fails most, unless it has one already."""

    def weight(site: CallSite) -> tuple[int, ...]:
        failed = site.failed * (finding.id == "failed-call")
        return failed, site.launches.get(finding.kernel_id or "", 0), site.count

    return finding if finding.site else _at(finding, max(_sites(finding, analysis), key=weight, default=None))


def at_stack(finding: Finding, stack: Stack | None, analysis: Analysis) -> Finding:
    return _at(finding, next((site for site in _sites(finding, analysis) if stack in site.stacks), None))


def _sites(finding: Finding, analysis: Analysis) -> list[CallSite]:
    return [site for site in analysis.call_sites if site.function.startswith(finding.function or "-")]


def _at(finding: Finding, site: CallSite | None) -> Finding:
    if site is None:
        return finding
    return replace(finding, site=site.site, file=site.frames[0].file, line=site.frames[0].line)
