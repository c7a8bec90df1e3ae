"""Intel's GPUs. A wave is the sub-group that one hardware thread runs."""

import re
from dataclasses import replace

from pyanalysis.architectures import memory_model, products
from pyanalysis.architectures.architecture import KIB, Architecture, ComputeUnit, LocalMemory, RegisterFile
from pyanalysis.trace.kernels import Device

VENDOR_ID = 0x8086
_REGISTERS = 128
_SIZES = (1, 2, 4, 8, 16, 32, 64)
_MORE_SIZES = (1, 2, 4, 8, 16, 24, 32, 48, 64, 96, 128)


def _unit(
    name: str,
    engines: int,
    threads: int,
    local_kib: int,
    sizes_kib: tuple[int, ...],
    group: int,
    barriers: int,
) -> ComputeUnit:
    sizes = tuple(size * KIB for size in sizes_kib)
    return ComputeUnit(
        name=name,
        partitions=engines,
        wave_slots=engines * threads,
        max_work_group_size=group,
        groups=engines * threads,
        barrier_groups=barriers,
        # Engines of eight threads can give four of them twice the registers.
        registers=RegisterFile(threads * _REGISTERS, _REGISTERS, _REGISTERS * (2 if threads == 8 else 1)),
        local_memory=LocalMemory(local_kib * KIB, sizes[-1], sizes_bytes=sizes),
        compute_units=engines,
    )


_GEN9 = _unit("sub-slice", 8, 7, 64, _SIZES, 256, 32)
_XE_LP = _unit("sub-slice", 16, 7, 64, _SIZES, 512, 64)
_XE_HPG = _unit("Xe-core", 16, 8, 128, _SIZES, 1024, 128)
_SMALL_XE_HPG = _unit("Xe-core", 16, 8, 96, _SIZES, 1024, 128)
_XE_HPC = _unit("Xe-core", 8, 8, 128, _MORE_SIZES, 1024, 64)
_BATTLEMAGE = _unit("Xe-core", 8, 8, 160, _MORE_SIZES, 1024, 64)
_XE3 = replace(_unit("Xe-core", 8, 10, 128, _MORE_SIZES, 1024, 64), registers=RegisterFile(1024, 32, 256))

_ROWS = (
    ("Gen9", _GEN9, (8, 16, 32), "gen9 skl kbl cfl"),
    ("Gen11", _GEN9, (8, 16, 32), "gen11 icl"),
    ("Xe-LP", _XE_LP, (8, 16, 32), "xe-lp gen12 tgl rkl adl dg1"),
    ("Xe-HPG", _XE_HPG, (8, 16, 32), "xe-hpg dg2 flex"),
    ("Xe-HPG", _SMALL_XE_HPG, (8, 16, 32), "dg2-g11"),
    ("Xe-LPG", _SMALL_XE_HPG, (8, 16, 32), "xe-lpg mtl"),
    ("Xe-LPG", _XE_HPG, (8, 16, 32), "arl"),
    ("Xe-HPC", _XE_HPC, (16, 32), "xe-hpc pvc"),
    ("Xe2", _XE_HPC, (16, 32), "xe2 lnl"),
    ("Xe2", _BATTLEMAGE, (16, 32), "bmg"),
    ("Xe3", _XE3, (16, 32), "xe3 ptl wcl"),
)
_CAVEATS = {"arl": "This is Arrow Lake H. The other Arrow Lake parts have the GPU of mtl."}

ARCHITECTURES = tuple(
    Architecture(name, "Intel", family, family.lower(), 16, memory, unit, wave_sizes, _CAVEATS.get(name))
    for family, unit, wave_sizes, names in _ROWS
    for memory in [memory_model.INTEL_GEN if unit is _GEN9 else memory_model.INTEL_XE]
    for name in names.split()
)

# The Atom parts of Gen9 and Gen11 have smaller sub-slices, and are left out.
_BY_IP_VERSION = (
    (9, range(3), "gen9"),
    (9, range(5, 8), "gen9"),
    (11, range(1), "gen11"),
    (12, range(11), "xe-lp"),
    (12, range(56, 57), "dg2-g11"),
    (12, range(55, 58), "dg2"),
    (12, range(60, 62), "pvc"),
    (12, range(70, 74), "xe-lpg"),
    (12, range(74, 75), "arl"),
    (20, range(1, 3), "bmg"),
    (20, range(4, 5), "lnl"),
    (30, range(6), "xe3"),
)
_BY_DEVICE_ID = (
    ("19|59|3e|9b|87c", "gen9"),
    ("8a", "gen11"),
    ("9a|4c8|4c9|46|a7|490", "xe-lp"),
    ("569[345]|56a[56]|56b[01a-d]|56c1|4f8[78]", "dg2-g11"),
    ("56|4f8", "dg2"),
    ("0bd|0b6", "pvc"),
    ("7d[5d]1", "arl"),
    ("7d|b640", "xe-lpg"),
    ("e2", "bmg"),
    ("64", "lnl"),
    ("b0[89ab]|fd8", "xe3"),
)
_ALSO_IN_MESA = {"whl": "gen9", "aml": "gen9", "cml": "gen9", "rpl": "xe-lp"}
_NAMES = frozenset(arch.name for arch in ARCHITECTURES)


def recognise(device: Device) -> str | None:
    if device.vendor_id != VENDOR_ID:
        return None
    return _by_numbers(device) or _by_mesa_name(device.name)


def _by_mesa_name(name: str) -> str | None:
    """Mesa says `Mesa Intel(R) Arc(tm) A380 Graphics (DG2)`. Only the product tells DG2's chips apart."""
    found = re.search(r"\(([A-Z][A-Z0-9]{2})\b[^()]*\)$", name.strip())
    chip = found[1].lower() if found else ""
    if chip == "dg2" and products.architecture_of(name) == "dg2-g11":
        return "dg2-g11"
    return chip if chip in _NAMES else _ALSO_IN_MESA.get(chip)


def _by_numbers(device: Device) -> str | None:
    in_name = re.search(r"\[0x([0-9a-f]{4})\]", device.name)
    device_id = f"{device.intel_device_id:04x}" if device.intel_device_id else in_name[1] if in_name else ""
    for pattern, name in _BY_DEVICE_ID:
        if re.match(pattern, device_id):
            return name
    # Older drivers pack the version differently, in a way that gives 0 here.
    version = device.intel_ip_version or 0
    major, release = version >> 22, version >> 14 & 0xFF
    return next((name for ip, releases, name in _BY_IP_VERSION if ip == major and release in releases), None)
