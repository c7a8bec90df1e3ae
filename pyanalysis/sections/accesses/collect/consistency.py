"""What holds of any instrumented kernel that was compiled rightly, even one that races.

A driver can get the probes wrong and the output right, so these checks come on top of the output's.
"""

from collections.abc import Sequence

import numpy as np
import numpy.typing as npt

from pyanalysis.instrument.frontend.errors import RewriteError
from pyanalysis.instrument.rewriter.plan import Plan, PlannedSite
from pyanalysis.sections.accesses.collect import sampling
from pyanalysis.sections.accesses.collect.bitmap import Marks

_MIN_COMPARED_RECORDS = 1 << 14
"""These are at least 256 independent choices of a slice, so a factor of two is eight standard deviations."""


def _wrong(symptom: str, site: PlannedSite | None = None) -> RewriteError:
    reason = f"the instrumented kernel ran wrongly: {symptom}"
    return RewriteError(reason, *site.places.line_at(site.span[0])) if site else RewriteError(reason)


def check_counts(plan: Plan, counts: Sequence[int], marks: Marks, work_items: int) -> None:
    if (entered := plan.entered.total(counts)) != work_items:
        raise _wrong(f"it counted {entered:,} work-items of {work_items:,}")
    asked = dict.fromkeys(("load", "store", "atomic"), 0)
    for site in plan.sites:
        executions = site.executions.total(counts)
        if not 0 <= (site.taken.total(counts) if site.taken else 0) <= executions:
            raise _wrong("more work-items left a branch than reached it", site)
        if site.space == "global" and site.bytes:
            asked[site.kind] += site.bytes.total(counts)
    if marks.read > asked["load"] + asked["atomic"] or marks.written > asked["store"] + asked["atomic"]:
        raise _wrong("it touched more bytes than it counted")


def check_sample(
    plan: Plan, counts: Sequence[int], records: npt.NDArray[np.uint8], shares: Sequence[int]
) -> None:
    """Most counts are derived from those of branches, while each record is made at the site itself."""
    found = sampling.records_by_site(records, len(plan.sites))
    for site in plan.sites:
        share, made = shares[site.id], found[site.id]
        expected = site.executions.total(counts) * share // sampling.WHOLE if site.is_sampled else 0
        is_far = expected >= _MIN_COMPARED_RECORDS and not expected // 2 <= made <= expected * 2
        if made != expected if share == sampling.WHOLE else is_far:
            raise _wrong(f"it made {made:,} records where its counts call for {expected:,}", site)
