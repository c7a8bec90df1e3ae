"""Rules that turn figures into advice. Each rule has a section in docs/findings.md."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from pyanalysis.analysis.trace import Analysis
from pyanalysis.check.findings import checked_errors
from pyanalysis.findings import host, measured
from pyanalysis.profile.finding import Finding
from pyanalysis.sections import SECTIONS
from pyanalysis.tuning.result import TunedKernel

__all__ = ["Finding", "find"]

KERNEL_RULES = tuple(rule for section in SECTIONS for rule in section.rules)
HOST_RULES = host.RULES


def find(analysis: Analysis, tuned: Sequence[TunedKernel] = ()) -> tuple[Finding, ...]:
    """Ranked by the time that they could save; those that save none come last, errors first among them."""
    found = [
        *checked_errors(analysis.profiles),
        *measured.with_trials(_about_kernels(analysis), analysis, tuned),
        *(host.placed(one, analysis) for rule in HOST_RULES for one in rule(analysis)),
    ]
    return tuple(sorted(found, key=lambda one: (-(one.estimated_saving_ns or 0), not one.is_error)))


def _about_kernels(analysis: Analysis) -> Iterator[Finding]:
    """One finding for each kernel and place: the words of the worst shape, and the savings of all."""
    by_place: dict[object, dict[int, Finding]] = {}
    for profile in analysis.profiles:
        if profile.replay.status in ("pending", "skipped"):
            continue
        for rule in KERNEL_RULES:
            for one in rule(profile):
                place = (one.id, one.kernel_id, one.file, one.line, one.source)
                by_place.setdefault(place, {}).setdefault(id(profile.shape), one)
    for by_shape in by_place.values():
        savings = [one.estimated_saving_ns or 0 for one in by_shape.values()]
        best = max(by_shape.values(), key=lambda one: one.estimated_saving_ns or 0)
        yield replace(best, estimated_saving_ns=sum(savings) or None)
