"""Samples of the kernel's machine code, as they were taken."""

from pyanalysis.trace.schema.table import BYTES, CHOICE, I64, TEXT, U32, U64, Column, Table

SAMPLING = Table(
    "sampling",
    "How a launch was sampled; there is one",
    (
        Column("method", CHOICE, "What took the samples", choices=("pc-sampling", "perf", "timer")),
        Column("instruction_set", TEXT, "`sass` for NVIDIA, else the processor's, such as `x86_64`"),
        Column("launches", U32, "The samples are summed over so many"),
        Column("device_ns", I64, "The median time of the code that was sampled", nullable=True),
        Column("why_no_lines", TEXT, "Why no instruction has a line", nullable=True),
        Column("cpu_ns", I64, "On a CPU, the processor time of all threads in one launch", nullable=True),
    ),
)

MACHINE_CODE = Table(
    "machine_code",
    "An instruction of the kernel, or of a function that it calls",
    (
        Column("address", U64, "Unique in the table, and in the order of the code"),
        Column("text", TEXT, "Its disassembly", nullable=True),
        Column("file", TEXT, "The user's file that it was compiled from", nullable=True),
        Column(
            "line", U32, "The line there; for inlined code, the innermost in a user's file", nullable=True
        ),
        Column(
            "control", U32, "For `sass`, its bits from 105 on, which name the scoreboards that it uses", True
        ),
    ),
)

SAMPLES = Table(
    "samples",
    "The samples that fell on one instruction for one reason",
    (
        Column("address", U64, "The instruction; null for samples outside the kernel's code", nullable=True),
        Column(
            "reason", TEXT, "The vendor's name for why the wave stood there; null on a CPU", nullable=True
        ),
        Column("count", I64, "How many"),
        Column(
            "callee_text", TEXT, "On a CPU, what ran in the built-in function that it calls", nullable=True
        ),
    ),
)

CALL_STACKS = Table(
    "call_stacks",
    "On a CPU, one of the calls, inlined or not, through which samples reached an instruction",
    (
        Column("stack", U32, "The same for all the calls that led to those samples"),
        Column("address", U64, "The instruction"),
        Column("count", I64, "How many samples"),
        Column("file", TEXT, "The user's file that has the call"),
        Column("line", U32, "The line there"),
    ),
)

SAMPLED_SOURCES = Table(
    "sampled_sources",
    "A file that `machine_code` refers to",
    (Column("file", TEXT, "Its name there"), Column("text", BYTES, "Its content")),
)

TABLES = (SAMPLING, MACHINE_CODE, SAMPLES, CALL_STACKS, SAMPLED_SOURCES)
