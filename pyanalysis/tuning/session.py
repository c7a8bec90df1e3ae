"""Tune a trace's hottest kernels, and keep each result in it as soon as it is known."""

import time
from collections.abc import Generator, Sequence
from contextlib import ExitStack

from pyanalysis.analysis.trace import Analysis
from pyanalysis.experiment.bench import Bench
from pyanalysis.experiment.gain import MIN_ROUNDS_TO_CONFIRM
from pyanalysis.replay import load
from pyanalysis.replay.session import verify_snapshots
from pyanalysis.trace.reader import TraceReader
from pyanalysis.trace.sources import remember_binary_sources
from pyanalysis.tuning import store
from pyanalysis.tuning.result import TunedKernel
from pyanalysis.tuning.subject import Subject, recorded
from pyanalysis.tuning.tuner import Plan, Tuner
from pyanalysis.worker.client import Worker
from pyanalysis.worker.pool import Pool, spare_cores

DEFAULT_S = 45.0
"""For each kernel."""

_MIN_KERNEL_S = 3.0
_CALL_S = 2e-6
"""What reading a kernel's arguments takes, for each call in the trace."""
_MIN_LAUNCHES = 3 * MIN_ROUNDS_TO_CONFIRM


def affordable(subjects: Sequence[Subject], analysis: Analysis, seconds: float) -> list[Subject]:
    """The kernels of which a gain could be found and confirmed in that time."""
    seconds -= sum(one.count for one in analysis.calls) * _CALL_S
    return [
        one for one in subjects if (one.checkpoints[0].application_ns or 0) / 1e9 * _MIN_LAUNCHES <= seconds
    ]


def tune(
    trace: TraceReader, analysis: Analysis, subjects: Sequence[Subject], plan: Plan, seconds: float | None
) -> Generator[TunedKernel, None, None]:
    """`seconds` is for all of them, by their shares of the run. Those that find none left are not tried."""
    deadline = time.monotonic() + (seconds or 0)
    store.check_writable(trace.path)
    gaining = {one.kernel_id for one in store.load(trace) if one.changes}
    with ExitStack() as stack:
        workers = [stack.enter_context(Worker(load)) for _ in range(spare_cores() + 1)]
        bench = Bench(workers[0], stack.enter_context(Pool(workers[1:])))
        stack.callback(bench.interrupt)
        for worker in workers:
            worker.start()
        remember_binary_sources(trace.path)
        for index, subject in enumerate(subjects):
            left_s = deadline - time.monotonic()
            if seconds and index and left_s < _MIN_KERNEL_S / 2:
                return
            weights = [one.figures.device_ns or 1 for one in subjects[index:]]
            own_s = (
                min(max(left_s * weights[0] / sum(weights), _MIN_KERNEL_S), left_s) if seconds else DEFAULT_S
            )
            tuner = Tuner(trace.path, bench, subject, plan, own_s)
            verify_snapshots(trace, [one.checkpoint for one in (*subject.checkpoints, *subject.other_builds)])
            result = tuner.run(recorded(trace, analysis, subject))
            deadline += tuner.connecting_s
            # An earlier gain gives way only to another, or to a whole search that found none.
            is_whole = result.is_exhausted and not plan.space
            if result.changes or is_whole or (result.speed_up and result.kernel_id not in gaining):
                store.save(trace.path, result)
            yield result
