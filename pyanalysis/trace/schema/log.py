"""What the layer logs. Host times are on CLOCK_MONOTONIC; ids start at 1 and hold within one process."""

from pyanalysis.trace.command_kinds import COMMAND_KINDS
from pyanalysis.trace.schema.table import (
    BOOL,
    BYTES,
    CHOICE,
    FUNCTION,
    I32,
    I64,
    NATURAL,
    TEXT,
    U8,
    U32,
    U64,
    Column,
    Table,
)

PROCESS = Table(
    "process",
    "The process, written at its first OpenCL call",
    (
        Column("pid", U32, "Process id"),
        Column("parent_pid", U32, "Its parent's"),
        Column("host", TEXT, "The machine's name"),
        Column("rank", I32, "MPI rank", nullable=True),
        Column("ranks", I32, "Ranks in the job", nullable=True),
        Column("command", BYTES, "The command line, each word ended by a NUL"),
        Column("directory", BYTES, "The working folder"),
        Column("start_ns", I64, "When recording began", bounds=NATURAL),
        Column("start_unix_ns", I64, "The same moment on the calendar"),
        Column(
            "way_in", TEXT, "How the first call arrived: `layer`, `icd`, `preload`, or `control` for a range"
        ),
    ),
)

NOTES = Table(
    "notes",
    "Something that the layer has to say: that the process ended in order, or what it left out and why",
    (
        Column("time_ns", I64, "When"),
        Column("code", TEXT, "What happened; `exit` marks a complete process"),
        Column("object", U32, "The object concerned", nullable=True),
        Column("value", I64, "A count, size or error code that goes with it", nullable=True),
        Column("message", TEXT, "A sentence for the user"),
    ),
)

CALLS = Table(
    "calls",
    "A call that returned",
    (
        Column("function", FUNCTION, "Its name"),
        Column("thread", U32, "The kernel's id of the calling thread"),
        Column("start_ns", I64, "When it began; with `thread`, this identifies the call"),
        Column("duration_ns", I64, "How long it took"),
        Column("result", I32, "Its error code, returned or given through `errcode_ret`; 0 is success"),
        Column("arguments", BYTES, "Its arguments, outputs and return value, as MessagePack values"),
    ),
)

IN_FLIGHT = Table(
    "in_flight",
    "A slot in which a thread publishes a call that it is inside; rewritten in place",
    (
        Column("function", FUNCTION, "The call's name"),
        Column("thread", U32, "The calling thread"),
        Column("start_ns", I64, "When it began; 0 while the slot is free"),
    ),
)


COMMANDS = Table(
    "commands",
    "A command, written before it is forwarded to the driver",
    (
        Column("id", U64, "Unique in the process, in no particular order"),
        Column("function", FUNCTION, "The call that enqueued it"),
        Column("thread", U32, "That call's thread"),
        Column("enqueue_ns", I64, "That call's `start_ns`"),
        Column("kind", CHOICE, "What it does", choices=COMMAND_KINDS),
        Column("queue", U32, "The queue's object; 0 for a handle that is no known queue"),
        Column("shape", U32, "A launch's row in `shapes`", nullable=True),
        Column("bytes", I64, "Bytes that it moves, fills or maps", nullable=True),
        Column("timed", BOOL, "Whether the layer asked for its times"),
    ),
)

COMPLETIONS = Table(
    "completions",
    "How a command ended. A timed command with no row here had not been seen to end",
    (
        Column("command", U64, "Its id"),
        Column(
            "outcome",
            CHOICE,
            "`rejected` means that the enqueue failed, so nothing ran",
            choices=("completed", "failed", "rejected", "unfinished"),
        ),
        Column("status", I32, "The event's execution status, or the enqueue's error"),
        Column("queued_ns", I64, "As the driver gave it, on the device's clock", nullable=True),
        Column("submit_ns", I64, "Likewise", nullable=True),
        Column("start_ns", I64, "Likewise", nullable=True),
        Column("end_ns", I64, "Likewise", nullable=True),
        Column("observed_ns", I64, "A host time by which it had ended"),
    ),
)

SHAPES = Table(
    "shapes",
    "A kernel object and a range, shared by the launches that use them. Equal rows may repeat under new ids",
    (
        Column("id", U32, "What `commands.shape` refers to"),
        Column("kernel", U32, "The kernel's object; 0 for a handle that is no known kernel"),
        Column("dimensions", U8, "1 to 3; the sizes of the other dimensions are 1, and their offsets 0"),
        *(Column(f"global_{axis}", U64, "Global size") for axis in "xyz"),
        *(Column(f"local_{axis}", U64, "Local size; null if left to the driver", True) for axis in "xyz"),
        *(Column(f"offset_{axis}", U64, "Global offset") for axis in "xyz"),
    ),
)

