"""Findings from samples of the device that ran the application. Each saves a part of its lines' time."""

from pyanalysis.sections.samples.findings import arithmetic, cpu, memory

RULES = (
    memory.atomic_contention,
    memory.private_memory,
    memory.serial_section,
    arithmetic.double_precision,
    arithmetic.costly_operation,
    cpu.cache_stride,
    cpu.work_group_size,
    cpu.not_vectorised,
)
