"""OpenCL is given a source's text, never its name. A file near the application may be the one."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice, pairwise
from pathlib import Path

from pyanalysis.text import decode

_SUFFIXES = (".cl", ".ocl", ".clc", ".opencl")
_DEPTH = 3
# The application may have run in a home folder, or in the root.
_MAX_FOLDERS = 40
_MAX_ENTRIES = 1000


def file_holding(source: bytes, command: Sequence[str]) -> str | None:
    """The name of a file with that content: on the command line, or near the program or its folder."""
    with suppress(OSError):
        for path in _candidates(command):
            if os.path.isfile(path) and path.stat().st_size == len(source) and path.read_bytes() == source:  # noqa: PTH113 (never raises)
                return decode(bytes(path))
    return None


def _candidates(command: Sequence[str]) -> Iterator[Path]:
    yield from map(Path, command)
    modules = [word for flag, word in pairwise(command) if flag == "-m"]
    packages = [Path(root, *name.split(".")).parent for name in modules for root in sys.path]
    for root in dict.fromkeys([Path(), *packages, *(Path(word).parent for word in command[:2])]):
        yield from _sources_under(root)


def _sources_under(root: Path) -> Iterator[Path]:
    folders = [root]
    for _ in range(_DEPTH):
        entries = [entry for folder in folders for entry in _entries(folder)]
        yield from (Path(entry.path) for entry in entries if entry.name.endswith(_SUFFIXES))
        inner = (entry for entry in entries if entry.is_dir(follow_symlinks=False) and entry.name[0] != ".")
        folders = [Path(entry.path) for entry in islice(inner, _MAX_FOLDERS)]


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    # A damaged trace may have a NUL in its command line.
    with suppress(OSError, ValueError), os.scandir(folder) as entries:
        return sorted(islice(entries, _MAX_ENTRIES), key=lambda entry: entry.name)
    return []
