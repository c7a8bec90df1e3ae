"""What the probes in a kernel's PTX counted, over the whole range."""

import pyarrow as pa

from pyanalysis.trace.schema.table import BYTES, I64, TEXT, U32, U64, Column, Table

_PLACE = (
    Column("file", TEXT, "The user's file that it was compiled from", nullable=True),
    Column("line", U32, "The line there; for inlined code, the innermost", nullable=True),
)

COMPILATION = Table(
    "compilation",
    "The PTX that was counted; there is one",
    (
        Column("target", TEXT, "The GPU that ran it, such as `sm_90`"),
        Column("why_no_lines", TEXT, "Why no instruction has a line", nullable=True),
    ),
)

INSTRUCTIONS = Table(
    "compiled_instructions",
    "One line's PTX instructions of one opcode",
    (
        *_PLACE,
        Column("opcode", TEXT, "With its suffixes, as in `fma.rn.f32`"),
        Column("waves", I64, "Times that a wave reached one of them"),
        Column("lanes", I64, "Times that a work-item did"),
    ),
)

ACCESSES = Table(
    "compiled_accesses",
    "A PTX instruction that reached global memory, or constant memory by way of L1",
    (
        Column("id", U32, "In the order of the code"),
        *_PLACE,
        Column("opcode", TEXT, "With its suffixes, which give its kind and width"),
        Column("block", U32, "Shared by the instructions of one stretch of straight-line code"),
        Column("arguments", pa.list_(U32), "The arguments whose memory it was seen to reach"),
        Column("requests", I64, "Times that a wave made the access"),
        Column("lanes", I64, "Times that a work-item did"),
        Column("addresses", I64, "The distinct addresses of each request, summed"),
        Column("sectors", I64, "The 32-byte sectors of each request, summed"),
        Column("fewest_sectors", I64, "What they would be, were each request's addresses packed and aligned"),
    ),
)

EXAMPLES = Table(
    "compiled_examples",
    "The request with the most sectors that one of a few waves made at one access",
    (
        Column("access", U32, "Its id"),
        Column("wave", U32, "The same for one wave's examples"),
        Column("lanes", U64, "Bit n is set if lane n took part"),
        Column("addresses", pa.list_(U64), "One for each set bit, lowest first"),
    ),
)

SOURCES = Table(
    "compiled_sources",
    "A file that `compiled_instructions` refers to",
    (Column("file", TEXT, "Its name there"), Column("text", BYTES, "Its content")),
)

TABLES = (COMPILATION, INSTRUCTIONS, ACCESSES, EXAMPLES, SOURCES)
