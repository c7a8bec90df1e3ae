"""Instructions by kind, and exact sectors in place of those that were modelled from the source."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from pyanalysis.profile.instructions import InstructionCounts
from pyanalysis.profile.profile import Profile
from pyanalysis.profile.relocation import Relocation
from pyanalysis.ptx.opcodes import KINDS, access_of, kind_of
from pyanalysis.sections.compiled import sectors
from pyanalysis.sections.compiled.tables import ACCESSES, COMPILATION, INSTRUCTIONS, SOURCES
from pyanalysis.sections.section import Modelling
from pyanalysis.trace.checkpoints import Checkpoint, Row


def analyse(profile: Profile, *_: Checkpoint | Modelling) -> Profile:
    compilation = next(iter(profile.tables.rows(COMPILATION)), None)
    moved = Relocation(profile.sources, profile.tables.rows(SOURCES))
    rows = [moved.row(row) for row in profile.tables.rows(INSTRUCTIONS) if row["waves"] > 0]
    if compilation is None or not rows:
        return profile
    by_line = defaultdict(list)
    for row in rows:
        if row["file"] and row["line"]:
            by_line[row["file"], row["line"]].append(row)
    lines = (replace(_counts(same), file=file, line=line) for (file, line), same in by_line.items())
    has_same_lines = _has_same_lines(profile, {file for file, _ in by_line})
    profile = replace(
        profile,
        instructions=_counts(rows),
        instructions_by_line=tuple(sorted(lines, key=lambda one: -sum(one.by_kind.values()))),
        sources=moved.sources,
    )
    arch = profile.architecture
    # Another GPU can only be modelled.
    if not (arch and arch.target == compilation["target"]):
        return profile
    accesses = [moved.row(row) for row in profile.tables.rows(ACCESSES)]
    return sectors.in_place_of_model(profile, arch, accesses, by_line=bool(by_line) and has_same_lines)


def _has_same_lines(profile: Profile, files: set[str]) -> bool:
    """The source's accesses may be of another replay, which cut the same text into other files."""
    return profile.sources.keys() >= files or files >= {one.file for one in profile.lines}


def _counts(rows: Sequence[Row]) -> InstructionCounts:
    by_kind: Counter[str | None] = Counter()
    for row in rows:
        by_kind[kind_of(row["opcode"])] += row["waves"]
    lanes = sum(row["lanes"] for row in rows) / by_kind.total()
    local = sum(row["waves"] for row in rows if (one := access_of(row["opcode"])) and one.space == "shared")
    return InstructionCounts({kind: by_kind[kind] for kind in KINDS}, lanes, local_accesses=local)
