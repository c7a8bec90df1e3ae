"""Which OpenCL drivers and loaders a test's programs see."""

import os
import sys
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


def _fixture(pattern, needs):
    """A file that `make test` has put under the virtual environment."""
    found = next(Path(sys.prefix, "fixtures").glob(pattern), None)
    if found is None:
        pytest.skip(f"needs {needs}, which `make test` installs")
    return found


def ptxas():
    return _fixture("wheels/nvidia/*/bin/ptxas", "the wheel nvidia-cuda-nvcc")


def comgr():
    return _fixture("rocm/lib/libamd_comgr.so", "conda-forge's rocm-comgr")


def zig():
    return _fixture("zig/ziglang/zig", "the wheel ziglang")


def ocloc():
    return _fixture("intel/usr/bin/ocloc", "Intel's compiler")


def nvidia_loader():
    """The CUDA toolkit's libOpenCL.so.1, which knows no layers."""
    return _fixture("wheels/nvidia/*/lib/libOpenCL.so.1", "the wheel nvidia-cuda-opencl")


def oldest_dependencies():
    """A folder with the oldest release of each package that pyproject.toml allows."""
    return _fixture("floors", "the oldest releases of the dependencies")


def old_loader():
    """ocl-icd 2.2, which knows neither layers nor OCL_ICD_FILENAMES."""
    return _fixture("old-loader/lib/libOpenCL.so.1", "conda-forge's ocl-icd 2.2")


def pypi_pocl():
    return _fixture("wheels/pyopencl/.libs/libpocl-*.so", "the wheel pocl-binary-distribution")


def current_pocl():
    """PoCL 7 or later, with SPIR-V, USM and cl_khr_icd 2.0."""
    return _fixture("pocl/lib/libpocl.so.2", "conda-forge's PoCL")


def only(name, *libraries):
    """Variables under which loaders offer just these drivers."""
    return {"OCL_ICD_VENDORS": vendors_folder(name, *libraries), "OCL_ICD_FILENAMES": None}


def intel(product="tgllp", device_id="9a49"):
    """Variables that offer and choose Intel's GPU driver without hardware: it builds, but runs nothing."""
    library = _fixture("intel/usr/lib/*/intel-opencl/libigdrcl.so", "Intel's driver")
    simulated = {"SetCommandStreamReceiver": "1", "AUBDumpCaptureFileName": os.devnull}
    chip = {"NEOReadDebugKeys": "1", "ProductFamilyOverride": product, "ForceDeviceId": device_id}
    return (
        only("intel", library)
        | choosing("Intel")
        | simulated
        | chip
        | {"LD_LIBRARY_PATH": library.parents[1]}
    )


def rusticl():
    """Variables that offer and choose Mesa's rusticl on the CPU."""
    library = installed_driver("rusticl") or pytest.skip("needs Mesa's rusticl, which `make test` installs")
    return only("rusticl", library) | choosing("rusticl") | {"RUSTICL_ENABLE": "llvmpipe"}
