"""Device times placed on the host's clock, against made-up clocks whose truth is known."""

import random

import pytest

from pyanalysis.timeline.clock_sync import HostClock
from pyanalysis.trace.commands import read_commands
from pyanalysis.trace.reader import TraceReader
from tests.report.made_up import MadeUpProcess

FAR_OFF_NS = 1_700_000_000_000_000_000
STAMP_NS = 2000
"""The most by which the driver's `queued` follows the start of the enqueue."""


def bursts(trace, device_clock, *, gives_queued=True):
    """Commands enqueued ten at a time and observed late. Returns their true starts and ends."""
    chance, process, truth = random.Random(1), MadeUpProcess(trace), []
    now = free = process.now_ns
    for _ in range(50):
        burst = []
        for _ in range(10):
            now += 5000
            queued = now + chance.randrange(STAMP_NS)
            start = max(free, queued + 10_000)
            free = start + chance.randrange(100_000, 2_000_000)
            burst.append((now, queued, start, free))
        now = free + chance.randrange(1000, 50_000)
        for enqueue, queued, start, end in burst:
            fixed = {"function": "clEnqueueMarker", "kind": "marker", "thread": 1, "timed": True}
            number = process.add(
                "commands", id=len(truth) + 1, enqueue_ns=enqueue, queue=process.queue, **fixed
            )
            times = {"start_ns": device_clock(start), "end_ns": device_clock(end), "observed_ns": now}
            times["queued_ns"] = device_clock(queued) if gives_queued else 0
            process.add("completions", command=number, outcome="completed", status=0, **times)
            truth.append((start, end))
        now += chance.randrange(50_000_000)
    process.finish()
    return truth


def placed(trace):
    (process,) = TraceReader(trace).processes
    (commands,) = read_commands(process)
    start, end = HostClock(process).place(commands)
    assert ((commands.enqueue_ns <= start) & (start <= end) & (end <= commands.observed_ns))[end > 0].all()
    return list(zip(start.tolist(), end.tolist(), strict=True))


def worst_error_ns(found, truth):
    return max(abs(a - b) for pair in zip(found, truth, strict=True) for a, b in zip(*pair, strict=True))


@pytest.mark.parametrize("ppm", [0, 200, -200])
def test_far_off_and_drifting_clock_is_followed_within_microseconds(trace, ppm):
    truth = bursts(trace, lambda ns: FAR_OFF_NS + ns + ns * ppm // 1_000_000)
    # Past the last enqueue nothing shows the drift, and the last burst runs for up to 20 ms.
    assert worst_error_ns(placed(trace), truth) <= STAMP_NS + 20 * abs(ppm)


def test_driver_without_queued_times_is_off_by_its_launch_latency(trace):
    truth = bursts(trace, lambda ns: FAR_OFF_NS + ns, gives_queued=False)
    assert worst_error_ns(placed(trace), truth) <= STAMP_NS + 10_000


@pytest.mark.parametrize("jump_ns", [300_000_000, -300_000_000])
def test_clock_that_jumps_still_leaves_each_command_between_its_enqueue_and_its_wait(trace, jump_ns):
    truth = bursts(trace, lambda ns: FAR_OFF_NS + ns + (jump_ns if ns > 2_000_000_000 else 0))
    # The command that runs during a jump back ends before it starts, and is left out.
    assert sum(end > 0 for _, end in placed(trace)) == len(truth) - (jump_ns < 0)
