"""What replay found out about a checkpoint."""

from pyanalysis.trace.schema.table import BOOL, CHOICE, I64, NATURAL, TEXT, U32, U64, Column, Table

STATUSES = ("identical", "differs", "not-repeatable", "skipped", "failed")
LOCAL_SIZE_SOURCES = ("application", "required", "probed")

_WHERE = (
    Column("device", TEXT, "The name of the device that it ran on", nullable=True),
    Column("platform", TEXT, "That device's platform", nullable=True),
    Column("driver_version", TEXT, "Its driver's version", nullable=True),
    Column("same_device", BOOL, "Whether the application ran on a device of that name", nullable=True),
    *(Column(f"local_{axis}", U64, "The local size that was given or found", True) for axis in "xyz"),
    Column(
        "local_size_source",
        CHOICE,
        "`required` is the kernel's attribute; `probed` is the driver's choice for that range",
        nullable=True,
        choices=LOCAL_SIZE_SOURCES,
    ),
)

SECTIONS = Table(
    "sections",
    "How the pass ended whose results a section holds, and where it ran",
    (
        Column("name", TEXT, "The section"),
        Column("status", CHOICE, "How it ended", choices=("measured", "partial", *STATUSES)),
        Column("reason", TEXT, "Why that is neither `measured` nor `identical`", nullable=True),
        *_WHERE,
    ),
)

VERDICTS = Table(
    "verdicts",
    "The `timing` and `accesses` rows of `sections`, as one row",
    (
        Column("status", CHOICE, "The timing passes against the application's output", choices=STATUSES),
        Column("reason", TEXT, "Why that is not `identical`", nullable=True),
        Column("instrumented_status", CHOICE, "The same for the instrumented passes", True, STATUSES),
        Column("instrumented_reason", TEXT, "Why that is not `identical`", nullable=True),
        *_WHERE,
    ),
)

PASS_KINDS = ("warm-up", "plain", "race-check", "strict", "instrumented", "counters", "samples", "other")

PASSES = Table(
    "passes",
    "One run of the kernel from the restored checkpoint, in order",
    (
        Column("index", U32, "From 0"),
        Column("kind", CHOICE, "Only `plain` passes count towards the kernel's time", choices=PASS_KINDS),
        Column(
            "device_ns",
            I64,
            "Event start to end; null if the driver's times are invalid",
            True,
            bounds=NATURAL,
        ),
        Column("matches", BOOL, "Whether it left what the application got"),
        Column("restored_bytes", I64, "What had to be restored before it"),
        Column("section", TEXT, "The section that ran it", nullable=True),
    ),
)

REPLAY_TABLES = (SECTIONS, VERDICTS, PASSES)
"""The tables that all sections share. Each section defines its own besides."""
