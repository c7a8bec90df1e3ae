"""This process's memory map, and the kernels that PoCL has loaded into it."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

_KERNEL_LIBRARY = re.compile(r"/\d+-\d+-\d+[^/]*/[^/]+\.so( \(deleted\))?$")
"""PoCL keeps a kernel as a shared library, in a folder that is named after the local size."""


@dataclass(frozen=True)
class Mapping:
    start: int
    end: int
    offset: int
    """In the file."""
    path: str
    is_code: bool
    is_kernel: bool

    def __contains__(self, address: int) -> bool:
        return self.start <= address < self.end


def mappings() -> list[Mapping]:
    """The readable ones, in the order of their addresses."""
    found = []
    for row in Path("/proc/self/maps").read_bytes().splitlines():
        extent, rights, offset, _, _, *name = os.fsdecode(row).split(maxsplit=5)
        start, end = (int(part, 16) for part in extent.split("-"))
        path, is_code = "".join(name), "x" in rights
        is_kernel = is_code and bool(_KERNEL_LIBRARY.search(path))
        if "r" in rights:
            found.append(Mapping(start, end, int(offset, 16), path, is_code, is_kernel))
    return found
