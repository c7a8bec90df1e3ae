"""One recording: claim a folder, run the application with the layer in it, and note how that went."""

import contextlib
import functools
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from pyanalysis.errors import ClprofError
from pyanalysis.record import environment, job, output, program, watch
from pyanalysis.record.child import STOP_REQUESTS, Child
from pyanalysis.record.job import JobRank
from pyanalysis.trace.storage import checksums, folder, runs


class RecordRequest(NamedTuple):
    command: Sequence[str]
    options: environment.LayerOptions
    output: Path | None = None
    overwrite: bool = False
    injection: str = "auto"
    name: str | None = None
    """What a new folder is named after, if not the program."""
    prepare: Callable[[Path], None] | None = None
    """Puts into the new trace what the application must not run without."""

    @property
    def pose(self) -> str | None:
        """The architecture that devices pose as. Its name comes first in the layer's option."""
        return str(self.options.get("pose") or "").partition(",")[0] or None


class Recording(NamedTuple):
    returncode: int
    """The application's exit status, or minus the number of the signal that ended it."""
    trace: Path | None
    cause: runs.Cause | None = None
    job: JobRank | None = None
    told_to_stop: bool = False


def record(request: RecordRequest, warn: Callable[[str], None], meanwhile: Callable[[], object]) -> Recording:
    """Run the application to its end. `meanwhile` is called once it has begun to use OpenCL."""
    given = environment.inherited()
    path, name = program.find(request.command[0], given), request.command[0]
    job_rank = job.current(given)
    run = runs.Run(list(request.command), job_rank.rank if job_rank else None, pose=request.pose)
    plain = environment.without_layer(given)
    with _scratch_folder() as scratch:
        layered = plain | environment.injection_variables(request.injection, plain, scratch)
        trace = _claim(request, request.name or path.name, run, job_rank, warn)
        if trace is None:
            with Child(path, request.command, given) as child:
                return Recording(child.process.wait(), None)
        layered |= environment.option_variables(trace, request.options)
        began = time.monotonic_ns()
        with _removed_on_failure(trace, run), _started(path, request, layered, trace) as child:
            seen = watch.until_first_call(child.process, trace)
            if watch.has_process(trace):
                meanwhile()
    returncode = child.process.returncode
    run = run._replace(wall_ns=time.monotonic_ns() - began)
    run = run._replace(exit_status=returncode) if returncode >= 0 else run._replace(signal=-returncode)
    # A program that checks no errors goes on to enqueue without a device.
    is_empty = not (watch.has_command(trace) and watch.has_device(trace))
    # One rank that has nothing to do is no fault, and the others may not have begun.
    if is_empty and not (job_rank and returncode == 0):
        from pyanalysis.record import cause

        evidence = cause.Evidence(trace, name, path, returncode, plain, request.injection, seen, request.pose)
        run = run._replace(cause=cause.find(evidence))
    # The layer has already said so if the disk is full.
    with contextlib.suppress(OSError):
        runs.write(trace, run)
        _add_checksums(trace, run.rank)
    return Recording(returncode, trace, run.cause, job_rank, bool(child.signals_received & STOP_REQUESTS))


def _add_checksums(trace: Path, rank: int | None) -> None:
    """Only a process that has ended gets them. Each rank of a job sees to its own."""
    for process in trace.glob("*[0-9]-[0-9]*" if rank is None else f"rank-{rank}-*"):
        if not (process.is_symlink() or Path("/proc", process.name.split("-")[-2]).exists()):
            for table in process.glob(f"*{folder.TABLE_SUFFIX}"):
                checksums.append_trailer(table)


def _started(path: Path, request: RecordRequest, variables: dict[str, str], trace: Path) -> Child:
    if request.prepare:
        request.prepare(trace)
    return Child(path, request.command, variables)


def _claim(
    request: RecordRequest, name: str, run: runs.Run, job_rank: JobRank | None, warn: Callable[[str], None]
) -> Path | None:
    """The trace's folder, or None if it cannot be written. The application then runs unrecorded."""
    try:
        return output.claim(request.output, name, run, job_rank, overwrite=request.overwrite)
    except OSError as error:
        problem = f"{request.output or 'the current folder'} cannot be written ({error.strerror})"
        if request.prepare or request.pose:
            raise ClprofError(f"{problem}. Name another with -o.") from None
        warn(f"{problem}, so nothing is recorded. Name another with -o.")
        return None


@contextlib.contextmanager
def _scratch_folder() -> Iterator[Callable[[], Path]]:
    """A function that makes a temporary folder when it is first called. Few recordings need one."""
    with contextlib.ExitStack() as cleanup:

        @functools.cache
        def scratch() -> Path:
            import tempfile

            return Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="clprof-")))

        yield scratch


@contextlib.contextmanager
def _removed_on_failure(trace: Path, run: runs.Run) -> Iterator[None]:
    """A program that would not start leaves no trace to stand in the way of the next try."""
    try:
        yield
    except ClprofError:
        if run.rank is None:
            import shutil

            shutil.rmtree(trace / folder.REPLACE, ignore_errors=True)
            runs.path_of(trace, None).unlink()
            (trace / folder.MANIFEST).unlink()
            with contextlib.suppress(OSError):
                trace.rmdir()
        raise
