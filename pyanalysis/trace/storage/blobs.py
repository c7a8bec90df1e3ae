"""Sources, binaries and snapshots: side files named after their content, so each is stored once."""

import hashlib
import re
from pathlib import Path

import xxhash

from pyanalysis import atomic
from pyanalysis.errors import TraceError
from pyanalysis.trace.storage import folder

_NAME = re.compile(r"[0-9a-f]{16}-[0-9]{1,19}")


def blob_name(content: bytes | memoryview) -> str:
    """XXH64 and size. The hash finds duplicates and damage; it is no defence against forgery."""
    # Before xxhash 4, only the object's methods let other threads run.
    return f"{xxhash.xxh64(content).hexdigest()}-{memoryview(content).nbytes}"


def blob_bytes(name: str) -> int:
    """The size that a blob's name promises."""
    if not _NAME.fullmatch(name):
        raise TraceError(
            f"the trace names a file '{name[:80]}' that is not one of its blobs and may lie outside it, "
            "so it is refused. Record it again."
        )
    return int(name.partition("-")[2])


class BlobStore:
    def __init__(self, trace: Path) -> None:
        self.folder = trace / folder.BLOBS

    def names(self) -> list[str]:
        entries = folder.own(self.folder).iterdir() if self.folder.is_dir() else ()
        return sorted(path.name for path in entries if _NAME.fullmatch(path.name))

    def path(self, name: str) -> Path:
        """The blob's file, checked for its size but not for its content."""
        expected_bytes = blob_bytes(name)
        try:
            path = folder.own(folder.own(self.folder) / name)
        except (FileNotFoundError, NotADirectoryError):
            raise self._refusal(name, "is missing") from None
        found_bytes = path.stat().st_size
        if found_bytes != expected_bytes:
            change = "truncated" if found_bytes < expected_bytes else "altered"
            raise self._refusal(name, f"was {change}: it has {found_bytes:,} bytes of {expected_bytes:,}")
        return path

    def verify(self, name: str) -> Path:
        """The blob's file, checked in full without holding it in memory."""
        path = self.path(name)
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, xxhash.xxh64)
        if not name.startswith(digest.hexdigest()):
            raise self._refusal(name, "was altered: its content does not match its name")
        return path

    def read(self, name: str) -> bytes:
        return self.verify(name).read_bytes()

    def head(self, name: str, max_bytes: int) -> bytes | None:
        """The start of a blob that a report can do without; None if it cannot be read."""
        try:
            with self.path(name).open("rb") as file:
                return file.read(max_bytes)
        except (OSError, TraceError):
            return None

    def add(self, content: bytes | memoryview) -> str:
        name = blob_name(content)
        path = folder.own(folder.make_private(self.folder)) / name
        if not path.exists():
            atomic.write_file(path, content)
        return name

    def _refusal(self, name: str, fault: str) -> TraceError:
        return TraceError(f"{self.folder / name} {fault}. Copy or record the trace again.")
