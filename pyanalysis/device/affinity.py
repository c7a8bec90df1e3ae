"""Keep a CPU driver's threads on separate cores while variants are compared."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import cycle
from pathlib import Path

import pyopencl as cl


@contextmanager
def threads_pinned(device: cl.Device) -> Iterator[None]:
    """Linux may wake two of them on one core, which makes some passes take twice as long as others.

    A driver starts its threads together, so in the order of their ids each gets another core. With cores to
    spare nothing is pinned, since Linux knows better which of them are idle.
    """
    cores = sorted(os.sched_getaffinity(0))
    with ExitStack() as stack:
        if device.type & cl.device_type.CPU and device.max_compute_units >= len(cores):
            for thread, core in zip(_native_threads(), cycle(cores)):
                with suppress(ProcessLookupError):
                    stack.callback(_allow, thread, os.sched_getaffinity(thread))
                _allow(thread, {core})
        yield


def _native_threads() -> list[int]:
    pythons = {one.native_id for one in threading.enumerate()}
    return sorted(tid for one in Path("/proc/self/task").iterdir() if (tid := int(one.name)) not in pythons)


def _allow(thread: int, cores: set[int]) -> None:
    """The thread may have ended, or a sandbox may refuse."""
    with suppress(OSError):
        os.sched_setaffinity(thread, cores)
