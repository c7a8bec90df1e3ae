"""Find the whole messages of an Arrow stream before Arrow acts on any, and step over damage between them."""

import os
import struct
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa

_MARKER = 0xFFFFFFFF
_PREFIX = struct.Struct("<II")
_MAX_METADATA_BYTES = 1 << 16
_SEARCH_BYTES = 1 << 24
"""How far the next message is sought after a break. The layer's batches are a fraction of this."""
_MAX_SEARCHES = 64
_MAX_CANDIDATES = 256
_MAX_SMALL_MESSAGES = 10_000
_BYTES_A_MESSAGE = 1 << 14
"""Beyond that many, messages must be this large on average: each costs time and memory to hold."""
_UNPUBLISHED_WORDS = 2048
_MAX_COPIES = 100_000
_MAX_DICTIONARIES = 256
_MAX_DICTIONARY_BYTES = 1 << 20

# Places of fields in the tables of Arrow's Message.fbs.
_MESSAGE_HEADER, _DICTIONARY_DATA, _BATCH_COMPRESSION = 2, 1, 3


@dataclass
class Frames:
    """The parts of a file that together are a well-framed stream."""

    spans: list[tuple[int, int]] = field(default_factory=list)
    batches: int = 0
    last_at: int = 0
    """Where the last message starts."""
    fault: str | None = None
    """The first thing wrong with the file, to follow its name in a sentence."""

    def keep(self, start: int, end: int) -> None:
        self.last_at = start
        if self.spans and self.spans[-1][1] == start:
            start = self.spans.pop()[0]
        self.spans.append((start, end))

    def set_fault(self, fault: str) -> None:
        self.fault = self.fault or fault

    def source(self, content: pa.Buffer) -> pa.NativeFile:
        pieces = [content.slice(start, end - start) for start, end in self.spans]
        return pa.BufferReader(pieces[0]) if len(pieces) == 1 else pa.PythonFile(_Spliced(pieces), "r")

    def stable_source(self, content: pa.Buffer) -> pa.NativeFile:
        """With a copy of the last message's metadata, which a running application keeps rewriting."""
        *earlier, (start, end) = self.spans
        body_at = self.last_at + _PREFIX.size + _PREFIX.unpack_from(content, self.last_at)[1]
        head = memoryview(content)[self.last_at : body_at]
        # Its counts only grow, so two equal copies are of one instant. A full batch stops changing.
        for _ in range(_MAX_COPIES):
            if (copy := bytes(head)) == bytes(head):
                break
        pieces = [content.slice(first, last - first) for first, last in (*earlier, (start, self.last_at))]
        pieces += [pa.py_buffer(copy), content.slice(body_at, end - body_at)]
        return pa.PythonFile(_Spliced([piece for piece in pieces if piece.size]), "r")


class Mapped(NamedTuple):
    content: pa.Buffer
    descriptor: int

    def read(self, at: int, size: int) -> bytes:
        """For what lies past the last message: the application cuts that off as it exits, and to touch a
        mapping there is fatal."""
        return os.pread(self.descriptor, min(size, self.content.size - at), at)


def find_frames(file: Mapped) -> Frames:
    content = file.content
    frames = Frames()
    at = searches = dictionaries = 0
    while at < content.size:
        found = _message_at(file, at)
        if found is None:
            searches += 1
            following = _next_message(file, at) if frames.spans and searches <= _MAX_SEARCHES else None
            if following is None:
                _check_ending(frames, file, at)
                break
            # A running application may have added the batch since we looked.
            if following > at:
                frames.set_fault(f"is damaged between bytes {at:,} and {following:,}")
            at = following
            continue
        message, end = found
        frames.batches += message.type == "record batch"
        dictionaries += message.type == "dictionary"
        if refusal := _refusal(message, frames.batches, dictionaries, end):
            frames.batches -= message.type == "record batch"
            frames.set_fault(refusal)
            break
        frames.keep(at, end)
        at = end
    if not content.size:
        frames.set_fault("is damaged: it is empty")
    return frames


