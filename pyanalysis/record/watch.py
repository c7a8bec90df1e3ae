"""Watch the application until it makes its first OpenCL call, for evidence of why it might never do so."""

import contextlib
import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from pyanalysis.record.files import read_or_empty
from pyanalysis.trace.storage import folder

_FIRST_PAUSE_SECONDS = 0.002
_MAX_PAUSE_SECONDS = 0.25


class Seen(NamedTuple):
    """What was seen in the application and its descendants."""

    libraries: set[str]
    outputs: set[str]
    """Values of CLPROF_OUTPUT."""


def has_process(trace: Path) -> bool:
    return any(trace.glob(f"*/process{folder.TABLE_SUFFIX}"))


def has_command(trace: Path) -> bool:
    """The layer makes a table's file for its first row. Commands that the driver rejects have rows too."""
    return any(trace.glob(f"*/*commands*{folder.TABLE_SUFFIX}"))


def has_device(trace: Path) -> bool:
    return any(trace.glob(f"*/devices{folder.TABLE_SUFFIX}"))


def until_first_call(process: subprocess.Popen[bytes], trace: Path) -> Seen:
    """Return when the trace has a process or the application has ended."""
    seen = Seen(set(), set())
    pause = _FIRST_PAUSE_SECONDS
    while process.poll() is None and not has_process(trace):
        for pid in _family(process.pid):
            mapped = re.findall(rb" r-xp [^/\n]*(/[^\n]*\.so[^/\n]*)\n", read_or_empty(f"/proc/{pid}/maps"))
            seen.libraries.update(map(os.fsdecode, mapped))
            outputs = re.findall(rb"(?:^|\0)CLPROF_OUTPUT=([^\0]+)", read_or_empty(f"/proc/{pid}/environ"))
            seen.outputs.update(map(os.fsdecode, outputs))
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(pause)
        pause = min(pause * 1.2, _MAX_PAUSE_SECONDS)
    return seen


def _family(pid: int) -> Iterator[int]:
    yield pid
    for child in read_or_empty(f"/proc/{pid}/task/{pid}/children").split():
        yield from _family(int(child))
