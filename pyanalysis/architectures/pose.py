"""What a device answers when it poses as an architecture."""

from pyanalysis.architectures.architecture import Architecture
from pyanalysis.errors import UsageError

_AMD_GROUP_LIMIT = 256
"""What AMD's drivers report, and compile for, unless a kernel requires a larger size."""


def layer_value(arch: Architecture) -> str:
    """The value of CLPROF_POSE: the name, the group limit, a group's local memory and the wave size."""
    if arch.unit is None:
        raise UsageError(f"the limits of {arch.name} are not modelled. Name a later GPU for --pose.")
    group_items = _AMD_GROUP_LIMIT if arch.vendor == "AMD" else arch.unit.max_work_group_size
    return f"{arch.name},{group_items},{arch.unit.local_memory.max_per_group_bytes},{arch.wave_size}"
