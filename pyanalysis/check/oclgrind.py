"""Find Oclgrind, the OpenCL simulator, and make it a worker's only driver."""

import os
import shutil
from pathlib import Path

from pyanalysis.errors import ClprofError

MISSING = "Oclgrind is not installed, or `oclgrind` is not on PATH. Install the package oclgrind."

_DRIVER = "liboclgrind-rt-icd.so"
_LARGE = str(2**31 - 1)
_SETTINGS = {
    # One thread makes a run repeatable. Its limits must not refuse what the application's device took.
    "OCLGRIND_NUM_THREADS": "1",
    "OCLGRIND_GLOBAL_MEM_SIZE": str(2**32 - 1),
    **{f"OCLGRIND_{name}": _LARGE for name in ("LOCAL_MEM_SIZE", "CONSTANT_MEM_SIZE", "MAX_WGSIZE")},
    "OCLGRIND_MAX_ERRORS": _LARGE,
    # Arrow's own allocator reserves 1 GiB, which the worker's limit would count as used.
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    # The race detector fills gigabytes, which is several times faster in huge pages.
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
}


def find_driver() -> Path | None:
    """Its library for ICD loaders, which packages install without registering it."""
    if (program := shutil.which("oclgrind")) is None:
        return None
    prefix = Path(program).resolve().parent.parent
    places = (f"lib*/{_DRIVER}", f"lib*/oclgrind/{_DRIVER}")
    return next((path for place in places for path in sorted(prefix.glob(place))), None)


def environment(vendors: Path) -> dict[str, str]:
    """The variables for a worker. They name the empty folder `vendors`, which this fills."""
    if (driver := find_driver()) is None:
        raise ClprofError(f"check needs Oclgrind. {MISSING}")
    (vendors / "oclgrind.icd").write_bytes(bytes(driver) + b"\n")
    ours = ("OCLGRIND_", "OCL_ICD_", "OPENCL_LAYERS")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    return inherited | _SETTINGS | {"OCL_ICD_VENDORS": f"{vendors}/"}
