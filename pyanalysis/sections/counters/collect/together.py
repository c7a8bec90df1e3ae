"""Read several launches' counters with one set-up for each pass. On an H200 a set-up takes 0.11 s."""

from collections.abc import Iterator, Sequence

import pyopencl as cl

from pyanalysis.counters.cache import CacheFlusher, flusher_for
from pyanalysis.counters.source import CounterReading, CounterSource, CountersUnavailable
from pyanalysis.counters.vendors import source_for, words_of
from pyanalysis.device import devices
from pyanalysis.device.launch import Launch, forget_launches, new_launch
from pyanalysis.device.request import Request
from pyanalysis.sections.counters import collect
from pyanalysis.sections.section import Collected
from pyanalysis.trace.results import KernelRun
from pyanalysis.worker import heartbeat
from pyanalysis.worker.errors import ReplaySkipped

_MEMORY_PART = 8
"""One part in so many of the device's memory, for all the launches.

Each may need as much again for its backup.
"""
_TIME_FACTOR = 16
"""A set-up suits launches up to so many times as long as the one that it is made for."""
_SHORT_NS = 64_000
"""Shorter launches all get the same set-up."""


def collect_together(requests: Sequence[Request]) -> Iterator[tuple[Launch, Collected]]:
    """It leaves out those that it has no room for, and all if there are no counters."""
    device = _device_of(requests[0])
    try:
        source = source_for(device)
        passes = source.plan(words_of(requests[0].settings.counters)).passes
        timed = sorted(
            ((max(collect.expected_time(one), _SHORT_NS), one) for one in _loaded(requests, device)),
            key=lambda pair: pair[0],
        )
        while timed:
            shortest_ns = timed[0][0]
            alike = [launch for ns, launch in timed if ns <= _TIME_FACTOR * shortest_ns]
            del timed[: len(alike)]
            flusher = flusher_for(alike[0].queue, source.cache_bytes)
            read = [_clean_readings(source, flusher, alike, one, shortest_ns) for one in passes]
            for launch in alike:
                done = {index: one[launch] for index, one in enumerate(read) if launch in one}
                yield launch, collect.collect(launch, done)
    except CountersUnavailable:
        return


def _device_of(request: Request) -> cl.Device:
    return devices.choose(request.settings.device, request.load().kernel.device)


def _loaded(requests: Sequence[Request], device: cl.Device) -> Iterator[Launch]:
    forget_launches()
    room_bytes = device.global_mem_size // _MEMORY_PART
    for request in requests:
        if _device_of(request) == device and (size_bytes := request.load().reach_bytes) <= room_bytes:
            try:
                launch = new_launch(request)
                launch.warm_up()
            except ReplaySkipped:
                continue
            room_bytes -= size_bytes
            yield launch


def _clean_readings(
    source: CounterSource,
    flusher: CacheFlusher,
    launches: Sequence[Launch],
    counters: Sequence[str],
    expected_ns: int,
) -> dict[Launch, tuple[CounterReading, KernelRun]]:
    """It ends at an overflow, since what that left in the hardware's buffer would count for the next."""
    found: dict[Launch, tuple[CounterReading, KernelRun]] = {}
    heartbeat.stage("setting up hardware counters")
    with source.counting(counters, expected_ns) as counting:
        for launch in launches:
            outcome = collect.run_of(launch)(flusher.before(counting.window()))
            if (reading := counting.reading(outcome.device_ns)).overflowed:
                break
            if not reading.disturbed:
                found[launch] = reading, outcome
    return found
