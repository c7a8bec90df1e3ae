"""What the driver and its binary say of the compiled kernel."""

from pyanalysis.trace.schema.table import BOOL, I64, NATURAL, TEXT, U32, Column, Table

RESOURCES = Table(
    "resources",
    "What the kernel needs of a compute unit, as built for the replay's device. What is not known is null",
    (
        Column("registers", U32, "Registers of a work-item; on Intel, of a hardware thread", nullable=True),
        Column("scalar_registers", U32, "AMD's scalar registers of a wave, VCC included", nullable=True),
        Column("local_bytes", I64, "Local memory of a work-group, arguments included", True, bounds=NATURAL),
        Column("private_bytes", I64, "Memory behind a work-item's stack and spills", True, bounds=NATURAL),
        Column("spill_bytes", I64, "Registers that the compiler moved to memory", True, bounds=NATURAL),
        Column("wave_size", U32, "Work-items in a wave, where the compiler chooses", nullable=True),
        Column("barriers", U32, "Hardware barriers that it uses", nullable=True),
        Column("half_unit", BOOL, "Whether an RDNA kernel was built for CU mode", nullable=True),
        Column("target", TEXT, "The architecture that the register counts hold for", nullable=True),
        Column("source", TEXT, "Where the counts and the wave size were read", nullable=True),
        Column("reason", TEXT, "Why there is no register count", nullable=True),
        Column(
            "has_required_size", BOOL, "Whether `reqd_work_group_size` fixes its local size", nullable=True
        ),
    ),
)
