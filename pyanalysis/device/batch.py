"""Several launches that are on a device at once, so that a pass can be set up once for all of them."""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import pyopencl as cl

from pyanalysis.device import devices
from pyanalysis.device.launch import Launch, forget_launches, new_launch
from pyanalysis.device.request import Request
from pyanalysis.worker.errors import ReplaySkipped

_MEMORY_PART = 8
"""One part in so many of the device's memory, for all the launches.

Each may need as much again for its backup.
"""
_COLD_S = 0.6
"""After two early starts that took longer, the others' builds are better made in parallel.

One that the driver's cache serves takes up to 0.4 s on an H200, except the first of a very large program.
"""


class LaunchBatch:
    """Nothing is loaded until a pass asks for `launches`."""

    def __init__(self, requests: Sequence[Request], start_early: Callable[[Launch], None]) -> None:
        self._requests, self._start_early = requests, start_early
        self.settings, self.device = requests[0].settings, _device_of(requests[0])
        self.started: set[Launch] = set()
        """The launches for which `start_early` has been called."""

    @cached_property
    def launches(self) -> list[Launch]:
        """Those that there is room for, warmed up."""
        launches, slow = list(self._loaded()), 0
        for launch in launches:
            started_s = time.monotonic()
            self._start_early(launch)
            self.started.add(launch)
            slow += time.monotonic() - started_s > _COLD_S
            if slow > 1:
                break
        return launches

    def _loaded(self) -> Iterator[Launch]:
        forget_launches()
        room_bytes = self.device.global_mem_size // _MEMORY_PART
        for request in self._requests:
            if (
                _device_of(request) == self.device
                and (size_bytes := request.load().reach_bytes) <= room_bytes
            ):
                try:
                    launch = new_launch(request)
                    launch.warm_up()
                except ReplaySkipped:
                    continue
                room_bytes -= size_bytes
                yield launch


def _device_of(request: Request) -> cl.Device:
    return devices.choose(request.settings.device, request.load().kernel.device)
