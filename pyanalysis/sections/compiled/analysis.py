"""Instructions by kind, and exact sectors in place of those that were modelled from the source."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from pyanalysis.profile.instructions import InstructionCounts
from pyanalysis.profile.profile import Profile
from pyanalysis.ptx.opcodes import KINDS, kind_of
from pyanalysis.sections.compiled import sectors
from pyanalysis.sections.compiled.tables import COMPILATION, INSTRUCTIONS, SOURCES
from pyanalysis.sections.section import Modelling
from pyanalysis.text import decode
from pyanalysis.trace.checkpoints import Checkpoint, Row


def analyse(profile: Profile, *_: Checkpoint | Modelling) -> Profile:
    compilation = next(iter(profile.tables.rows(COMPILATION)), None)
    rows = [row for row in profile.tables.rows(INSTRUCTIONS) if row["waves"] > 0]
    if compilation is None or not rows:
        return profile
    by_line = defaultdict(list)
    for row in rows:
        if row["file"] and row["line"]:
            by_line[row["file"], row["line"]].append(row)
    lines = (replace(_counts(same), file=file, line=line) for (file, line), same in by_line.items())
    sources = {row["file"]: decode(row["text"]).split("\n") for row in profile.tables.rows(SOURCES)}
    has_same_lines = _has_same_lines(profile, sources)
    profile = replace(
        profile,
        instructions=_counts(rows),
        instructions_by_line=tuple(sorted(lines, key=lambda one: -sum(one.by_kind.values()))),
        sources=sources | dict(profile.sources),
    )
    arch = profile.architecture
    # Another GPU can only be modelled.
    if not (arch and arch.target == compilation["target"]):
        return profile
    return sectors.in_place_of_model(profile, arch, by_line=bool(by_line) and has_same_lines)


def _has_same_lines(profile: Profile, sources: Mapping[str, list[str]]) -> bool:
    """The source's accesses may be of another replay, which found other files for the same text."""
    return profile.sources.keys() >= sources.keys() or sources.keys() >= {one.file for one in profile.lines}


def _counts(rows: Sequence[Row]) -> InstructionCounts:
    by_kind: Counter[str | None] = Counter()
    for row in rows:
        by_kind[kind_of(row["opcode"])] += row["waves"]
    lanes = sum(row["lanes"] for row in rows) / by_kind.total()
    return InstructionCounts({kind: by_kind[kind] for kind in KINDS}, lanes)
