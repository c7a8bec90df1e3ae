"""What the layer keeps of a launch so that it can run again without the application."""

from pyanalysis.trace.schema.table import BOOL, BYTES, CHOICE, I64, NATURAL, TEXT, U32, U64, Column, Table

CHECKPOINTS = Table(
    "checkpoints",
    "A launch that was chosen for a checkpoint, written once the driver has accepted it",
    (
        Column("id", U32, "Rises in the order of choosing"),
        Column("command", U64, "The launch's row in `commands`"),
        Column("shape", U32, "Its kernel object and range"),
        Column("device", U32, "The device's object"),
        Column("launch_index", I64, "Earlier launches of that kernel name in the process"),
        Column("enqueue_ns", I64, "Host time that taking it added to the enqueue"),
    ),
)

CHECKPOINT_ENDS = Table(
    "checkpoint_ends",
    "How a checkpoint ended. One with no row here was still being stored when the process died. "
    "One that gave way to another later has a second row, which holds",
    (
        Column("checkpoint", U32, "Its id"),
        Column("outcome", CHOICE, "Whether it can be replayed", choices=("stored", "skipped")),
        Column("reason", TEXT, "Why it was skipped", nullable=True),
        Column(
            "stored_bytes",
            I64,
            "Disk that it took; contents already in the trace take none. Negative where it gave way",
        ),
        Column("copy_ns", I64, "Device time of its copies", nullable=True),
        Column("store_ns", I64, "Time that the layer's own thread spent storing it"),
        Column("wait_ns", I64, "The part of that for which the application was kept waiting"),
        Column("needed_budget_bytes", I64, "The budget that would do, if it was skipped for that", True),
    ),
)

ARGUMENT_KINDS = ("value", "no-value", "buffer", "image", "sampler", "pointer")

CHECKPOINT_ARGUMENTS = Table(
    "checkpoint_arguments",
    "An argument of a checkpointed launch",
    (
        Column("checkpoint", U32, "The checkpoint's id"),
        Column("index", U32, "Its position, from 0"),
        Column(
            "kind",
            CHOICE,
            "`no-value` is a `__local` size or a NULL buffer; `pointer` is SVM or USM",
            choices=ARGUMENT_KINDS,
        ),
        Column(
            "bytes",
            I64,
            "Size of the value, the `__local` array or the memory that it reaches",
            bounds=NATURAL,
        ),
        Column("value", BYTES, "A value's bytes", nullable=True),
        Column("memory", U32, "The `index` of the memory that it lies in; null for NULL", nullable=True),
        Column("offset", I64, "Where it starts in that memory", nullable=True),
        Column("object", U32, "The application's object", nullable=True),
        Column("flags", U64, "That object's memory flags", nullable=True),
        Column("image_type", U32, "CL_MEM_TYPE", nullable=True),
        Column("image_order", U32, "The format's channel order", nullable=True),
        Column("image_data_type", U32, "The format's channel type", nullable=True),
        Column("image_width", U64, "In pixels", nullable=True),
        Column("image_height", U64, "0 in one dimension", nullable=True),
        Column("image_depth", U64, "0 in fewer than three dimensions", nullable=True),
        Column("image_layers", U64, "An array's size, else 0", nullable=True),
        Column("image_row_bytes", U64, "Row pitch of an image that views a buffer", nullable=True),
        Column("sampler_normalized", BOOL, "CL_SAMPLER_NORMALIZED_COORDS", nullable=True),
        Column("sampler_addressing", U32, "CL_SAMPLER_ADDRESSING_MODE", nullable=True),
        Column("sampler_filter", U32, "CL_SAMPLER_FILTER_MODE", nullable=True),
    ),
)

MEMORY_KINDS = ("buffer", "image", "svm", "usm")

CHECKPOINT_MEMORIES = Table(
    "checkpoint_memories",
    "A stretch of memory that a checkpointed launch can reach. Arguments that overlap share one",
    (
        Column("checkpoint", U32, "The checkpoint's id"),
        Column("index", U32, "From 0 in each checkpoint"),
        Column("kind", CHOICE, "An image's pixels are stored without padding", choices=MEMORY_KINDS),
        Column("bytes", I64, "Its size"),
        Column("origin", U64, "Its offset in the whole buffer, or the address of an SVM or USM block"),
        Column("host_visible", BOOL, "Whether the host could use it while the kernel ran"),
    ),
)

SNAPSHOTS = Table(
    "snapshots",
    "A piece of a memory, as the kernel found it and as it left it",
    (
        Column("checkpoint", U32, "The checkpoint's id"),
        Column("memory", U32, "The memory's `index`"),
        Column("offset", I64, "Where the piece starts"),
        Column("before", TEXT, "The blob of its content before the launch"),
        Column("after", TEXT, "And after"),
        Column("page_offset", U32, "On a CPU, where in a page the application's buffer started", True),
    ),
)

INCLUDES = Table(
    "includes",
    "An `#include` line of a build's source, and a file that it named at the time. A macro can name several",
    (
        Column("build", U32, "The build or compile"),
        Column("parent", BYTES, "The `path` of the file that has the line; null for the source", True),
        Column("line", U32, "The line's number there"),
        Column("path", BYTES, "The included file's name, as a label: it is never opened"),
        Column("code", TEXT, "The blob of its content"),
        Column("spelling", BYTES, "The name after macro expansion, in quotes or angle brackets", True),
    ),
)

BINARIES = Table(
    "binaries",
    "A binary that the application fetched from a built program, as kernel caches do",
    (
        Column("build", U32, "The build that made it"),
        Column("code", TEXT, "The name that its blob would have; the content is not stored"),
    ),
)
