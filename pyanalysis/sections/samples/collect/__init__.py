"""Sample a launch in whichever way its device allows."""

from pyanalysis.device.launch import Launch
from pyanalysis.sections.section import Collected
from pyanalysis.worker.errors import ReplaySkipped


def collect(launch: Launch) -> Collected:
    raise ReplaySkipped(f"clprof can sample only CPUs and NVIDIA's GPUs, not {launch.device.name.strip()}")
