"""What the instrumented passes of a replay measured. Nothing here depends on an architecture."""

import pyarrow as pa

from pyanalysis.trace.schema.table import BOOL, BYTES, CHOICE, I64, TEXT, U32, U64, Column, Table

ACCESS_KINDS = ("load", "store", "atomic")
BRANCH_KINDS = ("if", "loop", "switch", "select")
SITE_KINDS = (*ACCESS_KINDS, *BRANCH_KINDS, "flops", "uncounted")
SPACES = ("global", "constant", "local", "image")
PRECISIONS = ("half", "single", "double")


INSTRUMENTATION = Table(
    "instrumentation",
    "The outcome of rewriting and running the kernel; there is one",
    (
        Column("failure", TEXT, "Why there are no sites; null on success", nullable=True),
        Column("file", TEXT, "Where the failure lies", nullable=True),
        Column("line", U32, "Its line there", nullable=True),
        Column("seed", U32, "What chose the sample", nullable=True),
        Column("distinct_bytes_read", I64, "Bytes of the arguments' global memory that were read", True),
        Column("distinct_bytes_written", I64, "And those that were written", nullable=True),
        Column("distinct_bytes", I64, "And those that were read or written", nullable=True),
        Column("outside_accesses", I64, "Global accesses that lay in no argument's memory", nullable=True),
        Column(
            "agrees_with",
            CHOICE,
            "If the output `differs`, the build without probes that gives it too",
            True,
            ("plain", "strict", "unoptimised"),
        ),
        Column("unguards_barriers", BOOL, "Whether barriers were taken out from under their guards", True),
    ),
)

SITES = Table(
    "sites",
    "An access, a branch or a line's arithmetic in the source, with exact counts over the whole range",
    (
        Column("id", U32, "From 0"),
        Column(
            "kind",
            CHOICE,
            "`select` is `?:`, `&&` or `||`; an `if` that leaves a loop is `loop`",
            choices=SITE_KINDS,
        ),
        Column("file", TEXT, "The user's file"),
        Column("line", U32, "From 1"),
        Column("column", U32, "From 1, in characters; that of the macro's name for what a macro wrote"),
        Column("function", TEXT, "The function that it lies in"),
        Column("text", TEXT, "The expression as written"),
        Column("executions", I64, "Times that a work-item reached it; for `flops`, operations"),
        Column("space", CHOICE, "An access's address space", nullable=True, choices=SPACES),
        Column("variable", TEXT, "The variable that an access starts from", nullable=True),
        Column("bytes", I64, "Bytes that an access asked for in all", nullable=True),
        Column("width", U32, "Bytes that one work-item asks for; null for images and group copies", True),
        Column("offset", U32, "Where those lie in the struct or vector that is indexed", nullable=True),
        Column("alignment", U32, "The alignment that the compiler knows that object to have", nullable=True),
        Column("block", U32, "Shared by the accesses of one stretch of straight-line code", nullable=True),
        Column("epoch", U32, "Shared by those to one object that a compiler may merge", True),
        Column(
            "is_out_of_bounds", BOOL, "Whether a global access ever missed all memory that it may use", True
        ),
        Column("taken", I64, "Times that a branch's condition held", nullable=True),
        Column("is_short", BOOL, "Whether a branch guards so little that compilers do not branch", True),
        Column("precision", CHOICE, "Of `flops`", nullable=True, choices=PRECISIONS),
        Column("reason", TEXT, "Why the bytes of an `uncounted` site are unknown", nullable=True),
    ),
)

ACCESSES = Table(
    "accesses",
    "A sampled slice of 64 work-items executing one site together, on one call path and loop iteration",
    (
        Column("site", U32, "The site's id"),
        Column("group", U32, "The work-group's linear id"),
        Column("slice", U32, "Its work-items have linear local ids from 64 times this"),
        Column("step", U32, "A hash of the call path and the loop iterations"),
        Column("lanes", U64, "Bit n is set if the slice's nth work-item took part"),
        Column("region", U32, "The region that the first of them reached", nullable=True),
        Column("addresses", pa.list_(U64), "One for each set bit, lowest first; for a branch, the way taken"),
    ),
)

REGIONS = Table(
    "regions",
    "A pointer argument or `__local` variable. Each whole buffer is given an aligned address of its own",
    (
        Column("id", U32, "From 0"),
        Column("name", TEXT, "Its name in the kernel"),
        Column("argument", U32, "Its index, if it is an argument", nullable=True),
        Column("space", CHOICE, "Its address space", choices=SPACES),
        Column("address", U64, "Where it starts, in the terms of `accesses`"),
        Column("written_bytes", I64, "Distinct bytes written to it, for global memory", nullable=True),
    ),
)

SOURCES = Table(
    "sources",
    "A file that holds a function which the kernel reaches",
    (
        Column("file", TEXT, "Its name in `sites`"),
        Column("text", BYTES, "Its content"),
    ),
)

FUNCTIONS = Table(
    "functions",
    "The kernel, which comes first, or a function that it reaches",
    (
        Column("name", TEXT, "Its name"),
        Column("file", TEXT, "Where its definition starts"),
        Column("first_line", U32, "From 1"),
        Column("last_line", U32, "Its last line in that file"),
    ),
)

TABLES = (INSTRUMENTATION, SITES, ACCESSES, REGIONS, SOURCES, FUNCTIONS)
