"""A checkpoint's memories on a device: restoring them, and reading what a pass left."""

import ctypes
import mmap
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from typing import Any, TypeVar, cast

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from pyanalysis.device.pinned import pinned_bytes
from pyanalysis.opencl import unwrapped
from pyanalysis.trace.checkpoints import Argument, Image, Memory, Piece
from pyanalysis.trace.storage.blobs import BlobStore, blob_name
from pyanalysis.worker.errors import ReplaySkipped

Bytes = NDArray[np.uint8]
Handle = cl.MemoryObjectHolder | cl.SVMPointer | int
"""Under CUDA, it is an address."""
Batch = Mapping[Piece, Bytes]
"""Pieces that are in the host's reach together."""
_Result = TypeVar("_Result")

_KERNEL_ACCESS = cl.mem_flags.READ_WRITE | cl.mem_flags.READ_ONLY | cl.mem_flags.WRITE_ONLY
_SVM_ALIGNMENT_BYTES = 128
_MIN_PINNED_BYTES = 1 << 20
_MAX_BACKUP_BYTES = 512 << 20
_MIN_PADDING_BYTES = 1 << 20
_MAX_PADDING_BYTES = 64 << 20
_MMAP_THRESHOLD_BYTES = 128 << 10
_SCATTER = 11
"""A prime, so that buffers take each place in turn, and neighbours lie far apart."""
_CORNER = (0, 0, 0)
_BATCH_PIECES = 8
_THREADS = ThreadPoolExecutor(_BATCH_PIECES)
"""One core reads or hashes a piece at a third of the speed at which it crosses to an H100."""
_pinned = cache(pinned_bytes)


