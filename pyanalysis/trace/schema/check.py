"""What `clprof check` found out about a checkpoint."""

from pyanalysis.trace.schema.table import BOOL, CHOICE, I64, NATURAL, TEXT, U32, Column, Table

FAULT_KINDS = ("data-race", "barrier-divergence", "out-of-bounds", "uninitialised-read")
OPERATIONS = ("read", "write", "atomic", "access", "barrier", "copy")

COVERAGE = Table(
    "coverage",
    "How much of the launch `check` simulated; there is one",
    (
        Column("work_groups", I64, "The launch's work-groups", nullable=True, bounds=NATURAL),
        Column("work_items", I64, "The launch's work-items", nullable=True, bounds=NATURAL),
        Column("checked_groups", I64, "The work-groups that ran, whole or in part", bounds=NATURAL),
        Column("checked_items", I64, "The work-items that ran to their end", bounds=NATURAL),
        Column("race_checked_items", I64, "Those that did so under the race detector", bounds=NATURAL),
        Column("chosen_local_size", TEXT, "The local size, if the application left it to the driver", True),
        Column("reason", TEXT, "Why no work-group was checked, or fewer than usual", nullable=True),
    ),
)


def _party(prefix: str, who: str) -> tuple[Column, ...]:
    return (
        Column(f"{prefix}operation", CHOICE, f"What {who} did; `copy` is asynchronous", True, OPERATIONS),
        Column(f"{prefix}work_item", TEXT, "Its global id", nullable=True),
        Column(f"{prefix}file", TEXT, "The user's file", nullable=True),
        Column(f"{prefix}line", U32, "From 1", nullable=True),
        Column(f"{prefix}source", TEXT, "That line's text", nullable=True),
    )


FAULTS = Table(
    "faults",
    "The first error that `check` met of one kind, in one memory, at one line or pair of lines",
    (
        Column("kind", CHOICE, "The id of its finding", choices=FAULT_KINDS),
        Column("space", CHOICE, "The memory's address space", True, ("global", "local", "private")),
        Column("argument", TEXT, "The name of the argument that the memory belongs to", nullable=True),
        Column("offset", I64, "Bytes from the start of that argument or variable", nullable=True),
        Column("argument_bytes", I64, "The argument's size", nullable=True),
        Column("is_image", BOOL, "Whether the argument is an image", nullable=True),
        Column("is_across_groups", BOOL, "Whether a race is between two work-groups", nullable=True),
        Column("arrived", U32, "Work-items that reached a barrier, if the others never did", nullable=True),
        Column("group_items", U32, "Work-items in that work-group", nullable=True),
        *_party("", "a work-item"),
        *_party("other_", "the other work-item of a race or a divergence"),
    ),
)

CHECK_TABLES = (COVERAGE, FAULTS)
