"""What these rules share: the time that wasteful accesses cost, and words for an access."""

import math
from collections.abc import Callable, Iterator, Sequence

from pyanalysis.grouping import grouped
from pyanalysis.profile.accesses import LOCAL_CYCLE, LineFigures
from pyanalysis.profile.finding import Finding, about
from pyanalysis.profile.profile import Profile
from pyanalysis.profile.time_spent import (
    GLOBAL_STALLS,
    LOCAL_STALLS,
    stalls_by_line,
)

MIN_SHARE = 0.01
"""A share of a kernel's memory work. Less is not worth a change."""
MIN_REPEATS = 8
"""With so many accesses to each element, a loop repeats one that it could keep in a register."""


def memory_work(profile: Profile) -> float:
    """In global transactions."""
    return sum(
        ((line.requests or 0) + (line.bank_conflicts or 0)) * LOCAL_CYCLE
        if line.space == "local"
        else line.transactions or 0
        for line in profile.lines
    )


def about_waste(
    profile: Profile, rule: str, lines: Sequence[LineFigures], words: Callable[[LineFigures], tuple[str, str]]
) -> Iterator[Finding]:
    """One finding for each change. `words` gives the evidence and the change for a line's worst access."""
    places = grouped(((line.file, line.line, line.argument), line) for line in lines).values()
    by_change = grouped((words(max(same, key=lambda line: line.waste))[1], same) for same in places)
    for places_of_one in by_change.values():
        same = [line for place in places_of_one for line in place]
        if (weight := sum(line.waste for line in same) / (memory_work(profile) or math.inf)) >= MIN_SHARE:
            worst = max(same, key=lambda line: line.waste)
            yield about(
                profile,
                rule,
                *words(worst),
                _wasted_time(profile, same),
                worst,
                other_lines=[(line.file, line.line) for line in same],
                weight=weight,
                origin=worst.origin,
            )


def _wasted_time(profile: Profile, wasteful: Sequence[LineFigures]) -> float | None:
    """Their lines' measured waits, by the part of each line's traffic that is waste. None without samples.

    A full queue holds up every access, whichever filled it, so those waits go by the kernel's whole traffic.
    """
    is_local = wasteful[0].space == "local"
    waiting, queueing = (
        stalls_by_line(profile, [one]) for one in (LOCAL_STALLS if is_local else GLOBAL_STALLS)
    )
    if not waiting:
        return None

    def traffic(lines: Sequence[LineFigures]) -> float:
        own = (one for one in lines if (one.space == "local") == is_local)
        return (
            sum(one.transactions or (one.requests or 0) + (one.bank_conflicts or 0) for one in own)
            or math.inf
        )

    def excess(lines: Sequence[LineFigures]) -> float:
        return sum(one.excess_transactions or one.bank_conflicts or 0 for one in lines)

    on_line = grouped(((one.file, one.line), one) for one in profile.lines)
    return sum(queueing.values()) * min(excess(wasteful) / traffic(profile.lines), 1) + sum(
        waiting.get(where, 0) * min(excess(same) / traffic(on_line[where]), 1)
        for where, same in grouped(((one.file, one.line), one) for one in wasteful).items()
    )


def verb(line: LineFigures) -> str:
    return {"load": "read", "store": "write"}.get(line.kind, "update")


def memory_name(line: LineFigures) -> str:
    return f"`{line.argument}`" if line.argument else f"{line.space} memory"
