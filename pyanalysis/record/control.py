"""Named ranges, pause and resume, for a Python program under clprof. Without clprof they do nothing."""

import contextlib
import os
from collections.abc import Iterator
from functools import cache
from typing import Any

from pyanalysis import native
from pyanalysis.record import environment, registration

_DECLARATIONS = """
void clprof_range_push(const char *name);
void clprof_range_pop(void);
void clprof_pause(void);
void clprof_resume(void);
"""


def _layer_path() -> str | None:
    """The copy of the layer that records this process, which the loader may not have opened yet."""
    for name in environment.LISTS:
        for entry in filter(environment.is_ours, os.environ.get(name, "").split(":")):
            return entry.replace(native.PRELOAD, native.LAYER)
    registered = registration.registered_library(registration.default_folder(os.environ))
    return str(registered) if registered else None


@cache
def _layer() -> Any:
    if not os.environ.get(environment.OUTPUT):
        return None
    import cffi

    binding = cffi.FFI()
    binding.cdef(_DECLARATIONS)
    try:
        path = _layer_path()
        return binding.dlopen(path) if path else None
    except OSError:
        return None


@contextlib.contextmanager
def named_range(name: str) -> Iterator[None]:
    """Name what the calling thread does in a `with` block or a decorated function. Ranges nest."""
    # Encoded first, so that a name which is not text fails with or without clprof.
    encoded = name.encode(errors="backslashreplace").replace(b"\0", b"\\x00")
    if (layer := _layer()) is None:
        yield
        return
    layer.clprof_range_push(encoded)
    try:
        yield
    finally:
        layer.clprof_range_pop()


def pause() -> None:
    """Stop logging every thread's calls and commands."""
    if (layer := _layer()) is not None:
        layer.clprof_pause()


def resume() -> None:
    """Log again, after `pause` or `clprof record --paused`."""
    if (layer := _layer()) is not None:
        layer.clprof_resume()
