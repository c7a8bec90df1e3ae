"""OpenCL is given a source's text, never its name. Files near the application may be where it came from."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice, pairwise
from pathlib import Path

from pyanalysis.rebuild.passages import C_SUFFIXES
from pyanalysis.text import decode

_KERNEL_SUFFIXES = (".cl", ".ocl", ".clc", ".opencl", ".clh")
_HOST_SUFFIXES = (".py", *C_SUFFIXES)
_PATH_END = re.compile(rf"\.(?:{'|'.join(one[1:] for one in _KERNEL_SUFFIXES)})(?=[\0\"'])".encode())
_STRING_START = re.compile(rb"[\0-\x1f\"']")
_MAX_PATH_BYTES = 4096
_DEPTH = 3
# The application may have run in a home folder, or in the root.
_MAX_FOLDERS = 40
_MAX_ENTRIES = 1000
_MAX_FILE_BYTES = 4 << 20
_MAX_TOTAL_BYTES = 32 << 20


def files_near(command: Sequence[str]) -> Iterator[tuple[str, bytes]]:
    """Names and contents, the likeliest first: on the command line, near the program, or named in it."""
    near = list(_near(command))
    seen, total_bytes = set(), 0
    for path in [*map(Path, command), *sorted(near, key=lambda path: path.suffix not in _KERNEL_SUFFIXES)]:
        # A damaged trace may have a NUL in its command line.
        with suppress(OSError, ValueError):
            status = path.stat()
            if (
                path.is_file()
                and status.st_size <= _MAX_FILE_BYTES
                and (status.st_dev, status.st_ino) not in seen
            ):
                seen.add((status.st_dev, status.st_ino))
                total_bytes += status.st_size
                if total_bytes > _MAX_TOTAL_BYTES:
                    return
                yield decode(bytes(path)), path.read_bytes()


def _near(command: Sequence[str]) -> Iterator[Path]:
    modules = [word for flag, word in pairwise(command) if flag == "-m"]
    packages = [Path(root, *name.split(".")).parent for name in modules for root in sys.path]
    for root in dict.fromkeys([Path(), *packages, *(Path(word).parent for word in command[:2])]):
        yield from _sources_under(root)
    # A program is often run in a build folder beside its sources.
    if os.path.isfile("CMakeCache.txt") or Path(os.path.realpath(".")).name in ("bin", "build"):  # noqa: PTH113 (never raises)
        yield from _sources_under(Path(".."))
    for word in command[:2]:
        yield from _named_in(Path(word))


def _named_in(program: Path) -> Iterator[Path]:
    """The kernel files whose paths are strings in a program or a script, such as "../kernels/fft.cl"."""
    with suppress(OSError, ValueError):
        content = (
            program.read_bytes() if program.is_file() and program.stat().st_size <= _MAX_TOTAL_BYTES else b""
        )
        for ending in islice(_PATH_END.finditer(content), _MAX_ENTRIES):
            before = content[max(ending.start() - _MAX_PATH_BYTES, 0) : ending.end()]
            path = Path(os.fsdecode(_STRING_START.split(before)[-1]))
            yield from (path, program.parent / path)


def _sources_under(root: Path) -> Iterator[Path]:
    folders = [root]
    for _ in range(_DEPTH):
        entries = [entry for folder in folders for entry in _entries(folder)]
        yield from (Path(one.path) for one in entries if one.name.endswith(_KERNEL_SUFFIXES + _HOST_SUFFIXES))
        inner = (entry for entry in entries if entry.is_dir(follow_symlinks=False) and entry.name[0] != ".")
        folders = [Path(entry.path) for entry in islice(inner, _MAX_FOLDERS)]


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    with suppress(OSError, ValueError), os.scandir(folder) as entries:
        return sorted(islice(entries, _MAX_ENTRIES), key=lambda entry: entry.name)
    return []
