"""Watch the application until it makes its first OpenCL call, for evidence of why it might never do so."""

import contextlib
import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from pyanalysis.trace import folder

_FIRST_PAUSE_SECONDS = 0.002
_LONGEST_PAUSE_SECONDS = 0.25


def has_process(trace: Path) -> bool:
    return any(trace.glob(f"*/process{folder.TABLE_SUFFIX}"))


def has_command(trace: Path) -> bool:
    """The layer makes a table's file for its first row."""
    return any(trace.glob(f"*/*commands*{folder.TABLE_SUFFIX}"))


def until_first_call(process: subprocess.Popen[bytes], trace: Path) -> set[str]:
    """Return when the trace has a process or the application has ended, with the libraries seen in it."""
    libraries: set[str] = set()
    pause = _FIRST_PAUSE_SECONDS
    while process.poll() is None and not has_process(trace):
        for pid in _family(process.pid):
            libraries |= _mapped_libraries(pid)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(pause)
        pause = min(pause * 1.2, _LONGEST_PAUSE_SECONDS)
    return libraries


def _read(path: str) -> bytes:
    """Processes end, and some are closed to us."""
    try:
        return Path(path).read_bytes()
    except OSError:
        return b""


def _family(pid: int) -> Iterator[int]:
    yield pid
    for child in _read(f"/proc/{pid}/task/{pid}/children").split():
        yield from _family(int(child))


def _mapped_libraries(pid: int) -> set[str]:
    paths = re.findall(rb" r-xp [^/\n]*(/[^\n]*\.so[^/\n]*)\n", _read(f"/proc/{pid}/maps"))
    return set(map(os.fsdecode, paths))
