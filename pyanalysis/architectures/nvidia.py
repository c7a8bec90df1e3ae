"""NVIDIA's GPUs, by compute capability."""

from pyanalysis.architectures import memory_model
from pyanalysis.architectures.architecture import KIB, Architecture, ComputeUnit, LocalMemory, RegisterFile
from pyanalysis.trace.kernels import Device

VENDOR_ID = 0x10DE
_WARP = 32

# fmt: off
_ROWS = (
    # capabilities     family       warps groups registers a group  local KiB
    ((20, 21),         "Fermi",     48,   8,     32768,    32768,   48),
    ((30, 32, 35),     "Kepler",    64,   16,    65536,    65536,   48),
    ((37,),            "Kepler",    64,   16,    131072,   65536,   112),
    ((50,),            "Maxwell",   64,   32,    65536,    65536,   64),
    ((52,),            "Maxwell",   64,   32,    65536,    65536,   96),
    ((53,),            "Maxwell",   64,   32,    65536,    32768,   64),
    ((60,),            "Pascal",    64,   32,    65536,    65536,   64),
    ((61,),            "Pascal",    64,   32,    65536,    65536,   96),
    ((62,),            "Pascal",    64,   32,    65536,    32768,   64),
    ((70, 72),         "Volta",     64,   32,    65536,    65536,   96),
    ((75,),            "Turing",    32,   16,    65536,    65536,   64),
    ((80,),            "Ampere",    64,   32,    65536,    65536,   164),
    ((86, 88),         "Ampere",    48,   16,    65536,    65536,   100),
    ((87,),            "Ampere",    48,   16,    65536,    65536,   164),
    ((89,),            "Ada",       48,   24,    65536,    65536,   100),
    ((90,),            "Hopper",    64,   32,    65536,    65536,   228),
    ((100, 103),       "Blackwell", 64,   32,    65536,    65536,   228),
    ((107,),           "Rubin",     32,   16,    65536,    65536,   228),
    ((101, 110),       "Blackwell", 48,   24,    65536,    65536,   228),
    ((120, 121),       "Blackwell", 48,   24,    65536,    65536,   100),
)
# fmt: on

_MEMORY_SINCE = (
    (60, memory_model.NVIDIA_SM_60),
    (50, memory_model.NVIDIA_SM_50),
    (30, memory_model.NVIDIA_SM_30),
    (20, memory_model.NVIDIA_SM_20),
    (12, memory_model.NVIDIA_SM_12),
    (10, memory_model.NVIDIA_SM_10),
)


def _unit(
    cc: int, warps: int, groups: int, registers: int, group_registers: int, local_kib: int
) -> ComputeUnit:
    partitions = 2 if cc < 30 or cc == 60 else 4
    return ComputeUnit(
        name="SM",
        partitions=partitions,
        wave_slots=warps,
        max_work_group_size=1024,
        groups=groups,
        registers=RegisterFile(
            size=registers // partitions // _WARP,
            step=2 if cc < 30 else 8,
            max_per_item=63 if cc <= 30 else 255,
            max_per_group=group_registers // _WARP,
            # sm_60 refuses what the rest of its family, with four partitions, could not run.
            launch_partitions=4 if cc == 60 else None,
        ),
        local_memory=LocalMemory(
            size_bytes=local_kib * KIB,
            max_per_group_bytes=48 * KIB,
            step_bytes=256 if 30 <= cc < 80 else 128,
            reserved_bytes=KIB if cc >= 80 else 0,
        ),
    )


def _architecture(cc: int, family: str, unit: ComputeUnit | None) -> Architecture:
    memory = next(model for since, model in _MEMORY_SINCE if cc >= since)
    caveat = "Its local memory's size is unconfirmed." if cc in (72, 107) else None
    return Architecture(f"sm_{cc}", "NVIDIA", family, f"sm_{cc}", _WARP, memory, unit, caveat=caveat)


ARCHITECTURES = sorted(
    [_architecture(cc, "Tesla", None) for cc in (10, 11, 12, 13)]
    + [_architecture(cc, family, _unit(cc, *sizes)) for ccs, family, *sizes in _ROWS for cc in ccs],
    key=lambda arch: int(arch.name.removeprefix("sm_")),
)


def recognise(device: Device) -> str | None:
    if device.nvidia_major is None or device.nvidia_minor is None:
        return None
    return f"sm_{device.nvidia_major}{device.nvidia_minor}"
