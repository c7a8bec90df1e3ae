"""Which OpenCL drivers and loaders a test's programs see."""

import os
from pathlib import Path

import pytest

from tests.support.compiling import made_once, shared_folder

POCL = "Portable"
NVIDIA = "NVIDIA"
_SYSTEM_VENDORS = Path("/etc/OpenCL/vendors")


def installed_driver(word):
    """The library that the machine's `.icd` file with `word` in its name gives, or None."""
    return next((entry.read_text().strip() for entry in sorted(_SYSTEM_VENDORS.glob(f"*{word}*.icd"))), None)


def vendors_folder(name, *libraries):
    """A value for OCL_ICD_VENDORS that offers just these drivers."""

    def make(folder):
        folder.mkdir()
        for index, library in enumerate(filter(None, libraries)):
            (folder / f"{index}.icd").write_text(f"{library}\n")

    # NVIDIA's loader needs the slash.
    return f"{made_once(shared_folder() / 'vendors' / name, make)}/"


def choosing(platform):
    """Variables that make `host.h`, `pyopencl.create_some_context` and `opencl_device` take this platform."""
    return {"TEST_PLATFORM": platform, "PYOPENCL_CTX": f"{platform}:0"}


def has_nvidia_driver():
    return Path("/dev/nvidiactl").exists()


def opencl_device():
    """The test's `pyopencl.Device`: PoCL's, or NVIDIA's in a test marked `gpu`."""
    import pyopencl as cl

    wanted = os.environ["TEST_PLATFORM"]
    for platform in cl.get_platforms():
        if wanted in platform.name:
            return platform.get_devices()[0]
    pytest.fail(f"No OpenCL platform has '{wanted}' in its name. `make test` installs PoCL.")
