"""An entry in the vendors folder, through which every OpenCL program on the machine loads the layer."""

import os
from collections.abc import Mapping
from pathlib import Path

from pyanalysis import atomic, native
from pyanalysis.errors import ClprofError
from pyanalysis.record import environment, loaders


def default_folder(variables: Mapping[str, str]) -> Path:
    """The vendors folder that loaders read under `variables`."""
    named = (variables.get(name) for name in ("OCL_ICD_VENDORS", "OPENCL_VENDOR_PATH"))
    return next((Path(one) for one in named if one and Path(one).is_dir()), loaders.SYSTEM_VENDORS)


def registered_library(vendors: Path) -> Path | None:
    entry = vendors / environment.VENDOR_ENTRY
    return Path(os.fsdecode(entry.read_bytes().strip())) if entry.is_file() else None


def is_current(library: Path) -> bool:
    return library.is_file() and library.read_bytes() == native.library(native.LAYER).read_bytes()


def register(vendors: Path) -> Path:
    """Install the layer in the vendors folder, and return the path of its `.icd` entry.

    The entry names a copy of the layer beside it. Every user's programs will load that, root's too, so it
    must not be a file that the owner of some virtual environment can change or remove.
    """
    _require_ours(vendors)
    vendors = vendors.absolute()
    library, entry = vendors / native.LAYER, vendors / environment.VENDOR_ENTRY
    try:
        vendors.mkdir(parents=True, exist_ok=True)
        # Running programs have the old library mapped, so it is replaced and not rewritten.
        atomic.write_file(library, native.library(native.LAYER).read_bytes(), 0o644)
        atomic.write_file(entry, os.fsencode(library) + b"\n", 0o644)
    except OSError as error:
        raise _write_error(vendors, error) from None
    return entry


def unregister(vendors: Path) -> bool:
    """Remove the layer from the vendors folder, and return whether it was there."""
    _require_ours(vendors)
    entry = vendors / environment.VENDOR_ENTRY
    if not entry.exists():
        return False
    try:
        entry.unlink()
        (vendors / native.LAYER).unlink(missing_ok=True)
    except OSError as error:
        raise _write_error(vendors, error) from None
    return True


def _require_ours(vendors: Path) -> None:
    library = registered_library(vendors)
    if library and not environment.is_ours(str(library)):
        raise ClprofError(
            f"{vendors / environment.VENDOR_ENTRY} names {library}, which is not clprof's. Move it away."
        )


def _write_error(vendors: Path, error: OSError) -> ClprofError:
    return ClprofError(
        f"{vendors} cannot be changed ({error.strerror}). Run this as root, or use `clprof env` instead."
    )
