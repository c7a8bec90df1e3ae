"""What `clprof compile` has stored of a kernel: counts and machine code, for each instruction set."""

from dataclasses import replace
from pathlib import Path

from pyanalysis.architectures import Architecture
from pyanalysis.profile.occupancy import ListedInstruction, ResourceFigures
from pyanalysis.profile.profile import Profile
from pyanalysis.profile.relocation import Relocation
from pyanalysis.sections.occupancy.tables import RESOURCES
from pyanalysis.trace.checkpoints import Checkpoint
from pyanalysis.trace.schema.table import BOOL, BYTES, TEXT, U32, Column, Table
from pyanalysis.trace.storage import folder
from pyanalysis.trace.storage.streams import Problems, TableFolder

_AS_IN_REPLAY = (
    *("registers", "scalar_registers", "private_bytes", "spill_bytes"),
    *("wave_size", "barriers", "half_unit"),
)
COUNTS = Table(
    "offline_counts",
    "What a kernel needs of a compute unit, as that architecture's compiler built it",
    (
        *RESOURCES.select(_AS_IN_REPLAY).columns,
        Column("local_bytes", U32, "Local memory of a work-group, without arguments", nullable=True),
        Column("max_work_group_size", U32, "The largest work-group that it was built for", nullable=True),
        Column("has_local_arguments", BOOL, "Whether it takes a `__local` pointer", nullable=True),
        Column("source", TEXT, "The compiler and its version"),
        Column("reason", TEXT, "Why there are no counts, such as the compiler's first error", nullable=True),
    ),
)
CODE = Table(
    "offline_code",
    "An instruction of the compiler's listing, in order. A branch to the one with index 42 says `@002a`",
    (
        Column("text", TEXT, "As the compiler wrote it"),
        Column("file", TEXT, "The file that it was compiled from", nullable=True),
        Column("line", U32, "The line there", nullable=True),
        Column("is_spill", BOOL, "Whether it stores or reloads a spilled register"),
    ),
)
SOURCES = Table(
    "offline_sources",
    "A file that `offline_code` refers to",
    (Column("file", TEXT, "Its name"), Column("text", BYTES, "Its content")),
)
TABLES = (COUNTS, CODE, SOURCES)


def folder_of(trace: Path, target: str, kernel_id: str, problems: Problems) -> TableFolder:
    path = trace / folder.OFFLINE / target / kernel_id
    for step in (path.parent.parent, path.parent, path):
        if step.is_symlink():
            folder.own(step)
    return TableFolder(path, problems)


def with_counts(replayed: ResourceFigures, checkpoint: Checkpoint, arch: Architecture) -> ResourceFigures:
    """The stored counts for `arch`, unless the replay's driver has given its own."""
    # Results outside the trace are `try`'s, whose source or options may be others.
    if checkpoint.results:
        return replayed
    process = checkpoint.process
    stored = folder_of(process.path.parent, arch.target, checkpoint.kernel.id, process.problems)
    row = next(iter(stored.rows(COUNTS)), None)
    is_own = replayed.target == arch.target
    if row is None or (is_own and replayed.registers is not None):
        return replayed
    if row["reason"]:
        return replace(replayed, compile_error=f"{row['source']}: {row['reason']}")
    if is_own and replayed.wave_size not in (None, row["wave_size"]):
        error = f"the driver runs waves of {replayed.wave_size}, and {row['source']} built for another size"
        return replace(replayed, compile_error=error)
    # A NULL buffer has no value either, so only a kernel that has both kinds is a few bytes off.
    sizes = (one.size_bytes for one in checkpoint.arguments if one.kind == "no-value")
    arguments = 0 if row.pop("has_local_arguments") is False else sum(sizes)
    row["local_bytes"] = None if row["local_bytes"] is None else row["local_bytes"] + arguments
    return replace(
        replayed, **row, target=arch.target, compiler=row["source"], origin="model", offline=stored
    )


def with_code(profile: Profile) -> Profile | None:
    """The profile with the stored machine code in place of the sampled. None if there is none."""
    stored = profile.resources.offline
    if stored is None or not (rows := stored.rows(CODE)):
        return None
    moved = Relocation(profile.sources, stored.rows(SOURCES))
    code = (
        ListedInstruction(index, row["text"], row["file"], row["line"], 0, {}, row["is_spill"])
        for index, row in enumerate(map(moved.row, rows))
    )
    return replace(profile, machine_code=tuple(code), sources=moved.sources)
