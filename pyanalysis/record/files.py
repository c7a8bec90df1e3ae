"""Reading files that may be gone or closed to us: those of other processes, programs and libraries."""

from pathlib import Path


def read_or_empty(path: Path | str, max_bytes: int = -1) -> bytes:
    try:
        with Path(path).open("rb") as file:
            return file.read(max_bytes)
    except OSError:
        return b""
