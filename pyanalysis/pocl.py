"""What is particular to PoCL, and making the one on PyPI usable on processors that are newer than it is.

That build, PoCL 3.0 with LLVM 14, calls a processor that it does not know `generic`, and then fails every
build with "unknown target CPU". It has no setting for the name, so the name is replaced in its device record.
clprof does that only in its own processes, the demo and replay. An application may call it itself.
"""

import ctypes
import os
import struct
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pyopencl as cl

PLATFORM = "Portable Computing Language"
SMALL_GRID_WIDTH = 65535
"""PoCL compiles a kernel anew for each local size, for an offset, and for a range at least this wide."""

_RECORD_BYTES = 2048
# PoCL picks its library of built-in functions by these features, and vectors are passed by their width.
_NAMES_BY_FEATURE = {"avx512f": b"skylake-avx512", "avx2": b"haswell", "avx": b"sandybridge"}


def drives(device: "cl.Device") -> bool:
    return device.platform.name == PLATFORM


def make_usable(device: "cl.Device") -> None:
    """Call this before building for `device`. Other drivers and known processors are left alone."""
    if " PoCL 3.0" not in device.platform.version:
        return
    field = _unknown_name_field(device.int_ptr)
    if field is not None:
        strdup = ctypes.CDLL(None).strdup
        strdup.restype = ctypes.c_void_p
        ctypes.c_void_p.from_address(field).value = strdup(_nearest_known_name())


def _unknown_name_field(record: int) -> int | None:
    """The address of the processor's name, which follows the target triple, if that name is `generic`."""
    # Most words of the record are not pointers. Through this file, following one fails without a crash.
    with Path("/proc/self/mem").open("rb", buffering=0) as memory:

        def points_to(address: int, text: bytes) -> bool:
            try:
                return os.pread(memory.fileno(), len(text), address) == text
            except (OSError, OverflowError):
                return False

        words = [
            word for (word,) in struct.iter_unpack("Q", os.pread(memory.fileno(), _RECORD_BYTES, record))
        ]
        for index in range(1, len(words)):
            if points_to(words[index - 1], b"x86_64-") and points_to(words[index], b"generic\0"):
                return record + 8 * index
    return None


def _nearest_known_name() -> bytes:
    features = set(Path("/proc/cpuinfo").read_text().split())
    return next((name for feature, name in _NAMES_BY_FEATURE.items() if feature in features), b"x86-64")
