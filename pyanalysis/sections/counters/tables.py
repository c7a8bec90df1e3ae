"""Hardware counters as they were read."""

from pyanalysis.trace.schema.table import BOOL, F64, I64, NATURAL, TEXT, U32, Column, Table

COUNTERS = Table(
    "counters",
    "A hardware counter's total over one launch",
    (
        Column("name", TEXT, "The vendor's name for it"),
        Column("value", F64, "Its value; one below 0 is a misreading", bounds=(-1e30, 1e30)),
        Column("pass_index", U32, "The row of `counter_passes` that it was read in"),
    ),
)
COUNTER_PASSES = Table(
    "counter_passes",
    "A launch during which counters were read, or the one reason why none could be",
    (
        Column("pass_index", U32, "From 0", nullable=True),
        Column("source", TEXT, "What read the counters", nullable=True),
        Column("chip", TEXT, "The source's name for the hardware", nullable=True),
        Column("cache_state", TEXT, "`flushed`: the caches held none of the kernel's data", nullable=True),
        Column("device_ns", I64, "The launch's time in this pass", True, bounds=NATURAL),
        Column("interval_ns", I64, "The time between samples", nullable=True),
        Column("samples", I64, "Samples that were summed", nullable=True),
        Column("output_matches", BOOL, "Whether it left what the application got", nullable=True),
        Column("disturbed", BOOL, "Whether other work on the device was counted too", nullable=True),
        Column("reason", TEXT, "What is missing or doubtful, as a sentence", nullable=True),
    ),
)
