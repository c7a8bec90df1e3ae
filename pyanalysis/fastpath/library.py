"""The library that native/ is built into, as cffi sees it."""

from functools import cache
from pathlib import Path
from typing import Any

import cffi

from pyanalysis import native


@cache
def bound(header: str) -> tuple[Any, Any]:
    """The types that a header of native/ declares, and its functions."""
    lines = (Path(__file__).parent / "native" / header).read_text().splitlines()
    ffi = cffi.FFI()
    ffi.cdef("\n".join(line for line in lines if not line.startswith("#")))
    return ffi, ffi.dlopen(str(native.library(native.ANALYSIS)))


_plain = cache(cffi.FFI)


def pointer(memory: Any) -> Any:
    """A C pointer to `memory`, which the caller must keep alive."""
    return _plain().cast("void *", _plain().from_buffer(memory))
