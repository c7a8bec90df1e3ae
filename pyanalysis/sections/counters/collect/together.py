"""Read several launches' counters with one set-up for each pass. On an H200 a set-up takes 0.11 s."""

from collections.abc import Iterator, Sequence

from pyanalysis.counters.cache import CacheFlusher, flusher_for
from pyanalysis.counters.source import CounterReading, CounterSource, CountersUnavailable
from pyanalysis.counters.vendors import source_for, words_of
from pyanalysis.device.batch import LaunchBatch
from pyanalysis.device.launch import Launch
from pyanalysis.sections.counters import collect
from pyanalysis.sections.section import Collected
from pyanalysis.trace.results import KernelRun
from pyanalysis.worker import heartbeat

_TIME_FACTOR = 16
"""A set-up suits launches up to so many times as long as the one that it is made for."""
_SHORT_NS = 64_000
"""Shorter launches all get the same set-up."""


def collect_together(batch: LaunchBatch) -> Iterator[tuple[Launch, Collected]]:
    """It gives nothing if there are no counters."""
    try:
        source = source_for(batch.device)
        passes = source.plan(words_of(batch.settings.counters)).passes
        timed = sorted(
            ((max(collect.expected_time(one), _SHORT_NS), one) for one in batch.launches),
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
