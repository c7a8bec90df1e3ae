"""What these rules share: time by line on either kind of device, and a finding about several lines."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping

from pyanalysis.profile.accesses import Place
from pyanalysis.profile.finding import Finding, about
from pyanalysis.profile.profile import Profile
from pyanalysis.profile.samples import Instruction
from pyanalysis.profile.time_spent import ARITHMETIC_STALLS, Where, cpu_samples, headroom, stalls_by_line
from pyanalysis.sections.samples.bottleneck.cpu import kind_of
from pyanalysis.text import share

MIN_SAVED_SHARE = 0.1
"""Samples fall an instruction or two off, so a smaller share may well be a neighbour's."""
_SLIGHT = 0.05
"""A share of the hottest line's share."""


def cpu_time_by_line(profile: Profile, is_wanted: Callable[[Instruction], object]) -> dict[Where, float]:
    """The share of the time in some of each line's instructions. Empty without a CPU's samples."""
    shares: defaultdict[Where, float] = defaultdict(float)
    for one in profile.machine_code if cpu_samples(profile) else ():
        if one.fraction and one.file and one.line and is_wanted(one):
            shares[one.file, one.line] += one.fraction
    return dict(shares)


def arithmetic_by_line(profile: Profile) -> dict[Where, float]:
    on_cpu = cpu_time_by_line(profile, lambda one: kind_of(one) not in ("access", "atomic"))
    return on_cpu or stalls_by_line(profile, ARITHMETIC_STALLS)


def is_only_counted(profile: Profile) -> bool:
    """Whether its own device gave no samples, as NVIDIA's driver does to all but administrators."""
    return profile.sampling is None and bool(profile.replay.same_device)


def instructions_by_line(profile: Profile, kind: str) -> dict[Where, float]:
    """The share of all the instructions that ran which are of that kind on each line."""
    total = sum(profile.instructions.by_kind.values()) if profile.instructions else 0
    return {
        (one.file, one.line): one.by_kind[kind] / total
        for one in profile.instructions_by_line
        if one.file and one.line and one.by_kind[kind]
    }


def only(shares: Mapping[Where, float], wanted: Iterable[Where]) -> dict[Where, float]:
    return {where: shares[where] for where in wanted if shares.get(where)}


def on_lines(
    profile: Profile,
    rule: str,
    shares: Mapping[Where, float],
    cause: str,
    change: str,
    *,
    removable: float = 1,
    counted: str = "instructions",
    advice: str | None = None,
    is_symptom: bool = False,
) -> Iterator[Finding]:
    """One finding at the hottest line, if it gains enough. The change saves `removable` of their time.

    Without samples the shares are of what was `counted`. They then rank the finding, and promise no time.
    """
    total, sampling = sum(shares.values()), profile.sampling
    if (gain := total * removable * (1 if sampling else headroom(profile))) >= MIN_SAVED_SHARE:
        hottest, *others = sorted(shares, key=lambda where: -shares[where])
        yield about(
            profile,
            rule,
            f"{cause}: {share(total, 1)} of the kernel's {'time' if sampling else counted}.",
            change,
            gain if sampling else None,
            Place(*hottest, column=1, function="", text=(profile.source_line(*hottest) or "").strip()),
            other_lines=[where for where in others if shares[where] >= _SLIGHT * shares[hottest]],
            weight=gain,
            origin=sampling.origin if sampling else "replay",
            is_of_device=True,
            advice=advice,
            is_symptom=is_symptom,
        )
