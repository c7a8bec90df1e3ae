"""The example that `clprof demo` profiles."""

import subprocess
import sys
from pathlib import Path

from pyanalysis.errors import ClprofError

KERNELS = Path(__file__).with_name("blend.cl")
COMMAND = (sys.executable, "-P", "-m", "pyanalysis.demo.blend")
FIND_DEVICE = "--find-device"
NO_DEVICE_STATUS = 3
FROM_SOURCE = {"PYOPENCL_NO_CACHE": "1"}
"""A binary from pyopencl's cache would come without its source."""


def require_device() -> None:
    if subprocess.run([*COMMAND, FIND_DEVICE], stdout=subprocess.DEVNULL).returncode == NO_DEVICE_STATUS:
        raise ClprofError(
            "this machine has no OpenCL device. Install your GPU's driver, or PoCL for the CPU: "
            f"`{sys.executable} -m pip install pocl-binary-distribution`, which the extra clprof[cpu] does."
        )
