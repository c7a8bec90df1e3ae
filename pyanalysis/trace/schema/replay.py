"""What replay found out about a checkpoint."""

from pyanalysis.trace.schema.table import BOOL, CHOICE, I64, TEXT, U32, U64, Column, Table

STATUSES = ("identical", "differs", "not-repeatable", "skipped", "failed")
LOCAL_SIZE_SOURCES = ("application", "required", "probed")

VERDICTS = Table(
    "verdicts",
    "A checkpoint's replay, in one row",
    (
        Column("status", CHOICE, "The plain passes against the application's output", choices=STATUSES),
        Column("reason", TEXT, "Why that is not `identical`", nullable=True),
        Column("instrumented_status", CHOICE, "The same for the instrumented passes", True, STATUSES),
        Column("instrumented_reason", TEXT, "Why that is not `identical`", nullable=True),
        Column("device", TEXT, "The name of the device that it ran on", nullable=True),
        Column("platform", TEXT, "That device's platform", nullable=True),
        Column("driver_version", TEXT, "Its driver's version", nullable=True),
        Column("same_device", BOOL, "Whether the application ran on a device of that name", nullable=True),
        *(Column(f"local_{axis}", U64, "Local size of the instrumented passes", True) for axis in "xyz"),
        Column(
            "local_size_source",
            CHOICE,
            "`required` is the kernel's attribute; `probed` is the driver's choice for that range",
            nullable=True,
            choices=LOCAL_SIZE_SOURCES,
        ),
    ),
)

PASS_KINDS = ("warm-up", "plain", "instrumented", "counters")

PASSES = Table(
    "passes",
    "One run of the kernel from the restored checkpoint, in order",
    (
        Column("index", U32, "From 0"),
        Column("kind", CHOICE, "Only `plain` passes count towards the kernel's time", choices=PASS_KINDS),
        Column("device_ns", I64, "Event start to end; null if the driver's times are invalid", nullable=True),
        Column("matches", BOOL, "Whether it left what the application got"),
        Column("restored_bytes", I64, "What had to be put back before it"),
    ),
)

REPLAY_TABLES = (VERDICTS, PASSES)
