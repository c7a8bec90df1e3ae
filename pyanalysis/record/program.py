"""Find the program to run, and say in one sentence why it cannot be run."""

import errno
import os
import shlex
from collections.abc import Mapping
from pathlib import Path

from pyanalysis.errors import ClprofError
from pyanalysis.record.files import read_or_empty

_ELF_BITS = {b"\x7fELF\x01": 32, b"\x7fELF\x02": 64}


class ProgramNotFoundError(ClprofError):
    exit_status = 127  # A shell's status for the same mistake


class ProgramNotRunnableError(ClprofError):
    exit_status = 126


def find(name: str, environment: Mapping[str, str]) -> Path:
    """The file that a shell would run for `name`."""
    folders = [""] if "/" in name else os.get_exec_path(environment)
    candidates = [path for folder in folders if os.access(path := Path(folder, name), os.F_OK)]
    for path in candidates:
        if path.is_file() and os.access(path, os.X_OK):
            return path.absolute()
    if any(path.is_file() for path in candidates):
        raise ProgramNotRunnableError(
            f"{name} is not executable. Use `chmod +x`, or name its interpreter first."
        )
    if candidates and "/" in name:
        raise ProgramNotRunnableError(f"{name} is not a program. Name the program's own file.")
    raise ProgramNotFoundError(f"{name or repr(name)} was not found{_hint(name)}.")


def _hint(name: str) -> str:
    if " " in name.strip():
        return ". Give the program and its arguments as separate words, without quotes around them"
    if "/" in name:
        return ": there is no such file"
    if name and os.access(name, os.F_OK):
        return f" on PATH. For the one in this folder, write {shlex.quote(f'./{name}')}"
    return " on PATH"


def _head(path: Path) -> bytes:
    """The file's first bytes. A program may be executable and yet not readable."""
    return read_or_empty(path, 256)


def word_bits(path: Path) -> int | None:
    """32 or 64; None unless it is a native program or library."""
    return _ELF_BITS.get(_head(path)[:5])


def is_bare_script(path: Path) -> bool:
    """Text with no `#!` line, which shells hand to /bin/sh."""
    head = _head(path)
    return bool(head) and b"\0" not in head and not head.startswith(b"#!")


def start_error(name: str, path: Path, error: OSError) -> ClprofError:
    """Why the system would not start `path`, which exists."""
    head = _head(path)
    if error.errno == errno.ENOENT and head.startswith(b"#!"):
        interpreter = os.fsdecode(head[2:].split(b"\n")[0].strip(b" \t").split(b" ")[0])
        return ProgramNotFoundError(f"{name} did not start: its interpreter, {interpreter}, was not found.")
    if error.errno == errno.ENOENT:
        kind = "32-bit " if word_bits(path) == 32 else ""
        return ProgramNotFoundError(f"{name} did not start: this machine lacks its {kind}dynamic linker.")
    if error.errno == errno.ENOEXEC:
        return ProgramNotRunnableError(f"{name} did not start: it is not a program for this machine.")
    return ProgramNotRunnableError(f"{name} did not start: {error.strerror}.")
