"""The whole kernel's figures for its accesses and branches, as reports show them."""

from collections.abc import Iterator

from pyanalysis.profile.figure import Reading, Remark
from pyanalysis.profile.profile import Profile
from pyanalysis.sections.accesses.analysis import agreeing_build
from pyanalysis.sections.section import Figure
from pyanalysis.text import count, place, share


def _efficiency(profile: Profile, *, of_loads: bool) -> Reading | None:
    if (one := profile.coalescing) is None:
        return None
    value, moved = (
        (one.load_efficiency, one.load_transactions)
        if of_loads
        else (one.store_efficiency, one.store_transactions)
    )
    sampled = profile.sampled_fraction or 1
    model = f"{'approximate ' * one.is_approximate}{one.arch} model" + f", {share(sampled, 1)} sampled" * (
        sampled < 1
    )
    return Reading(
        value,
        origin="replay" if one.basis == "compiled" else None,
        mark="~" * one.is_approximate,
        score=value,
        before="loads " if of_loads else "stores ",
        basis=f"counted in the {one.arch} code" if one.basis == "compiled" else model,
        caption=f"{count(moved, one.transaction_name)}, {one.arch}",
    )


def _conflicts(profile: Profile) -> Reading | None:
    if (banks := profile.banks) is None:
        return None
    score = banks.requests / (banks.requests + banks.conflicts) if banks.requests else None
    return Reading(
        banks.conflicts,
        "hardware" if banks.origin == "hardware" else None,
        score=score,
        caption=f"in {count(banks.requests, 'request')} to local memory",
    )


def _divergence(profile: Profile) -> Reading | None:
    if not profile.divergence or (divergent := profile.divergence.divergent_fraction) is None:
        return None
    is_costly = any(branch.is_costly for branch in profile.branches)
    return Reading(divergent, score=1 - divergent if is_costly else None, caption=profile.divergence.arch)


FIGURES = {
    "load_efficiency": Figure(
        "Load efficiency",
        "percent",
        "model",
        "Bytes that waves read, over the bytes moved for them.",
        lambda profile: _efficiency(profile, of_loads=True),
        "coalescing",
    ),
    "store_efficiency": Figure(
        "Store efficiency",
        "percent",
        "model",
        "Bytes that waves write, over the bytes moved for them.",
        lambda profile: _efficiency(profile, of_loads=False),
        "coalescing",
    ),
    "bank_conflicts": Figure(
        "Bank conflicts",
        "number",
        "model",
        "Local-memory cycles lost because lanes met in one bank.",
        _conflicts,
        "lanes",
        is_detail=True,
    ),
    "divergent_fraction": Figure(
        "Divergent branches",
        "percent",
        "model",
        "Of the branches that waves ran, those where their lanes disagreed.",
        _divergence,
        "lanes",
        is_detail=True,
    ),
}


def why_no_lines(profile: Profile) -> str:
    if failure := profile.failure:
        return f"{place(failure.file, failure.line)}: {failure.reason}" if failure.line else failure.reason
    return (
        "the kernel was not instrumented"
        if profile.is_replayed
        else profile.replay.reason or "it was not replayed"
    )


def remarks(profile: Profile) -> Iterator[Remark]:
    replay = profile.replay
    if replay.status == "identical" and replay.instrumented_status == "not-repeatable":
        yield Remark("replay", "Its output varies between passes, so its counts may too.", "warning")
    if agreeing_build(profile) == "unoptimised":
        yield Remark(
            "replay",
            "Check its results: built with -cl-opt-disable it gives others, to which the counts belong. "
            "The driver miscompiles it, or it has a race or undefined behaviour.",
            "warning",
        )
    if profile.is_replayed and profile.totals is None:
        yield Remark("no counts" if profile.time_by_line else "no lines", why_no_lines(profile))
    for first in profile.uncounted[:1]:
        sites = count(len(profile.uncounted), "site")
        yield Remark("not counted", f"{sites}, as {place(first.file, first.line)}: {first.reason}")
