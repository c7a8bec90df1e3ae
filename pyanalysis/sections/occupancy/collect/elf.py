"""What the readers of GPU binaries share. A binary may be damaged, so nothing in it is trusted."""

import io
from collections.abc import Iterator
from contextlib import contextmanager

from elftools.elf.elffile import ELFFile

from pyanalysis.worker.errors import UnreadableError


def machine(binary: bytes) -> int | None:
    """`e_machine` of a little-endian ELF file."""
    return int.from_bytes(binary[18:20], "little") if binary.startswith(b"\x7fELF") else None


@contextmanager
def opened(binary: bytes) -> Iterator[ELFFile]:
    """The parsers of ELF, MessagePack and YAML each fail in many ways; all become UnreadableError."""
    try:
        yield ELFFile(io.BytesIO(binary))
    except UnreadableError:
        raise
    except Exception as error:
        raise UnreadableError(f"it is damaged: {type(error).__name__}") from error


def contents(binary: bytes, offset: int, size: int) -> bytes:
    if not 0 <= offset <= offset + size <= len(binary):
        raise UnreadableError("it is cut short")
    return binary[offset : offset + size]


def number(fields: dict[str, object], key: str) -> int | None:
    value = fields.get(key)
    if value is None:
        return None
    if type(value) is not int or not 0 <= value < 1 << 30:
        raise UnreadableError(f"its {key} is not a count")
    return value