OBJECT_KINDS = (
    "platform",
    "device",
    "context",
    "queue",
    "buffer",
    "image",
    "pipe",
    "sampler",
    "program",
    "kernel",
    "svm",
    "usm",
    "command-buffer",
    "semaphore",
)

OBJECTS = Table(
    "objects",
    "An object's creation. Events are too many to list: they appear in the calls' arguments",
    (
        Column("id", U32, "One sequence for all kinds; never reused"),
        Column("kind", CHOICE, "What it is", choices=OBJECT_KINDS),
        Column("handle", U64, "Its handle or address, which the driver may reuse"),
        Column("function", FUNCTION, "The call that made or first showed it"),
        Column("thread", U32, "That call's thread"),
        Column("created_ns", I64, "That call's `start_ns`"),
        Column(
            "parent",
            U32,
            "A kernel's program, a view's memory, a command buffer's queue, else the context",
            nullable=True,
        ),
        Column("device", U32, "A queue's device", nullable=True),
        Column("build", U32, "A kernel's rows in `builds`", nullable=True),
        Column("name", TEXT, "A kernel's name", nullable=True),
        Column("bytes", I64, "Size of memory", nullable=True),
        Column("flags", U64, "Memory flags or queue properties, as the application gave them", nullable=True),
    ),
)

DEVICES = Table(
    "devices",
    "What offline analysis needs of a device. What the driver does not answer is null",
    (
        Column("id", U32, "Its object"),
        Column("name", TEXT, "CL_DEVICE_NAME"),
        Column("platform", TEXT, "CL_PLATFORM_NAME", nullable=True),
        Column("vendor", TEXT, "CL_DEVICE_VENDOR", nullable=True),
        Column("vendor_id", U32, "CL_DEVICE_VENDOR_ID", nullable=True),
        Column("type", U64, "CL_DEVICE_TYPE", nullable=True),
        Column("version", TEXT, "CL_DEVICE_VERSION", nullable=True),
        Column("driver_version", TEXT, "CL_DRIVER_VERSION", nullable=True),
        Column("extensions", TEXT, "CL_DEVICE_EXTENSIONS", nullable=True),
        Column("compute_units", U32, "CL_DEVICE_MAX_COMPUTE_UNITS", nullable=True),
        Column("clock_mhz", U32, "CL_DEVICE_MAX_CLOCK_FREQUENCY", nullable=True),
        Column("max_work_group_size", U64, "CL_DEVICE_MAX_WORK_GROUP_SIZE", nullable=True),
        Column("global_bytes", U64, "CL_DEVICE_GLOBAL_MEM_SIZE", nullable=True),
        Column("cache_bytes", U64, "CL_DEVICE_GLOBAL_MEM_CACHE_SIZE", nullable=True),
        Column("local_bytes", U64, "CL_DEVICE_LOCAL_MEM_SIZE", nullable=True),
        Column("timer_resolution_ns", U64, "CL_DEVICE_PROFILING_TIMER_RESOLUTION", nullable=True),
        Column("nvidia_major", U32, "CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV", nullable=True),
        Column("nvidia_minor", U32, "CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV", nullable=True),
        Column("nvidia_group_registers", U32, "CL_DEVICE_REGISTERS_PER_BLOCK_NV", nullable=True),
        Column("amd_board", TEXT, "CL_DEVICE_BOARD_NAME_AMD", nullable=True),
        Column("amd_wave_size", U32, "CL_DEVICE_WAVEFRONT_WIDTH_AMD", nullable=True),
        Column("intel_device_id", U32, "CL_DEVICE_ID_INTEL", nullable=True),
        Column("intel_ip_version", U32, "CL_DEVICE_IP_VERSION_INTEL", nullable=True),
        Column("pci_address", TEXT, "As `0000:3b:00.0`", nullable=True),
        Column("uuid", TEXT, "CL_DEVICE_UUID_KHR in hexadecimal", nullable=True),
        Column("pose", TEXT, "The architecture that it posed as; the other columns are true", nullable=True),
    ),
)

BUILDS = Table(
    "builds",
    "One build, compile or link of a program, for one device",
    (
        Column("id", U32, "Shared by the rows of one call"),
        Column("program", U32, "The program's object"),
        Column("device", U32, "The device's object"),
        Column("step", CHOICE, "Which call it was", choices=("build", "compile", "link")),
        Column(
            "form",
            CHOICE,
            "What the program was made from",
            choices=("source", "binary", "il", "built-in", "linked"),
        ),
        Column("code", TEXT, "The blob of that source, binary or IL", nullable=True),
        Column("identity", TEXT, "A hash of the code with its includes, headers, linked parts or constants"),
        Column("options", BYTES, "The application's options"),
        Column("directory", BYTES, "The working folder, against which `-I` is resolved"),
        Column("start_ns", I64, "The call's `start_ns`"),
        Column("result", I32, "The call's error code"),
        Column("log", TEXT, "The blob of a failed build's log", nullable=True),
    ),
)

