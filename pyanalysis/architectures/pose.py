"""What a device answers when it poses as an architecture."""

from pyanalysis.architectures.architecture import Architecture
from pyanalysis.errors import UsageError

_USUAL_LIMIT = 256
"""What ROCm answers for a device and a kernel, and NVIDIA's driver for a kernel. Larger groups launch."""
_NVIDIA_DEPTH = 64


def layer_value(arch: Architecture) -> str:
    """The value of CLPROF_POSE: the name, then the limits in the order of layer/change/pose.c."""
    if arch.unit is None:
        raise UsageError(f"the limits of {arch.name} are not modelled. Name a later GPU for --pose.")
    largest = arch.unit.max_work_group_size
    device_items = _USUAL_LIMIT if arch.vendor == "AMD" else largest
    kernel_items = largest if arch.vendor == "Intel" else _USUAL_LIMIT
    axes = (largest, largest, _NVIDIA_DEPTH if arch.vendor == "NVIDIA" else largest)
    limits = (device_items, kernel_items, *axes, arch.unit.local_memory.max_per_group_bytes, arch.wave_size)
    return ",".join(map(str, (arch.name, *limits)))
