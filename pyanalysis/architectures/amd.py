"""AMD's GPUs, by instruction set and by the chip names that their drivers report."""

import re
from dataclasses import replace

from pyanalysis.architectures import memory_model
from pyanalysis.architectures.architecture import KIB, Architecture, ComputeUnit, LocalMemory, RegisterFile
from pyanalysis.trace.kernels import Device

VENDOR_ID = 0x1002
_SIMDS = 4
_GFX6_SCALARS = ((48, 10), (56, 9), (64, 8), (72, 7), (80, 6), (112, 5))
_GFX8_SCALARS = ((80, 10), (88, 9), (100, 8), (112, 7))

_VLIW = ComputeUnit(
    name="CU",
    partitions=1,
    wave_slots=32,
    max_work_group_size=256,
    groups=8,
    registers=RegisterFile(size=248, step=1, max_per_item=248),
    local_memory=LocalMemory(32 * KIB, 32 * KIB),
)


def _gcn(
    slots: int, registers: RegisterFile, local: LocalMemory, scalars: tuple[tuple[int, int], ...]
) -> ComputeUnit:
    waves = _SIMDS * slots
    return ComputeUnit(
        "CU", _SIMDS, waves, 1024, registers, local, 16, one_wave_groups=waves, scalar_steps=scalars
    )


def _rdna(slots: int, registers: int, register_step: int, local_step: int) -> ComputeUnit:
    waves, file = _SIMDS * slots, RegisterFile(registers, register_step, 256)
    local = LocalMemory(128 * KIB, 64 * KIB, local_step)
    return ComputeUnit(
        "WGP", _SIMDS, waves, 1024, file, local, 32, one_wave_groups=waves, mesa_compute_units=2
    )


_FILE, _UNIFIED_FILE = RegisterFile(256, 4, 256), RegisterFile(512, 8, 512)
_LDS = LocalMemory(64 * KIB, 64 * KIB, 512)
_GFX6 = _gcn(10, _FILE, LocalMemory(64 * KIB, 32 * KIB, 256), _GFX6_SCALARS)
_GFX7 = _gcn(10, _FILE, _LDS, _GFX6_SCALARS)
_GFX8 = _gcn(10, _FILE, _LDS, _GFX8_SCALARS)
_POLARIS = _gcn(8, _FILE, _LDS, _GFX8_SCALARS)
_CDNA2 = _gcn(8, _UNIFIED_FILE, _LDS, _GFX8_SCALARS)
_CDNA4 = replace(_CDNA2, local_memory=LocalMemory(160 * KIB, 160 * KIB, 1280))
_RDNA1, _RDNA2, _RDNA3 = _rdna(20, 1024, 8, 512), _rdna(16, 1024, 16, 1024), _rdna(16, 1536, 24, 1024)
_GFX125 = _gcn(16, RegisterFile(1024, 16, 1024), LocalMemory(320 * KIB, 320 * KIB, 2048), ())

