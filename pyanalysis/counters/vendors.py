"""Which source reads a device's counters."""

from functools import cache

import pyopencl as cl

from pyanalysis.counters.nvidia.sampler import PmSampler
from pyanalysis.counters.source import CounterSource, CountersUnavailable
from pyanalysis.opencl.nvidia import drives


@cache
def source_or_reason(device: cl.Device) -> CounterSource | str:
    if not drives(device):
        return f"they can be read only on NVIDIA's GPUs and driver, not on {device.name.strip()}."
    try:
        return PmSampler(device)
    except CountersUnavailable as error:
        return str(error)


def source_for(device: cl.Device) -> CounterSource:
    source = source_or_reason(device)
    if isinstance(source, str):
        raise CountersUnavailable(source)
    return source


def words_of(selection: str | None) -> list[str]:
    """`selection` is the value of `--counters`."""
    return [word for word in map(str.strip, (selection or "basic").split(",")) if word not in ("", "none")]
