"""A known cache state before each pass. A restore would leave the kernel's inputs in the cache."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import lru_cache

import pyopencl as cl

from pyanalysis.counters.source import CountersUnavailable
from pyanalysis.opencl.program import from_source

FLUSHED = "flushed"

_CACHE_SIZE_FACTOR = 4
_CHUNK_BYTES = 16
# CounterReading leaves clean lines behind, so the kernel that follows pays for no write but its own.
_SOURCE = b"""
__kernel void evict(__global uint4 *zeros) {
    if (any(zeros[get_global_id(0)] != 0))
        zeros[0] = 0;
}
"""


class CacheFlusher:
    def __init__(self, queue: cl.CommandQueue, cache_bytes: int) -> None:
        self._queue = queue
        size = min(_CACHE_SIZE_FACTOR * cache_bytes, queue.device.max_mem_alloc_size)
        self._chunks = size // _CHUNK_BYTES // 1024 * 1024
        self._zeros = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, size)
        cl.enqueue_fill_buffer(queue, self._zeros, b"\0\0\0\0", 0, size)
        self._kernel = cl.Kernel(from_source(queue.context, _SOURCE), "evict")
        self._kernel.set_arg(0, self._zeros)
        self.flush()

    def flush(self) -> None:
        cl.enqueue_nd_range_kernel(self._queue, self._kernel, (self._chunks,), None)
        self._queue.finish()

    @contextmanager
    def before(self, window: AbstractContextManager[object]) -> Iterator[None]:
        self.flush()
        with window:
            yield


@lru_cache(maxsize=1)
def flusher_for(queue: cl.CommandQueue, cache_bytes: int) -> CacheFlusher:
    try:
        return CacheFlusher(queue, cache_bytes)
    except cl.Error as error:
        raise CountersUnavailable("the device has too little free memory for flushing its cache.") from error
