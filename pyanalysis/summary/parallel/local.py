"""Summarise a trace's processes side by side: on this machine's cores, or on a Dask cluster."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from concurrent import futures
from contextlib import contextmanager, suppress
from pathlib import Path

from pyanalysis import progress
from pyanalysis.errors import ClprofError
from pyanalysis.summary.process import ProcessSummary, summarise
from pyanalysis.trace.process import Process
from pyanalysis.trace.reader import TraceReader
from pyanalysis.trace.storage.streams import Problems

_MAX_WORKERS = 16
"""More would wait on the one process that merges, and each holds a window of commands."""
_FEW_PROCESSES, _FEW_BYTES = 8, 1 << 24
"""A trace within both is read sooner than workers or a progress display could start."""


def summarise_folder(path: Path) -> tuple[ProcessSummary, Problems]:
    """A worker's whole task. It needs nothing but the folder of one process."""
    process = Process(path)
    return summarise(process), process.problems


def summarise_all(trace: TraceReader, scheduler: str | None = None) -> list[ProcessSummary]:
    """One summary for each process, in order. They do not depend on where they were computed."""
    paths = [process.path for process in trace.processes]
    sizes = (entry.lstat().st_size for path in paths for entry in path.iterdir())
    if scheduler is None and len(paths) <= _FEW_PROCESSES and sum(sizes) < _FEW_BYTES:
        return [summarise(process) for process in trace.processes]
    summaries = []
    # Workers are forked first, before the progress display has a thread.
    with _results(paths, scheduler) as results, progress.step("Reading the trace", len(paths)) as step:
        for path, (summary, problems) in zip(paths, results, strict=True):
            summaries.append(summary)
            trace.problems.update(problems, path.absolute() if scheduler else path, path)
            step.advance()
    return summaries


@contextmanager
def _results(paths: list[Path], scheduler: str | None) -> Iterator[Iterator[tuple[ProcessSummary, Problems]]]:
    if scheduler is not None:
        from pyanalysis.summary.parallel.dask import on_cluster

        yield on_cluster(summarise_folder, paths, scheduler)
    elif pool := _pool(min(len(os.sched_getaffinity(0)), len(paths), _MAX_WORKERS)):
        try:
            yield pool.map(summarise_folder, paths)
        except futures.BrokenExecutor:
            raise ClprofError(
                "a process that was reading the trace was killed, perhaps for want of memory. "
                "Give clprof fewer cores, as with `taskset -c 0`, or use --scheduler."
            ) from None
        finally:
            pool.shutdown(cancel_futures=True)
    else:
        yield map(summarise_folder, paths)


def _pool(workers: int) -> futures.Executor | None:
    """Forked workers, since a fresh interpreter would run the user's script again."""
    # A fork inherits the locks of other threads, and a daemon may have no children.
    if workers > 1 and threading.active_count() == 1 and not multiprocessing.current_process().daemon:
        with suppress(OSError, NotImplementedError):  # It needs /dev/shm, which some containers lack.
            return futures.ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _serve)
    return None


def _serve() -> None:
    """An interrupt is the parent's to answer, and no worker outlives it."""

    def leave_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=leave_with_parent, daemon=True).start()