BUILD_INPUTS = Table(
    "build_inputs",
    "A header given to a compile, or a part given to a link",
    (
        Column("build", U32, "The compile or link"),
        Column("name", BYTES, "A header's include name", nullable=True),
        Column("code", TEXT, "The blob of a header, or of a part that was loaded as a binary", nullable=True),
        Column("part", U32, "The build that made a linked part", nullable=True),
    ),
)

BUILD_CONSTANTS = Table(
    "build_constants",
    "A specialisation constant that the application gave a SPIR-V program before a build",
    (
        Column("build", U32, "The build or compile"),
        Column("id", U32, "The constant's `SpecId`"),
        Column("value", BYTES, "Its bytes"),
    ),
)

RANGES = Table(
    "ranges",
    "The start of a range that the application named",
    (
        Column("id", U64, "Unique in the process"),
        Column("thread", U32, "The thread that began it, and that ends it"),
        Column("depth", U32, "How many of that thread's ranges enclose it"),
        Column("start_ns", I64, "When it began"),
        Column("name", BYTES, "Its name"),
    ),
)

RANGE_ENDS = Table(
    "range_ends",
    "The end of a range. One with no row here was still open when its thread ended",
    (Column("range", U64, "Its id"), Column("end_ns", I64, "When it ended")),
)

PAUSES = Table(
    "pauses",
    "The logging of calls and commands was switched off or on, for all threads",
    (Column("time_ns", I64, "When"), Column("paused", BOOL, "Whether it was off from then on")),
)

CALL_STACKS = Table(
    "call_stacks",
    "Where a call came from, with `--stacks`; written as it begins",
    (
        Column("thread", U32, "The call's thread"),
        Column("start_ns", I64, "The call's `start_ns`"),
        Column("stack", U32, "Its row in `stacks`"),
    ),
)

STACKS = Table(
    "stacks",
    "A stack of the application. Equal rows may repeat under new ids",
    (
        Column("id", U32, "What `call_stacks.stack` refers to"),
        Column("time_ns", I64, "When it was first seen"),
        Column("addresses", BYTES, "Return addresses of 8 bytes, little-endian, from the innermost outwards"),
    ),
)

PYTHON_FRAMES = Table(
    "python_frames",
    "A frame of the Python code that a stack's thread was running",
    (
        Column("stack", U32, "Its row in `stacks`"),
        Column("depth", U32, "Rises from the innermost frame outwards"),
        Column("file", BYTES, "The code's file name, as Python has it"),
        Column("function", BYTES, "The code's name"),
        Column("line", U32, "The line that it had reached"),
    ),
)

MODULES = Table(
    "modules",
    "A program or library in which a stack has a frame. Where two overlap, the later replaced the earlier",
    (
        Column("time_ns", I64, "When it was first seen"),
        Column("bias", U64, "What was added to the addresses in its file"),
        Column("start", U64, "Its lowest address in memory"),
        Column("end", U64, "One past its highest"),
        Column("build_id", TEXT, "Its GNU build id in hexadecimal", nullable=True),
        Column("path", BYTES, "Its file on the recording machine"),
    ),
)

DROPPED_CALLS = Table(
    "dropped_calls",
    "Totals of a function's calls that `--max-size` left out of `calls`; rewritten in place, and may repeat",
    (
        Column("function", FUNCTION, "Its name"),
        Column("count", I64, "Calls that returned"),
        Column("errors", I64, "Those of them that failed"),
        Column("total_ns", I64, "How long they took"),
        Column("blocking_ns", I64, "The part of that in enqueues that were asked to block", nullable=True),
    ),
)

DROPPED_COMMANDS = Table(
    "dropped_commands",
    "Totals of accepted commands that `--max-size` left out of `commands`; rewritten in place",
    (
        Column("kind", CHOICE, "What they do", choices=COMMAND_KINDS),
        Column("device", U32, "Their device's object; 0 if that is not known"),
        Column("kernel", U32, "For launches, a kernel object of the same name, code and options", True),
        Column("count", I64, "How many"),
        Column("bytes", I64, "Bytes that they moved, filled or mapped"),
        Column("timed", I64, "Those that completed with plausible times"),
        Column("device_ns", I64, "The time of these, from start to end"),
    ),
)