class DeviceMemory(ABC):
    """A memory that knows which blob each of its pieces holds now, and so restores only what changed."""

    def __init__(self, memory: Memory, blobs: BlobStore, scratch: Bytes) -> None:
        self.memory = memory
        self._blobs = blobs
        self._scratch = scratch
        self._held: dict[Piece, str | None] = dict.fromkeys(memory.pieces)
        self._ever_changed = {piece for piece in memory.pieces if piece.before != piece.after}
        self._backup: Handle | None = None
        self._backed_up: tuple[Piece, ...] = ()

    @abstractmethod
    def view(self, argument: Argument) -> Handle:
        """What to pass for an argument that lies in this memory."""

    @abstractmethod
    def _write(self, offset: int, content: Bytes) -> None: ...

    @abstractmethod
    def _read(self, offset: int, content: Bytes) -> None: ...

    @abstractmethod
    def _copy_out(self, offset: int, size_bytes: int) -> Handle:
        """A copy on the device."""

    @abstractmethod
    def _copy_back(self, backup: Any, offset: int, size_bytes: int) -> None: ...

    def keep_backup(self) -> None:
        """Keep the changing part of a restored memory on the device, for `restore_from_backup`."""
        if self._backup is None and (changed := [piece.offset for piece in self._ever_changed]):
            pieces = tuple(
                piece for piece in self.memory.pieces if min(changed) <= piece.offset <= max(changed)
            )
            if _bytes_in(pieces) <= _MAX_BACKUP_BYTES:
                self._backup, self._backed_up = self._copy_out(pieces[0].offset, _bytes_in(pieces)), pieces

    def restore_from_backup(self) -> int:
        """Enqueue a restore from the backup without waiting for it, and return its bytes."""
        if self._backup is not None:
            self._copy_back(self._backup, self._backed_up[0].offset, _bytes_in(self._backed_up))
            self._held |= {piece: piece.before for piece in self._backed_up}
        return _bytes_in(self._backed_up)

    def has_backup(self) -> bool:
        """Whether `restore_from_backup` restores all that any pass has changed."""
        return self._ever_changed.issubset(self._backed_up)

    def restore(self) -> int:
        """Restore what the kernel found, from the trace, and return the bytes that this took."""
        stale = [piece for piece, held in self._held.items() if held != piece.before]
        for batch in self._batches_to_write(stale):
            _in_parallel(self._recorded, batch)
        self._held |= {piece: piece.before for piece in stale}
        return _bytes_in(stale)

    def invert(self) -> None:
        """Fill it with the opposite of each bit that the kernel found."""
        self._held = dict.fromkeys(self.memory.pieces)
        for batch in self._batches_to_write(self.memory.pieces):
            for piece, content in batch.items():
                np.invert(self._recorded(piece, content), out=content)

    def _recorded(self, piece: Piece, content: Bytes) -> Bytes:
        with self._blobs.path(piece.before).open("rb", buffering=0) as file:
            file.readinto(content.data)
        return content

    def inspect(self, thorough: bool) -> tuple[str | None, ...]:
        """The blob that each piece holds after a pass.

        Unless `thorough`, a piece that neither the application's launch nor any pass has changed is not read.
        """
        for batch in self._batches_read(self.memory.pieces if thorough else self._ever_changed):
            self._held |= _in_parallel(lambda _, content: blob_name(content.data), batch)
            self._ever_changed.update(piece for piece in batch if self._held[piece] != piece.before)
        return tuple(self._held.values())

    def wrong_pieces(self) -> list[Piece]:
        """Where the latest pass left something else than the application got."""
        return [piece for piece, held in self._held.items() if held != piece.after]

    def contents(self, pieces: Collection[Piece]) -> Iterator[tuple[Piece, Bytes]]:
        """What the pieces hold now. Each content lasts only until the next."""
        for batch in self._batches_read(pieces):
            yield from batch.items()

    def _batches_read(self, pieces: Collection[Piece]) -> Iterator[Batch]:
        for batch in self._in_scratch(pieces):
            for piece, content in batch.items():
                self._read(piece.offset, content)
            yield batch

    def _batches_to_write(self, pieces: Collection[Piece]) -> Iterator[Batch]:
        """What the caller puts into each goes to the device when it asks for the next."""
        for batch in self._in_scratch(pieces):
            yield batch
            for piece, content in batch.items():
                self._write(piece.offset, content)

    def _in_scratch(self, pieces: Collection[Piece]) -> Iterator[Batch]:
        for own in _batched(pieces):
            yield {piece: row[: piece.size_bytes] for piece, row in zip(own, self._scratch, strict=False)}


class _BufferMemory(DeviceMemory):
    def __init__(
        self, queue: cl.CommandQueue, memory: Memory, blobs: BlobStore, scratch: Bytes, padded: bool = False
    ) -> None:
        super().__init__(memory, blobs, scratch)
        self._queue = queue
        self._buffer = _new_buffer(queue, memory, padded)
        self._views: dict[tuple[int, int], cl.Buffer] = {(0, memory.size_bytes): self._buffer}

    def view(self, argument: Argument) -> Handle:
        span = (argument.offset, argument.size_bytes)
        if span not in self._views:
            alignment = self._queue.device.mem_base_addr_align // 8
            if argument.offset % alignment:
                raise ReplaySkipped(
                    f"argument {argument.index} starts {argument.offset:,} bytes into its memory, "
                    f"and this device needs a multiple of {alignment}"
                )
            self._views[span] = self._buffer.get_sub_region(*span)
        if argument.image:
            return _create_image(self._queue, argument, argument.image, self._views[span])
        return self._views[span]

    def _write(self, offset: int, content: Bytes) -> None:
        cl.enqueue_copy(self._queue, self._buffer, content, dst_offset=offset)

    def _read(self, offset: int, content: Bytes) -> None:
        cl.enqueue_copy(self._queue, content, self._buffer, src_offset=offset)

    def _copy_out(self, offset: int, size_bytes: int) -> Handle:
        backup = cl.Buffer(self._queue.context, cl.mem_flags.READ_WRITE, size_bytes)
        cl.enqueue_copy(self._queue, backup, self._buffer, byte_count=size_bytes, src_offset=offset)
        return backup

    def _copy_back(self, backup: Any, offset: int, size_bytes: int) -> None:
        cl.enqueue_copy(self._queue, self._buffer, backup, byte_count=size_bytes, dst_offset=offset)


