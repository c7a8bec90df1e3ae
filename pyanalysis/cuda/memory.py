"""A checkpoint's buffers and images in CUDA's memory."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack
from ctypes import byref, c_float, c_int, c_size_t, c_uint, c_uint8, c_uint64, c_void_p
from functools import cache
from typing import Any, cast

import numpy as np
import pyopencl as cl

from pyanalysis.cuda import driver
from pyanalysis.cuda.driver import structure
from pyanalysis.device.memory import Batch, Bytes, DeviceMemory
from pyanalysis.ptx.for_cuda import CHANNELS
from pyanalysis.trace.checkpoints import Argument, Image, Memory, Piece, Sampler
from pyanalysis.trace.storage.blobs import BlobStore
from pyanalysis.worker.errors import ReplaySkipped

_TYPE, _MODE = cl.channel_type, cl.addressing_mode
FORMATS: dict[int, tuple[int, int, int | None]] = {
    _TYPE.UNSIGNED_INT8: (1, 0x01, None),
    _TYPE.UNSIGNED_INT16: (2, 0x02, None),
    _TYPE.UNSIGNED_INT32: (4, 0x03, None),
    _TYPE.SIGNED_INT8: (1, 0x08, None),
    _TYPE.SIGNED_INT16: (2, 0x09, None),
    _TYPE.SIGNED_INT32: (4, 0x0A, None),
    _TYPE.HALF_FLOAT: (2, 0x10, None),
    _TYPE.FLOAT: (4, 0x20, None),
    _TYPE.UNORM_INT8: (1, 0x01, 0xC0),
    _TYPE.UNORM_INT16: (2, 0x02, 0xC3),
    _TYPE.SNORM_INT8: (1, 0x08, 0xC6),
    _TYPE.SNORM_INT16: (2, 0x09, 0xC9),
}
"""A channel's bytes, its `CUarray_format`, and if it is normalised, that of a one-channel array of it."""
_ADDRESS_MODES: dict[int, int] = {_MODE.REPEAT: 0, _MODE.MIRRORED_REPEAT: 2, _MODE.CLAMP: 3}
CLAMP_TO_EDGE = 1
READ_AS_INTEGER, NORMALIZED_COORDINATES = 1, 2
LAYERED, SURFACE = 1, 2
ARRAY_RESOURCE, LINEAR_RESOURCE, PITCHED_RESOURCE = 0, 2, 3
DEVICE_MEMORY, ARRAY_MEMORY = 2, 3


ARRAY_DESCRIPTOR = structure(
    Width=c_size_t, Height=c_size_t, Depth=c_size_t, Format=c_int, NumChannels=c_uint, Flags=c_uint
)
# `res` is a union, and this is its form for pitched memory. The other forms' fields line up with it.
RESOURCE_DESC = structure(
    resType=c_int,
    devPtr=c_uint64,
    format=c_int,
    numChannels=c_uint,
    width=c_size_t,
    height=c_size_t,
    pitchInBytes=c_size_t,
    rest=c_int * 24,
)
TEXTURE_DESC = structure(addressMode=c_int * 3, filterMode=c_int, flags=c_uint, rest=c_float * 21)
_SIDE = {
    **dict.fromkeys(("XInBytes", "Y", "Z", "LOD"), c_size_t),
    "MemoryType": c_int,
    **dict.fromkeys(("Host", "Device", "Array", "Reserved"), c_uint64),
    **dict.fromkeys(("Pitch", "Height"), c_size_t),
}
MEMCPY3D = structure(
    **{side + name: kind for side in ("src", "dst") for name, kind in _SIDE.items()},
    **dict.fromkeys(("WidthInBytes", "Height", "Depth"), c_size_t),
)