def _message_at(file: Mapped, at: int) -> tuple[pa.Message, int] | None:
    """The message that starts there, if it is whole and its metadata is sound, and where it ends."""
    if len(prefix := file.read(at, _PREFIX.size)) < _PREFIX.size:
        return None
    marker, metadata_bytes = _PREFIX.unpack(prefix)
    if marker != _MARKER or not 0 < metadata_bytes <= _MAX_METADATA_BYTES:
        return None
    source = pa.BufferReader(file.content.slice(at))
    try:
        message = pa.ipc.read_message(source)
    except (pa.ArrowException, OSError, EOFError):
        return None
    end = at + source.tell()
    return (message, end) if end % 8 == 0 else None


def _words(file: Mapped, at: int) -> np.ndarray:
    rest = file.read(at, _SEARCH_BYTES)
    return np.frombuffer(rest, "<u4", len(rest) // 8 * 2)


def _next_message(file: Mapped, at: int) -> int | None:
    words = _words(file, at)
    markers = np.flatnonzero(words[::2] == _MARKER)
    sizes = words[2 * markers + 1]
    for place in markers[(sizes > 0) & (sizes <= _MAX_METADATA_BYTES)][:_MAX_CANDIDATES].tolist():
        if _message_at(file, at + 8 * place):
            return at + 8 * int(place)
    return None


def _check_ending(frames: Frames, file: Mapped, at: int) -> None:
    """A stream ends in Arrow's mark, in the zeros that the layer had reserved, or in the start of a batch
    that a running application added after the file was mapped."""
    prefix = file.read(at, _PREFIX.size)
    if not frames.spans:
        frames.set_fault("is damaged or cut short: it does not begin as an Arrow stream")
    elif not any(prefix) or prefix == _PREFIX.pack(_MARKER, 0):
        # A kill may leave a batch's metadata without its prefix, but never its rows.
        if _words(file, at)[_UNPUBLISHED_WORDS:].any():
            frames.set_fault(f"is damaged from byte {at:,} on")
    elif os.fstat(file.descriptor).st_size <= file.content.size:
        frames.set_fault(f"is damaged or cut short after byte {at:,}")


def _refusal(message: pa.Message, batches: int, dictionaries: int, end: int) -> str | None:
    """What Arrow could read only in far more memory or time than the file's size suggests."""
    if message.type not in ("record batch", "dictionary"):
        return None
    metadata = memoryview(message.metadata)
    batch = _child(metadata, _follow(metadata, 0), _MESSAGE_HEADER)
    if message.type == "dictionary":
        if dictionaries > _MAX_DICTIONARIES or (message.body and message.body.size > _MAX_DICTIONARY_BYTES):
            return "is oversized: its dictionaries are larger than a trace's can be"
        batch = _child(metadata, batch, _DICTIONARY_DATA)
    if _child(metadata, batch, _BATCH_COMPRESSION) is not None:
        return "is compressed, which a trace's tables never are, and could unpack to any size"
    if batches > _MAX_SMALL_MESSAGES + end // _BYTES_A_MESSAGE:
        return f"is oversized: it is split into more than {batches - 1:,} tiny batches"
    return None


def _follow(metadata: memoryview, at: int) -> int:
    return at + int(struct.unpack_from("<I", metadata, at)[0])


def _child(metadata: memoryview, table: int | None, index: int) -> int | None:
    """Where a field of a flatbuffer's table leads. Arrow has verified the offsets, but shows few fields."""
    if table is None:
        return None
    fields = table - struct.unpack_from("<i", metadata, table)[0]
    slot = 4 + 2 * index
    if slot >= struct.unpack_from("<H", metadata, fields)[0]:
        return None
    offset = struct.unpack_from("<H", metadata, fields + slot)[0]
    return _follow(metadata, table + offset) if offset else None


class _Spliced:
    """A file made of pieces that are not copied. No read spans two: each ends with a message's part."""

    closed = False

    def __init__(self, pieces: list[pa.Buffer]) -> None:
        self._pieces = deque(pieces)

    def read(self, size: int) -> pa.Buffer | bytes:
        if not self._pieces:
            return b""
        piece = self._pieces.popleft()
        if size < piece.size:
            self._pieces.appendleft(piece.slice(size))
        return piece.slice(0, min(size, piece.size))

    def close(self) -> None:
        self.closed = True
