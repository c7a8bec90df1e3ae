"""Instructions by kind, and exact sectors in place of those that were modelled from the source."""

from collections import Counter, defaultdict
from collections.abc import Sequence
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
    profile = replace(
        profile,
        instructions=_counts(rows),
        instructions_by_line=tuple(sorted(lines, key=lambda one: -sum(one.by_kind.values()))),
        sources=sources | dict(profile.sources),
    )
    arch = profile.architecture
    # Another GPU can only be modelled.
    return (
        sectors.in_place_of_model(profile, arch) if arch and arch.target == compilation["target"] else profile
    )


def _counts(rows: Sequence[Row]) -> InstructionCounts:
    by_kind: Counter[str | None] = Counter()
    for row in rows:
        by_kind[kind_of(row["opcode"])] += row["waves"]
    lanes = sum(row["lanes"] for row in rows) / by_kind.total()
    return InstructionCounts({kind: by_kind[kind] for kind in KINDS}, lanes)
