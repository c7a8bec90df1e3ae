"""Sample this process's threads, through sampler.c."""

import ctypes
import errno
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from pyanalysis import native
from pyanalysis.sections.samples.collect.cpu.mappings import Mapping
from pyanalysis.worker.errors import ReplaySkipped

_CAPACITY = 1 << 17
_WORDS_PER_SAMPLE = 16
"""The size of `struct sample`."""
_METHODS = ("perf", "timer")
"""Containers and some distributions refuse perf events. A timer needs no permission, but is coarser."""
_THREAD_HAS_ENDED = (errno.ESRCH, errno.EINVAL)


@dataclass(frozen=True)
class Sample:
    address: int
    on_calling_thread: bool
    returns: tuple[int, ...]
    """What may be return addresses into a kernel, the innermost first."""


class Sampler:
    """The clocks run as long as it is entered, so a launch shorter than their period gets its share too."""

    def __init__(self, mappings: Sequence[Mapping], period_ns: int) -> None:
        self._library = ctypes.CDLL(str(native.library(native.ANALYSIS)))
        self._mappings = np.array([(one.start, one.end, one.is_kernel) for one in mappings], np.uint64)
        self._buffer = np.zeros((_CAPACITY, _WORDS_PER_SAMPLE), np.uint64)
        self._period_ns = period_ns
        self._clocks = ExitStack()
        self.method = ""
        self.count = 0
        self.cpu_times_ns: list[int] = []
        """For each recording. Unlike the device's time, other work on the machine does not add to it."""

    def __enter__(self) -> Self:
        self._library.sampler_prepare(*_array(self._mappings), *_array(self._buffer))
        refusals = []
        for self.method in _METHODS:
            try:
                self._clocks = self._open_clocks()
            except OSError as error:
                refusals.append(error.strerror)
            else:
                return self
        raise ReplaySkipped(
            f"this system refuses both perf events ({refusals[0]}) and CPU-time timers ({refusals[1]}); "
            "allow perf_event_open or timer_create"
        )

    def __exit__(self, *_: object) -> None:
        self._clocks.close()

    def _open_clocks(self) -> ExitStack:
        with ExitStack() as clocks:
            for thread in Path("/proc/self/task").iterdir():
                period_ns = ctypes.c_uint64(self._period_ns)
                clock = self._library[f"sampler_open_{self.method}"](int(thread.name), period_ns)
                if clock >= 0:
                    clocks.callback(self._library[f"sampler_close_{self.method}"], clock)
                elif -clock not in _THREAD_HAS_ENDED or thread.exists():
                    raise OSError(-clock, os.strerror(-clock))
            return clocks.pop_all()

    @contextmanager
    def recording(self) -> Iterator[None]:
        start_ns = time.process_time_ns()
        self._library.sampler_resume()
        try:
            yield
        finally:
            self.count = self._library.sampler_pause()
            self.cpu_times_ns.append(time.process_time_ns() - start_ns)

    def samples(self) -> Iterator[Sample]:
        for address, on_calling_thread, *returns in self._buffer[: self.count].tolist():
            yield Sample(address, bool(on_calling_thread), tuple(filter(None, returns)))


def _array(rows: np.ndarray) -> tuple[ctypes.c_void_p, ctypes.c_uint64]:
    return ctypes.c_void_p(rows.ctypes.data), ctypes.c_uint64(len(rows))