# Each word is an instruction set, then the chips that have it.
_ROWS = (
    ("GCN 1", _GFX6, "gfx600:tahiti gfx601:pitcairn:capeverde:verde gfx602:oland:hainan"),
    ("GCN 2", _GFX7, "gfx700:kaveri:spectre:spooky gfx701:hawaii gfx702 gfx703:kabini:kalindi:mullins"),
    ("GCN 2", _GFX7, "gfx704:bonaire gfx705"),
    ("GCN 3", _GFX8, "gfx801:carrizo gfx802:tonga:iceland gfx803:fiji gfx805 gfx810:stoney"),
    ("GCN 5", _GFX8, "gfx900:vega10 gfx902:raven gfx904:vega12 gfx906:vega20 gfx909:raven2 gfx90c:renoir"),
    ("CDNA 1", _GFX8, "gfx908:arcturus:mi100"),
    ("CDNA 2", _CDNA2, "gfx90a:aldebaran:mi200"),
    ("CDNA 3", _CDNA2, "gfx940 gfx941 gfx942"),
    ("CDNA 4", _CDNA4, "gfx950"),
    ("RDNA 1", _RDNA1, "gfx1010:navi10 gfx1011:navi12 gfx1012:navi14 gfx1013"),
    ("RDNA 2", _RDNA2, "gfx1030:navi21 gfx1031:navi22 gfx1032:navi23 gfx1033:vangogh gfx1034:navi24"),
    ("RDNA 2", _RDNA2, "gfx1035:rembrandt gfx1036:raphael_mendocino"),
    ("RDNA 3", _RDNA3, "gfx1100:navi31 gfx1101:navi32 gfx1151:strix_halo"),
    ("RDNA 3", _RDNA2, "gfx1102:navi33 gfx1103:phoenix:phoenix2 gfx1150:strix1 gfx1152:krackan1"),
    ("RDNA 3", _RDNA2, "gfx1153 gfx1156"),
    ("RDNA 4m", _RDNA2, "gfx1170 gfx1171 gfx1172"),
    ("RDNA 4", _RDNA3, "gfx1200:navi44 gfx1201:navi48"),
    ("GFX 12.5", _GFX125, "gfx1250 gfx1251"),
)
_POLARIS_CHIPS = "ellesmere baffin polaris10 polaris11 polaris12 vegam gfx804"
_VLIW5_CHIPS = "cedar redwood juniper cypress hemlock sumo barts turks caicos"
_VLIW4_CHIPS = "cayman aruba devastator scrapper"


def _vliw(name: str, family: str) -> Architecture:
    wave_size = 32 if name == "cedar" else 64
    memory = replace(memory_model.AMD_VLIW, wave_size=wave_size)
    caveat = "The chip may also cap its waves as a whole, which is not modelled."
    return Architecture(name, "AMD", family, name, wave_size, memory, _VLIW, caveat=caveat)


def _architecture(name: str, target: str, family: str, unit: ComputeUnit) -> Architecture:
    if family.startswith("RDNA"):
        return Architecture(name, "AMD", family, target, 32, memory_model.AMD_RDNA, unit, wave_sizes=(32, 64))
    memory = memory_model.AMD_CDNA3 if family == "CDNA 3" else memory_model.AMD_GCN
    caveat = "Its local memory's size, step and banks are unconfirmed."
    if unit is _GFX125:
        return Architecture(name, "AMD", family, target, 32, memory_model.AMD_RDNA, unit, caveat=caveat)
    if family == "CDNA 4":
        return Architecture(name, "AMD", family, target, 64, memory_model.AMD_CDNA4, unit, caveat=caveat)
    return Architecture(name, "AMD", family, target, 64, memory, unit)


ARCHITECTURES = (
    *(_vliw(name, "VLIW5") for name in _VLIW5_CHIPS.split()),
    *(_vliw(name, "VLIW4") for name in _VLIW4_CHIPS.split()),
    *(
        _architecture(name, word.partition(":")[0], family, unit)
        for family, unit, words in _ROWS
        for word in words.split()
        for name in word.split(":")
    ),
    *(_architecture(name, "gfx803", "GCN 4", _POLARIS) for name in _POLARIS_CHIPS.split()),
)
_NAMES = frozenset(arch.name for arch in ARCHITECTURES)
_POLARIS_BOARD = re.compile(r"\bRX ?[456]\d0|\bWX ?[2-7][12]00|polaris|ellesmere|baffin|lexa|vega m", re.I)


def recognise(device: Device) -> str | None:
    """ROCm says `gfx90a:xnack-`, older drivers `Tahiti`, and Mesa `Radeon RX 580 (polaris10, ...)`."""
    if device.vendor_id != VENDOR_ID and not re.search(r"\bAMD\b|Advanced Micro", device.vendor or ""):
        return None
    words = re.findall(r"[a-z0-9_]+", device.name.lower())
    name = next((word for word in (re.sub(r"_r\d$", "", word) for word in words) if word in _NAMES), None)
    # One instruction set covers Fiji and Polaris, which has fewer wave slots.
    if name == "gfx803" and _POLARIS_BOARD.search(device.amd_board or ""):
        return "polaris10"
    return name
