"""NVIDIA's OpenCL driver."""

from typing import TYPE_CHECKING

from pyanalysis.rounding import round_up

if TYPE_CHECKING:
    import pyopencl as cl

_GROUP_REGISTERS = 1 << 16
_ALLOCATED_ITEMS = 128
_ALLOCATED_REGISTERS = 8


def drives(device: "cl.Device") -> bool:
    """Whether this is NVIDIA's own driver, not Mesa's or PoCL's for the same GPU."""
    return "cl_nv_compiler_options" in device.extensions


def max_registers(group_items: int) -> int:
    """The most registers with which a kernel still launches in work-groups of that size."""
    items = round_up(group_items, _ALLOCATED_ITEMS)
    return _GROUP_REGISTERS // items // _ALLOCATED_REGISTERS * _ALLOCATED_REGISTERS


def max_group_items(registers: int) -> int:
    return _GROUP_REGISTERS // registers // _ALLOCATED_ITEMS * _ALLOCATED_ITEMS
