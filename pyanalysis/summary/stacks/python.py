"""Which of a stack's frames a Python application's author wrote."""

import re
from collections.abc import Sequence
from typing import NamedTuple

_BINDINGS = re.compile(r".*/(pyopencl|cv2|tinygrad)/")
"""These are known by name, since they are often run from a checkout."""
_INSTALLED = r"/(site|dist)-packages/|/lib(64)?/python3"
_STANDARD = r"/lib(64)?/python3[^/]*/(?!(site|dist)-packages/)"
_GENERATED = r"^<(?!string>|stdin>|ipython-|python-input-)"
_SKIPPED = (f"{_INSTALLED}|^<", f"{_INSTALLED}|{_GENERATED}", f"{_STANDARD}|{_GENERATED}")
"""The first that leaves any frame counts: a script, else `python -c`, else an installed application."""
_LAUNCHER = re.compile(r"/bin/[^/.]+$")
"""What pip writes to start an installed application."""


class PythonFrame(NamedTuple):
    file: str
    function: str
    line: int


def from_the_script(frames: Sequence[PythonFrame]) -> Sequence[PythonFrame]:
    """The frames from the innermost that the user wrote, without those of libraries."""
    # Only the innermost match: a checkout's examples lie beside the package, in a folder of its name.
    package = next((found[0] for one in frames if (found := _BINDINGS.match(one.file))), ())
    callers = [one for one in frames if not one.file.startswith(package)]
    if len(callers) > 1 and _LAUNCHER.search(callers[-1].file) and re.search(_INSTALLED, callers[-2].file):
        callers.pop()
    kept = ([one for one in callers if not re.search(skipped, one.file)] for skipped in _SKIPPED)
    return next(filter(None, kept), frames)


def is_library(path: str) -> bool:
    """Whether native code between a script and OpenCL came with Python, a package or the system."""
    return bool(_BINDINGS.match(path) or re.search(f"{_INSTALLED}|^(/usr)?/lib|/libffi", path))
