"""What these rules share: time by line on either kind of device, and a finding about several lines."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping

from pyanalysis.profile.accesses import Place
from pyanalysis.profile.finding import Finding, about
from pyanalysis.profile.profile import Profile
from pyanalysis.profile.samples import Instruction
from pyanalysis.profile.time_spent import ARITHMETIC_STALLS, Where, cpu_samples, stalls_by_line
from pyanalysis.sections.samples.bottleneck.cpu import kind_of
from pyanalysis.text import share

MIN_GAIN = 0.1
"""Samples fall an instruction or two off, so a smaller share may well be a neighbour's."""
_SLIGHT = 0.05
"""Of the hottest line's share."""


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
    advice: str | None = None,
) -> Iterator[Finding]:
    """One finding at the hottest line, if it gains enough. The change saves `removable` of their time."""
    total = sum(shares.values())
    if profile.sampling and total * removable >= MIN_GAIN:
        hottest, *others = sorted(shares, key=lambda where: -shares[where])
        yield about(
            profile,
            rule,
            f"{cause}: {share(total, 1)} of the kernel's time.",
            change,
            total * removable,
            Place(*hottest, column=1, function="", text=(profile.source_line(*hottest) or "").strip()),
            other_lines=[where for where in others if shares[where] >= _SLIGHT * shares[hottest]],
            origin=profile.sampling.origin,
            is_of_device=True,
            advice=advice,
        )