class _MappedMemory(_BufferMemory):
    """A CPU's buffer, whose pieces are restored and hashed where they lie."""

    def _batches_read(self, pieces: Collection[Piece]) -> Iterator[Batch]:
        return self._in_place(pieces, cl.map_flags.READ)

    def _batches_to_write(self, pieces: Collection[Piece]) -> Iterator[Batch]:
        return self._in_place(pieces, cl.map_flags.WRITE)

    def _in_place(self, pieces: Collection[Piece], access: cl.map_flags) -> Iterator[Batch]:
        for own in _batched(pieces):
            with ExitStack() as maps:
                yield {piece: maps.enter_context(self._mapped(piece, access)) for piece in own}

    @contextmanager
    def _mapped(self, piece: Piece, access: cl.map_flags) -> Iterator[Bytes]:
        span = piece.offset, (piece.size_bytes,), np.dtype(np.uint8)
        # pyopencl's annotation leaves out the event that it returns too.
        content, _ = cast(Any, cl.enqueue_map_buffer(self._queue, self._buffer, access, *span))
        try:
            yield content
        finally:
            content.base.release(self._queue)


class _ImageMemory(_BufferMemory):
    """An image, whose pieces pass through a buffer because they need not end where its rows do."""

    def __init__(
        self, queue: cl.CommandQueue, memory: Memory, blobs: BlobStore, scratch: Bytes, argument: Argument
    ) -> None:
        super().__init__(queue, memory, blobs, scratch)
        image = cast(Image, argument.image)
        self._image = _create_image(queue, argument, image, None)
        extents = [extent for extent in (image.width, image.height, image.depth, image.layers) if extent]
        self._region = (*extents, 1, 1)[:3]
        self._copies_on_device = True
        self._copies_on_device = self._try_copies()

    def view(self, argument: Argument) -> Handle:
        return self._image

    def restore(self) -> int:
        restored_bytes = super().restore()
        if restored_bytes:
            self._fill_image()
        return restored_bytes

    def _copy_back(self, backup: Any, offset: int, size_bytes: int) -> None:
        super()._copy_back(backup, offset, size_bytes)
        self._fill_image()

    def keep_backup(self) -> None:
        # Restoring it through the host would have to wait.
        if self._copies_on_device:
            super().keep_backup()

    def _batches_read(self, pieces: Collection[Piece]) -> Iterator[Batch]:
        if pieces:
            self._fill_buffer()
        return super()._batches_read(pieces)

    def _try_copies(self) -> bool:
        """NVIDIA's driver moves a 1-D image array to and from the host, but not a buffer."""
        try:
            self._fill_image()
            self._fill_buffer()
        except cl.Error:
            return False
        return True

    def _fill_image(self) -> None:
        if self._copies_on_device:
            unwrapped.copy_buffer_to_image(self._queue, self._buffer, self._image, 0, _CORNER, self._region)
        else:
            pixels = np.empty(self.memory.size_bytes, np.uint8)
            self._read(0, pixels)
            unwrapped.write_image(self._queue, self._image, _CORNER, self._region, pixels)

    def _fill_buffer(self) -> None:
        if self._copies_on_device:
            unwrapped.copy_image_to_buffer(self._queue, self._image, self._buffer, _CORNER, self._region, 0)
        else:
            pixels = np.empty(self.memory.size_bytes, np.uint8)
            unwrapped.read_image(self._queue, self._image, _CORNER, self._region, pixels)
            self._write(0, pixels)