class CudaBuffer(DeviceMemory):
    """A buffer, or a block of SVM. `cleanup` frees whatever it makes."""

    def __init__(self, memory: Memory, blobs: BlobStore, scratch: Bytes, cleanup: ExitStack) -> None:
        super().__init__(memory, blobs, scratch)
        self._cleanup = cleanup
        self._address = self._allocate(memory.size_bytes)

    def view(self, argument: Argument) -> int:
        return self._address + argument.offset

    def handle(self, argument: Argument, image: Image, sampler: Sampler | None) -> int:
        """A texture object for an image argument in this memory."""
        if sampler is None:
            raise ReplaySkipped(
                f"argument {argument.index} writes to a buffer as an image, which CUDA cannot do"
            )
        channels, (channel_bytes, array_format, _) = _layout(argument, image)
        row_bytes = image.width * channels * channel_bytes
        sizes = (image.width, image.height, image.row_bytes or row_bytes) if image.height else (row_bytes,)
        kind = PITCHED_RESOURCE if image.height else LINEAR_RESOURCE
        return self._texture(
            RESOURCE_DESC(kind, self.view(argument), array_format, channels, *sizes), image, sampler
        )

    def _texture(self, resource: Any, image: Image, sampler: Sampler) -> int:
        is_normalised = FORMATS[image.data_type][2] is not None
        description = TEXTURE_DESC(
            (_ADDRESS_MODES.get(sampler.addressing, CLAMP_TO_EDGE),) * 3,
            sampler.filter == cl.filter_mode.LINEAR,
            READ_AS_INTEGER * (not is_normalised) | NORMALIZED_COORDINATES * sampler.normalized,
        )
        return self._made(
            "cuTexObjectCreate", "cuTexObjectDestroy", byref(resource), byref(description), None
        )

    def _made(self, create: str, destroy: str, *arguments: object) -> int:
        made = driver.create(create, *arguments)
        self._cleanup.callback(driver.call, destroy, c_uint64(made))
        return made

    def _allocate(self, size_bytes: int) -> int:
        return self._made("cuMemAlloc_v2", "cuMemFree_v2", c_size_t(max(size_bytes, 1)))

    def _write(self, offset: int, content: Bytes) -> None:
        _copy(self._address + offset, content.ctypes.data, content.size)

    def _read(self, offset: int, content: Bytes) -> None:
        _copy(content.ctypes.data, self._address + offset, content.size)

    def _copy_out(self, offset: int, size_bytes: int) -> int:
        _copy(backup := self._allocate(size_bytes), self._address + offset, size_bytes)
        return backup

    def _copy_back(self, backup: Any, offset: int, size_bytes: int) -> None:
        _copy(self._address + offset, backup, size_bytes)


class CudaImage(CudaBuffer):
    """An array, whose pieces pass through a buffer because they need not end where its rows do."""

    def __init__(
        self, memory: Memory, blobs: BlobStore, scratch: Bytes, cleanup: ExitStack, argument: Argument
    ) -> None:
        super().__init__(memory, blobs, scratch, cleanup)
        image = cast(Image, argument.image)
        channels, (channel_bytes, array_format, normalised) = _layout(argument, image)
        self._extent = (
            image.width * channels * channel_bytes,
            image.height or 1,
            image.depth or image.layers or 1,
        )
        description = ARRAY_DESCRIPTOR(
            image.width,
            image.height,
            image.depth or image.layers,
            array_format if normalised is None else normalised + channels // 2,
            channels,
            LAYERED * bool(image.layers) | SURFACE * (not argument.flags & cl.mem_flags.READ_ONLY),
        )
        self._array = self._made("cuArray3DCreate_v2", "cuArrayDestroy", byref(description))

    def handle(self, argument: Argument, image: Image, sampler: Sampler | None) -> int:
        resource = RESOURCE_DESC(ARRAY_RESOURCE, self._array)
        if sampler is None:
            return self._made("cuSurfObjectCreate", "cuSurfObjectDestroy", byref(resource))
        return self._texture(resource, image, sampler)

    def restore(self) -> int:
        if restored_bytes := super().restore():
            self._transfer("src", "dst")
        return restored_bytes

    def _copy_back(self, backup: Any, offset: int, size_bytes: int) -> None:
        super()._copy_back(backup, offset, size_bytes)
        self._transfer("src", "dst")

    def _batches_read(self, pieces: Collection[Piece]) -> Iterator[Batch]:
        if pieces:
            self._transfer("dst", "src")
        return super()._batches_read(pieces)

    def _transfer(self, buffer_side: str, array_side: str) -> None:
        row_bytes, rows, depth = self._extent
        buffer = {"MemoryType": DEVICE_MEMORY, "Device": self._address, "Pitch": row_bytes, "Height": rows}
        fields = {buffer_side + name: value for name, value in buffer.items()}
        fields |= {f"{array_side}MemoryType": ARRAY_MEMORY, f"{array_side}Array": self._array}
        driver.call(
            "cuMemcpy3D_v2", byref(MEMCPY3D(**fields, WidthInBytes=row_bytes, Height=rows, Depth=depth))
        )


@cache
def pinned_bytes(size_bytes: int) -> Bytes:
    """It is never freed, since pinning is slow."""
    address = driver.create("cuMemAllocHost_v2", c_size_t(size_bytes))
    return np.frombuffer(memoryview((c_uint8 * size_bytes).from_address(address)), np.uint8)


def _layout(argument: Argument, image: Image) -> tuple[int, tuple[int, int, int | None]]:
    """The number of stored channels, and their entry in `FORMATS`."""
    if image.order not in CHANNELS or image.data_type not in FORMATS:
        raise ReplaySkipped(f"CUDA has no image format like that of argument {argument.index}")
    return len(set(CHANNELS[image.order]) - set("01")), FORMATS[image.data_type]


def _copy(target: int, source: int, size_bytes: int) -> None:
    driver.call("cuMemcpy", c_void_p(target), c_void_p(source), c_size_t(size_bytes))
