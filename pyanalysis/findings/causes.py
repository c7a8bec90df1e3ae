"""One finding for each cause in a kernel, however many lines and shapes show it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from pyanalysis.grouping import grouped
from pyanalysis.profile.finding import Finding, Line
from pyanalysis.profile.profile import Profile
from pyanalysis.text import count, listed

_MAX_RUNS = 6


def by_cause(found: Iterable[tuple[Profile, Finding]]) -> Iterator[Finding]:
    """Each has the words of its worst place, and the lines and savings of all."""
    for same in grouped((_cause(one), (profile, one)) for profile, one in found).values():
        # A profile stands for all launches of its shape, so a shape's further profiles add no time.
        first = {id(profile.shape): profile for profile, _ in reversed(same)}
        counted = [one for profile, one in same if profile is first[id(profile.shape)]]
        worst = max(counted, key=lambda one: one.weight_ns)
        lines = sorted({line for _, one in same for line in one.lines})
        yield replace(
            worst,
            lines=tuple(lines),
            evidence=worst.evidence + _other_lines(worst, lines),
            estimated_saving_ns=sum(one.estimated_saving_ns or 0 for one in counted) or None,
            weight_ns=sum(one.weight_ns for one in counted),
        )


def _cause(one: Finding) -> object:
    """Places share a cause if one change cures them."""
    return one.id, one.kernel_id, one.applies_to, one.change if one.line else None


def _other_lines(finding: Finding, lines: Sequence[Line]) -> str:
    others = [one for one in lines if one != Line(finding.file or "", finding.line or 0)]
    if not others:
        return ""
    numbered = enumerate(one.line for one in others if one.file == finding.file)
    runs = [[line for _, line in run] for _, run in groupby(numbered, key=lambda pair: pair[1] - pair[0])]
    runs = runs[:_MAX_RUNS]
    named = sum(map(len, runs))
    words = [word for run in runs for word in ([f"{run[0]} to {run[-1]}"] if run[2:] else map(str, run))]
    if not named:
        return f" It is also on {count(len(others), 'line')} of other files."
    words += [f"{len(others) - named:,} more"] * (named < len(others))
    return f" It is also on line{'s' * (len(others) > 1)} {listed(words)}."
