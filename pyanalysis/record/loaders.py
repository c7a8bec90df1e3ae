"""What OpenCL loaders and drivers a program will find, going by files alone."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from pyanalysis.record.files import read_or_empty
from pyanalysis.record.program import word_bits

LOADER_NAME = "libOpenCL.so.1"
SYSTEM_VENDORS = Path("/etc/OpenCL/vendors")


class Loader(NamedTuple):
    path: Path
    reads_layers: bool
    reads_filenames: bool
    reads_vendors: bool

    @property
    def is_loader(self) -> bool:
        """Some drivers are installed under the loader's name, and load nothing."""
        return self.reads_layers or self.reads_filenames or self.reads_vendors


def inspect(path: Path) -> Loader:
    """A loader that reads a variable holds its name."""
    content = read_or_empty(path, 1 << 23)
    return Loader(
        path,
        reads_layers=b"OPENCL_LAYERS\0" in content,
        reads_filenames=b"OCL_ICD_FILENAMES\0" in content,
        reads_vendors=b"OCL_ICD_VENDORS\0" in content,
    )


def installed(environment: Mapping[str, str]) -> list[Loader]:
    """The loaders for programs of our word size, in the order in which the dynamic linker tries them."""
    folders = filter(None, environment.get("LD_LIBRARY_PATH", "").split(":"))
    paths = [*(Path(folder, LOADER_NAME) for folder in folders), *_cached_paths()]
    return list(map(inspect, dict.fromkeys(path.resolve() for path in paths if word_bits(path) == 64)))


def _cached_paths() -> list[Path]:
    cache = read_or_empty("/etc/ld.so.cache")
    ends = (match.end() - 1 for match in re.finditer(re.escape(f"/{LOADER_NAME}\0".encode()), cache))
    return [Path(os.fsdecode(cache[cache.rfind(b"\0", 0, end) + 1 : end])) for end in ends]


def vendor_entries(environment: Mapping[str, str]) -> dict[str, str]:
    """The library in each `.icd` file that a loader would read, by the file's name."""
    vendors = Path(environment.get("OPENCL_VENDOR_PATH") or SYSTEM_VENDORS)
    chosen = environment.get("OCL_ICD_VENDORS")
    # Besides a folder, ocl-icd lets the variable name one entry or one library.
    if not chosen or Path(chosen).is_dir():
        files = list(Path(chosen or vendors).glob("*.icd"))
    elif chosen.endswith(".icd"):
        files = [vendors / chosen if (vendors / chosen).exists() else Path(chosen)]
    else:
        return {"chosen.icd": chosen}
    return {file.name: os.fsdecode(file.read_bytes()).strip() for file in files if os.access(file, os.R_OK)}


def drivers(environment: Mapping[str, str]) -> list[str]:
    """Every library that is offered to loaders as a driver."""
    named = filter(None, environment.get("OCL_ICD_FILENAMES", "").split(":"))
    return list(dict.fromkeys([*named, *vendor_entries(environment).values()]))