class _SharedMemory(DeviceMemory):
    """An SVM or USM block. Coarse-grained SVM serves for every kind."""

    def __init__(self, queue: cl.CommandQueue, memory: Memory, blobs: BlobStore, scratch: Bytes) -> None:
        super().__init__(memory, blobs, scratch)
        self._queue = queue
        self._block = _svm_block(queue, memory.size_bytes)

    def view(self, argument: Argument) -> Handle:
        return self._pointer(argument.offset, argument.size_bytes)

    def _pointer(self, offset: int, size_bytes: int) -> cl.SVMPointer:
        # The array only carries the address; the host never reads through it.
        span = (ctypes.c_uint8 * size_bytes).from_address(self._block.svm_ptr + offset)
        return cl.SVM(np.frombuffer(memoryview(span), np.uint8))

    def _write(self, offset: int, content: Bytes) -> None:
        cl.enqueue_copy(self._queue, self._pointer(offset, content.size), content)

    def _read(self, offset: int, content: Bytes) -> None:
        cl.enqueue_copy(self._queue, content, self._pointer(offset, content.size))

    def _copy_out(self, offset: int, size_bytes: int) -> Handle:
        backup = _svm_block(self._queue, size_bytes)
        cl.enqueue_copy(self._queue, backup, self._pointer(offset, size_bytes))
        return backup

    def _copy_back(self, backup: Any, offset: int, size_bytes: int) -> None:
        cl.enqueue_copy(self._queue, self._pointer(offset, size_bytes), backup, is_blocking=False)


def _is_cpu(queue: cl.CommandQueue) -> bool:
    return bool(queue.device.type & cl.device_type.CPU)


