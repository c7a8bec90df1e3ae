"""A profile's figures gathered by source line, as every listing shows them."""

from collections import defaultdict
from dataclasses import dataclass, field

from pyanalysis.profile.accesses import BranchFigures, LineFigures, Uncounted
from pyanalysis.profile.instructions import InstructionCounts
from pyanalysis.profile.profile import Profile
from pyanalysis.profile.samples import Instruction, LineTime, LoopTime

_UNNAMED, _REFORMATTED = "<source", "<reformatted"


def unnamed_source(number: int | None, *, is_reformatted: bool = False) -> str:
    """The name of a source whose file is unknown. `number` tells it from the others of its program."""
    return f"{_REFORMATTED if is_reformatted else _UNNAMED}{f' {number}' if number else ''}>"


def is_unnamed(file: str) -> bool:
    return file.startswith((_UNNAMED, _REFORMATTED))


def is_reformatted(file: str) -> bool:
    return file.startswith(_REFORMATTED)


@dataclass
class SourceLine:
    accesses: list[LineFigures] = field(default_factory=list)
    branches: list[BranchFigures] = field(default_factory=list)
    uncounted: list[Uncounted] = field(default_factory=list)
    flops: int | None = None
    time: LineTime | None = None
    """None for a line with no machine code of its own, whose time is unknown rather than 0."""
    loop: LoopTime | None = None
    """The outermost that starts here."""
    code: list[Instruction] = field(default_factory=list)
    instructions: InstructionCounts | None = None

    @property
    def instruction_count(self) -> int | None:
        return sum(self.instructions.by_kind.values()) if self.instructions else None

    @property
    def has_figures(self) -> bool:
        return bool(self.fraction or self.loop or self.flops or self.executions or self.instructions)

    @property
    def fraction(self) -> float | None:
        return self.time.fraction if self.time else None

    @property
    def vector_fraction(self) -> float | None:
        return self.time.vector_fraction if self.time else None

    @property
    def main_stall(self) -> str | None:
        return next(iter(self.time.stalls), None) if self.time else None

    @property
    def executions(self) -> int | None:
        counts = (
            site.executions for sites in (self.accesses, self.branches, self.uncounted) for site in sites
        )
        return max(counts, default=None)

    @property
    def bytes(self) -> int | None:
        return sum(site.bytes for site in self.accesses) if self.accesses else None

    @property
    def efficiency(self) -> float | None:
        """The efficiency of its worst global access.

        A `__constant` broadcast uses little of a sector, at no cost.
        """
        known = (site.efficiency for site in self.accesses if site.efficiency and site.space == "global")
        return min(known, default=None)

    @property
    def bank_conflict_ways(self) -> float | None:
        return max(filter(None, (site.bank_conflict_ways for site in self.accesses)), default=None)

    @property
    def divergent_fraction(self) -> float | None:
        known = (site.divergent_fraction for site in self.branches if site.divergent_fraction is not None)
        return max(known, default=None)

    @property
    def is_wasteful(self) -> bool:
        return any(site.is_wasteful for site in self.accesses)


def source_lines(profile: Profile) -> dict[tuple[str, int], SourceLine]:
    """By file and line number: the wasteful ones first, then the hottest, then those that move most bytes."""
    lines: defaultdict[tuple[str, int], SourceLine] = defaultdict(SourceLine)
    for access in sorted(profile.lines, key=lambda one: (-one.waste, not one.is_wasteful, -one.bytes)):
        lines[access.file, access.line].accesses.append(access)
    for branch in profile.branches:
        lines[branch.file, branch.line].branches.append(branch)
    for site in profile.uncounted:
        lines[site.file, site.line].uncounted.append(site)
    for sums in profile.arithmetic:
        line = lines[sums.file, sums.line]
        line.flops = (line.flops or 0) + sums.flops
    for counts in profile.instructions_by_line:
        lines[counts.file or "", counts.line or 0].instructions = counts
    for time in profile.time_by_line:
        lines[time.file, time.line].time = time
    for loop in sorted(profile.time_by_loop, key=lambda one: one.last_line):
        lines[loop.file, loop.first_line].loop = loop
    for one in profile.machine_code:
        if one.file and one.line:
            lines[one.file, one.line].code.append(one)
    return dict(
        sorted(lines.items(), key=lambda item: -2 if item[1].is_wasteful else -(item[1].fraction or 0))
    )


def has_listing(profile: Profile) -> bool:
    """Whether anything is known of its lines or its instructions."""
    return bool(profile.totals or profile.instructions or profile.machine_code)
