"""The checksum that ends a finished table's file. It follows Arrow's end mark, where other readers stop."""

import os
from pathlib import Path

import xxhash

_END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"
_LABEL = b"clprof:1"
_TRAILER_BYTES = len(_END_OF_STREAM) + len(_LABEL) + 8
_READ_BYTES = 1 << 18

_found_intact: set[tuple[object, ...]] = set()


def trailer_for(content: bytes) -> bytes:
    return _END_OF_STREAM + _LABEL + xxhash.xxh3_64_digest(content)


def append_trailer(path: Path) -> None:
    """Give a checksum to a file that nothing writes to any more, unless it has one."""
    with open(path, "r+b", opener=lambda name, flags: os.open(name, flags | os.O_NOFOLLOW)) as file:
        size = file.seek(0, os.SEEK_END)
        if checked_bytes(file.fileno(), size) is None:
            trailer = _END_OF_STREAM + _LABEL + _digest(file.fileno(), size)
            # On a full disk, a part of it would look like damage.
            if os.pwrite(file.fileno(), trailer, size) < len(trailer):
                file.truncate(size)


def checked_bytes(descriptor: int, size: int) -> int | None:
    """How many of a file's bytes its checksum covers, or None if it has none."""
    covered = size - _TRAILER_BYTES
    has_trailer = covered >= 0 and os.pread(descriptor, _TRAILER_BYTES, covered)[8:16] == _LABEL
    return covered if has_trailer else None


def is_intact(descriptor: int, covered_bytes: int) -> bool:
    """Whether a file matches its checksum. A report opens a large table several times, and hashes it once."""
    about = os.fstat(descriptor)
    version = about.st_dev, about.st_ino, about.st_ctime_ns, os.pread(descriptor, 8, covered_bytes + 16)
    if version in _found_intact:
        return True
    matches = version[-1] == _digest(descriptor, covered_bytes)
    if matches and covered_bytes > _READ_BYTES:
        _found_intact.add(version)
    return matches


def _digest(descriptor: int, size: int) -> bytes:
    """Read in pieces: a mapping would make every page of a large table resident."""
    hasher = xxhash.xxh3_64()
    for start in range(0, size, _READ_BYTES):
        hasher.update(os.pread(descriptor, min(_READ_BYTES, size - start), start))
    return hasher.digest()
