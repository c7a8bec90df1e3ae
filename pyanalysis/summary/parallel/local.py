"""Summarise a trace's processes side by side: on this machine's cores, or on a Dask cluster."""

import os
import signal
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from pyanalysis import progress
from pyanalysis.errors import ClprofError
from pyanalysis.summary.process import ProcessSummary, summarise
from pyanalysis.trace.process import Process
from pyanalysis.trace.reader import Trace
from pyanalysis.trace.storage.streams import Problems

_MAX_WORKERS = 16
"""More would wait on the one process that merges, and each holds a window of commands."""
_FEW_PROCESSES = 8
"""Up to this many, threads do as well: a large process is summarised outside the interpreter."""
_FEW_BYTES = 1 << 24


class Summarised(NamedTuple):
    summary: ProcessSummary
    problems: Problems


def summarise_folder(path: Path) -> Summarised:
    """A worker's whole task. It needs nothing but the folder of one process."""
    process = Process(path)
    return Summarised(summarise(process), process.problems)


def summarise_all(trace: Trace, scheduler: str | None = None) -> list[ProcessSummary]:
    """One summary for each process, in order. They do not depend on where they were computed."""
    paths = [process.path for process in trace.processes]
    if scheduler is None:
        results = _on_local_cores(paths)
    else:
        from pyanalysis.summary.parallel.dask import on_cluster

        results = on_cluster(summarise_folder, paths, scheduler)
    summaries = []
    with progress.step("Reading the trace", len(paths)) as step:
        for path, (summary, problems) in zip(paths, results, strict=True):
            summaries.append(summary)
            trace.problems.update(problems.moved(path.absolute(), path) if scheduler else problems)
            step.advance()
    return summaries


def _on_local_cores(paths: Sequence[Path]) -> Iterator[Summarised]:
    """Starts at once, so that workers are forked before a progress display has a thread."""
    workers = min(len(os.sched_getaffinity(0)), len(paths), _MAX_WORKERS)
    if workers <= 1 or (len(paths) <= _FEW_PROCESSES and sum(map(_folder_bytes, paths)) < _FEW_BYTES):
        return map(summarise_folder, paths)
    pool = _pool(workers, len(paths))
    return _collected(pool, pool.map(summarise_folder, paths))


def _folder_bytes(path: Path) -> int:
    return sum(entry.lstat().st_size for entry in path.iterdir())


def _pool(workers: int, tasks: int) -> Executor:
    # A fork inherits the locks of other threads. A fresh interpreter would run the user's script again.
    if tasks > _FEW_PROCESSES and threading.active_count() == 1:
        import multiprocessing
        from concurrent.futures import ProcessPoolExecutor

        if not multiprocessing.current_process().daemon:
            fork = multiprocessing.get_context("fork")
            try:
                return ProcessPoolExecutor(workers, fork, _serve)
            except (OSError, NotImplementedError):
                pass  # It needs /dev/shm, which some containers lack.
    return ThreadPoolExecutor(workers)


def _serve() -> None:
    """An interrupt is the parent's to answer, and no worker outlives it."""
    import multiprocessing

    def leave_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=leave_with_parent, daemon=True).start()


def _collected(pool: Executor, results: Iterator[Summarised]) -> Iterator[Summarised]:
    try:
        yield from results
    except BrokenExecutor:
        raise ClprofError(
            "a process that was reading the trace was killed, perhaps for want of memory. "
            "Give clprof fewer cores, as with `taskset -c 0`, or use --scheduler."
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)
