"""Sample a launch in whichever way its device allows."""

from pyanalysis.device.launch import Launch
from pyanalysis.opencl.nvidia import drives
from pyanalysis.sections.samples.collect import cpu, nvidia
from pyanalysis.sections.section import Collected
from pyanalysis.worker.errors import ReplaySkipped


def collect(launch: Launch) -> Collected:
    if launch.is_cpu:
        return cpu.collect(launch)
    if drives(launch.device):
        return nvidia.collect(launch)
    raise ReplaySkipped(f"clprof can sample only CPUs and NVIDIA's GPUs, not {launch.device.name.strip()}")


def precompile(launch: Launch) -> None:
    """On NVIDIA, the `compiled` section makes the same build."""
    if launch.is_cpu:
        cpu.precompile(launch)


def start_early(launch: Launch) -> None:
    if drives(launch.device):
        nvidia.start_early(launch)
