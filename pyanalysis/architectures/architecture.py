"""The one shape that describes every vendor's GPUs."""

from dataclasses import dataclass, replace
from typing import Self

from pyanalysis.architectures.memory_model import MemoryModel
from pyanalysis.errors import UsageError

KIB = 1024


@dataclass(frozen=True)
class RegisterFile:
    """One partition's registers. All counts are per lane, so they compare with a kernel's count."""

    size: int
    step: int
    max_per_item: int
    max_per_group: int | None = None
    """NVIDIA's limit for a whole work-group, with its waves rounded up to a multiple of four."""
    launch_partitions: int | None = None


@dataclass(frozen=True)
class LocalMemory:
    size_bytes: int
    max_per_group_bytes: int
    step_bytes: int = 1
    reserved_bytes: int = 0
    """What the driver adds to every work-group."""
    sizes_bytes: tuple[int, ...] = ()
    """The only amounts that can be allocated, on a GPU that has fixed sizes."""


@dataclass(frozen=True)
class ComputeUnit:
    """What a work-group must fit in: an SM, a CU, a WGP or an Xe-core. A wave stays in one partition."""

    name: str
    partitions: int
    wave_slots: int
    max_work_group_size: int
    registers: RegisterFile
    local_memory: LocalMemory
    groups: int
    one_wave_groups: int | None = None
    """The higher cap that some GPUs have for work-groups of one wave, which need no barrier."""
    barrier_groups: int | None = None
    """The lower cap that some GPUs have for work-groups that use a barrier."""
    scalar_steps: tuple[tuple[int, int], ...] = ()
    """Pairs of a maximum number of scalar registers and the waves per partition that it allows."""
    compute_units: int = 1
    """How many of CL_DEVICE_MAX_COMPUTE_UNITS one of these is, with the vendor's own driver."""
    mesa_compute_units: int = 1
    """Its compute units with Mesa, which counts AMD's CUs and Intel's sub-slices."""


@dataclass(frozen=True)
class Architecture:
    name: str
    vendor: str
    family: str
    target: str
    """The instruction set. Register counts carry over only between architectures that share it."""
    wave_size: int
    memory: MemoryModel
    unit: ComputeUnit | None
    """None where occupancy is not modelled."""
    wave_sizes: tuple[int, ...] = ()
    """The wave sizes that the compiler may choose from, if there are several."""
    caveat: str | None = None
    """What about this model is unconfirmed."""

    @property
    def has_compiler(self) -> bool:
        """Whether a compiler that is still released can count a kernel's registers for it."""
        return self.unit is not None and not self.family.startswith("VLIW")

    def with_wave_size(self, wave_size: int | None) -> Self:
        """This architecture as a kernel compiled for `wave_size` sees it."""
        if wave_size is None or wave_size == self.wave_size:
            return self
        if wave_size not in self.wave_sizes:
            choices = " or ".join(map(str, self.wave_sizes or (self.wave_size,)))
            raise UsageError(f"{self.name} has no waves of {wave_size} work-items, only of {choices}.")
        unit = self.unit
        # Intel counts a whole thread's registers, whatever its width. AMD's wider waves share the same file.
        if unit and self.vendor == "AMD":
            size = unit.registers.size * self.wave_size // wave_size
            step = unit.registers.step * self.wave_size // wave_size
            unit = replace(unit, registers=replace(unit.registers, size=size, step=step))
        return replace(self, wave_size=wave_size, unit=unit, memory=replace(self.memory, wave_size=wave_size))

    def in_cu_mode(self) -> Self:
        """RDNA as a kernel built with `-mcumode` sees it: each half of a WGP on its own."""
        unit = self.unit
        if unit is None or unit.name != "WGP":
            return self
        half = replace(
            unit,
            name="CU",
            partitions=unit.partitions // 2,
            wave_slots=unit.wave_slots // 2,
            groups=unit.groups // 2,
            one_wave_groups=unit.wave_slots // 2,
            local_memory=replace(unit.local_memory, size_bytes=unit.local_memory.size_bytes // 2),
        )
        return replace(self, unit=half)
