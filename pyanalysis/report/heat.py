"""Sampled time in words, and the choice of machine code to show, for all the renderers."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from pyanalysis.profile.profile import Profile
from pyanalysis.profile.samples import Instruction, LineTime, LoopTime
from pyanalysis.text import count, share

NOTABLE = 0.01
"""A line with less of the time has too few samples for their reasons to mean much."""
HOT = 0.05
_NOTABLE_STALL = 0.05
_MAX_STALLS = 4
_MIN_LOOP_EXCESS = 0.1
"""A loop is mentioned beside one of its lines if it has this much more of the time."""


def top_lines(profile: Profile, most: int) -> list[LineTime]:
    """The hottest, and then others that are hot."""
    lines = profile.time_by_line[:most]
    return [one for one in lines if one.fraction >= HOT or (one is lines[0] and one.fraction)]


def stalls(fractions: Mapping[str, float], most: int = _MAX_STALLS) -> str:
    """Such as `global-memory 80%, dependency 12%`."""
    main = [item for item in fractions.items() if item[1] >= _NOTABLE_STALL][:most]
    return ", ".join(f"{reason} {share(part, 1)}" for reason, part in main)


def line_words(time: LineTime, most_stalls: int = _MAX_STALLS) -> str:
    reasons = stalls(time.stalls, most_stalls)
    return f"{share(time.fraction, 1)} of the time" + (f": {reasons}" if reasons else _vector(time))


def loop_words(loop: LoopTime) -> str:
    lines = f"lines {loop.first_line}-{loop.last_line}" if loop.last_line > loop.first_line else "this line"
    return f"the loop of {lines} takes {share(loop.fraction, 1)}{_vector(loop)}"


def _vector(time: LineTime | LoopTime) -> str:
    if time.vector_fraction is None:
        return ""
    return f", {share(time.vector_fraction, 1)} vector code" if time.vector_fraction else ", all scalar"


def telling_loop(profile: Profile, time: LineTime) -> LoopTime | None:
    """The innermost loop around a line, if its total says more than the line's own share."""
    around = (
        loop
        for loop in profile.time_by_loop
        if loop.file == time.file and loop.first_line <= time.line <= loop.last_line
    )
    loop = min(around, key=lambda one: one.last_line - one.first_line, default=None)
    return loop if loop and loop.fraction >= time.fraction + _MIN_LOOP_EXCESS else None


def unlocated(profile: Profile) -> float:
    """The share of the time that fell on the kernel's code and reached no line."""
    return profile.sampling.kernel_fraction - profile.sampling.located_fraction if profile.sampling else 0


def doubt(profile: Profile) -> str | None:
    """Why another line may take more than the top one."""
    if profile.time_by_line and unlocated(profile) > profile.time_by_line[0].fraction:
        return f"{share(unlocated(profile), 1)} is on code with no line"
    return None


def basis(profile: Profile) -> str | None:
    """What the times rest on, and where the rest of them went."""
    if (sampling := profile.sampling) is None:
        return None
    parts = [f"{count(sampling.samples, 'sample')} of {count(sampling.launches, 'launch')}"]
    if (outside := 1 - sampling.kernel_fraction) >= NOTABLE:
        parts.append(f"{share(outside, 1)} fell outside the kernel, in the driver")
    if profile.time_by_line:
        if unlocated(profile) >= NOTABLE:
            parts.append(f"{share(unlocated(profile), 1)} fell on code with no line")
        parts.append("a line with no time has no machine code of its own")
    if sampling.stalls:
        parts.append("a wait is charged to the load or barrier that is waited for")
    return "; ".join(parts)


@dataclass(frozen=True)
class Omitted:
    """Instructions in a row that there is no room for."""

    count: int
    fraction: float

    @property
    def words(self) -> str:
        return count(self.count, "instruction") + (f", {share(self.fraction, 1)}" if self.fraction else "")


def worth_showing(code: Sequence[Instruction], most: int) -> set[int]:
    """The addresses of a whole short kernel, or of a long one's hottest instructions and their neighbours."""
    if len(code) <= most:
        return {one.address for one in code}
    chosen: set[int] = set()
    for index, one in sorted(enumerate(code), key=lambda item: -item[1].fraction):
        if len(chosen) >= most or not one.fraction:
            break
        near = code[max(index - 1, 0) : index + 2] if one.fraction >= NOTABLE else [one]
        chosen.update(each.address for each in near)
    return chosen


def cut(code: Sequence[Instruction], shown: Collection[int]) -> Iterator[Instruction | Omitted]:
    for is_shown, run in groupby(code, key=lambda one: one.address in shown):
        own = list(run)
        # Saying that one is left out would take as much room.
        if is_shown or len(own) == 1:
            yield from own
        else:
            yield Omitted(len(own), sum(one.fraction for one in own))