def _offset_in_page(device: cl.Device, memory: Memory) -> int:
    """As in the application, or else as `malloc` places buffers: large ones alike, small ones anywhere.

    A CPU makes a load wait for a store to the same place in another page. With all on a page's start, a
    kernel would be slower than in the application, and removing that store would seem to gain.
    """
    step_bytes = max(device.mem_base_addr_align // 8, _SVM_ALIGNMENT_BYTES)
    if memory.page_offset is not None:
        return memory.page_offset % mmap.PAGESIZE // step_bytes * step_bytes
    places = mmap.PAGESIZE // step_bytes - 1
    if memory.size_bytes >= _MMAP_THRESHOLD_BYTES or places < 1:
        return 0
    return (1 + (memory.index + 1) * _SCATTER % places) * step_bytes


def _new_buffer(queue: cl.CommandQueue, memory: Memory, padded: bool) -> cl.Buffer:
    """A padded one lies between two unused stretches of host memory, which cost only addresses.

    On a CPU, an overrun that the application survived would otherwise land in the worker's heap, and end
    the replay before the instrumented pass could find its line.
    """
    size_bytes = memory.size_bytes
    if not padded:
        return cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, size_bytes)
    padding_bytes = min((size_bytes // _MIN_PADDING_BYTES + 1) * _MIN_PADDING_BYTES, _MAX_PADDING_BYTES)
    try:
        pages = mmap.mmap(-1, size_bytes + 2 * padding_bytes, mmap.MAP_PRIVATE)
    except OSError:
        return _new_buffer(queue, memory, padded=False)
    start = padding_bytes + _offset_in_page(queue.device, memory)
    middle = np.frombuffer(memoryview(pages), np.uint8, size_bytes, start)
    return cl.Buffer(queue.context, cl.mem_flags.READ_WRITE | cl.mem_flags.USE_HOST_PTR, hostbuf=middle)


def _svm_block(queue: cl.CommandQueue, size_bytes: int) -> cl.SVMAllocation:
    return cl.SVMAllocation(queue.context, size_bytes, _SVM_ALIGNMENT_BYTES, cl.svm_mem_flags.READ_WRITE)


def _bytes_in(pieces: Iterable[Piece]) -> int:
    return sum(piece.size_bytes for piece in pieces)


def _batched(pieces: Collection[Piece]) -> list[list[Piece]]:
    listed = list(pieces)
    return [listed[start : start + _BATCH_PIECES] for start in range(0, len(listed), _BATCH_PIECES)]


def _in_parallel(work: Callable[[Piece, Bytes], _Result], batch: Batch) -> dict[Piece, _Result]:
    """All have ended when it returns or raises, since a batch's memory may be unmapped next."""
    if len(batch) == 1:
        return {piece: work(piece, content) for piece, content in batch.items()}
    futures = {piece: _THREADS.submit(work, piece, content) for piece, content in batch.items()}
    wait(futures.values())
    return {piece: future.result() for piece, future in futures.items()}


def scratch_for(memories: Sequence[Memory], pinned: Callable[[int], Bytes] | None) -> Bytes:
    """A row of bytes for each piece of a batch. An H100 copies through pinned ones twice as fast.

    Pinning is slow, so `pinned` is asked only for powers of two, and should keep what it gives.
    """
    rows = min(max((len(memory.pieces) for memory in memories), default=0), _BATCH_PIECES)
    piece_bytes = max((piece.size_bytes for memory in memories for piece in memory.pieces), default=0)
    if pinned is None or piece_bytes < _MIN_PINNED_BYTES:
        return np.empty((rows, piece_bytes), np.uint8)
    size_bytes = rows * piece_bytes
    return pinned(1 << (size_bytes - 1).bit_length())[:size_bytes].reshape(rows, piece_bytes)


def allocate(
    queue: cl.CommandQueue,
    memories: Sequence[Memory],
    arguments: Sequence[Argument],
    blobs: BlobStore,
    *,
    padded: bool,
) -> dict[int, DeviceMemory]:
    """Each memory, by its index. They hold nothing until their first `restore`."""
    _check_room(queue.device, memories)
    scratch = scratch_for(memories, None if _is_cpu(queue) else partial(_pinned, queue))

    def one(memory: Memory) -> DeviceMemory:
        if memory.kind == "image":
            user = next(argument for argument in arguments if argument.memory == memory.index)
            return _ImageMemory(queue, memory, blobs, scratch, user)
        if memory.kind in ("svm", "usm") and _has_svm(queue.device):
            return _SharedMemory(queue, memory, blobs, scratch)
        if padded and _is_cpu(queue):
            return _MappedMemory(queue, memory, blobs, scratch, padded=True)
        return _BufferMemory(queue, memory, blobs, scratch)

    return {memory.index: one(memory) for memory in memories}


def _has_svm(device: cl.Device) -> bool:
    try:
        return bool(device.svm_capabilities)
    except cl.Error:
        return False


def _check_room(device: cl.Device, memories: Sequence[Memory]) -> None:
    total_bytes = sum(memory.size_bytes for memory in memories)
    if total_bytes > device.global_mem_size:
        raise ReplaySkipped(
            f"it reaches {total_bytes:,} bytes, and this device has {device.global_mem_size:,}"
        )


def _create_image(
    queue: cl.CommandQueue, argument: Argument, image: Image, buffer: cl.Buffer | None
) -> cl.Image:
    if not queue.device.image_support:
        raise ReplaySkipped(f"argument {argument.index} is an image, and this device has none")
    description = cl.ImageDescriptor()
    description.image_type = cast(cl.mem_object_type, image.type)
    description.shape = (image.width, image.height, image.depth)
    description.array_size = image.layers
    description.pitches = (image.row_bytes, 0)
    description.num_mip_levels = description.num_samples = 0
    description.buffer = buffer
    flags: Any = argument.flags & _KERNEL_ACCESS or cl.mem_flags.READ_WRITE
    try:
        return cl.Image(queue.context, flags, cl.ImageFormat(image.order, image.data_type), desc=description)
    except cl.Error as error:
        raise ReplaySkipped(
            f"this device cannot make the image of argument {argument.index}: {error}"
        ) from None
