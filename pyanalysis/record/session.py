"""One recording: claim a folder, run the application with the layer in it, and note how that went."""

import contextlib
import functools
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from pyanalysis.errors import ClprofError
from pyanalysis.record import environment, job, output, program, watch
from pyanalysis.record.child import STOP_REQUESTS, Child
from pyanalysis.record.job import JobRank
from pyanalysis.trace.storage import folder, runs


class RecordRequest(NamedTuple):
    command: Sequence[str]
    options: environment.LayerOptions
    output: Path | None = None
    overwrite: bool = False
    way_in: str = "auto"
    name: str | None = None
    """What a new folder is named after, if not the program."""


class Recording(NamedTuple):
    returncode: int
    """As `subprocess` has it: a signal's number is negative."""
    trace: Path | None
    cause: runs.Cause | None = None
    job: JobRank | None = None
    told_to_stop: bool = False


def record(request: RecordRequest, warn: Callable[[str], None], meanwhile: Callable[[], object]) -> Recording:
    """Run the application to its end. `meanwhile` is called once it has begun to use OpenCL."""
    given = environment.inherited()
    path, name = program.find(request.command[0], given), request.command[0]
    place = job.current(given)
    run = runs.Run(list(request.command), place.rank if place else None)
    plain = environment.without_layer(given)
    with _scratch_folder() as scratch:
        layered = plain | environment.way_in_variables(request.way_in, plain, scratch)
        trace = _claim(request, request.name or path.name, run, place, warn)
        if trace is None:
            return Recording(_run_plainly(path, request.command, given), None)
        layered |= environment.option_variables(trace, request.options)
        began = time.monotonic_ns()
        with _withdrawn_on_failure(trace, run), Child(path, request.command, layered) as child:
            seen = watch.until_first_call(child.process, trace)
            if watch.has_process(trace):
                meanwhile()
    returncode = child.process.returncode
    run = run._replace(wall_ns=time.monotonic_ns() - began)
    run = run._replace(exit_status=returncode) if returncode >= 0 else run._replace(signal=-returncode)
    # One rank that has nothing to do is no fault, and the others may not have begun.
    if not watch.has_command(trace) and not (place and returncode == 0):
        from pyanalysis.record import cause

        evidence = cause.Evidence(name, path, returncode, plain, request.way_in, seen)
        run = run._replace(cause=cause.find(trace, evidence))
    # The layer has already said so if the disk is full.
    with contextlib.suppress(OSError):
        runs.write(trace, run)
    return Recording(returncode, trace, run.cause, place, bool(child.signals_received & STOP_REQUESTS))


def _claim(
    request: RecordRequest, name: str, run: runs.Run, place: JobRank | None, warn: Callable[[str], None]
) -> Path | None:
    """None if no folder can be written, which is no reason to keep the application from its work."""
    try:
        return output.claim(request.output, name, run, place, overwrite=request.overwrite)
    except OSError as error:
        where = request.output or "the current folder"
        warn(f"{where} cannot be written ({error.strerror}), so nothing is recorded. Name another with -o.")
        return None


def _run_plainly(path: Path, command: Sequence[str], variables: Mapping[str, str]) -> int:
    with Child(path, command, variables) as child:
        return child.process.wait()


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
def _withdrawn_on_failure(trace: Path, run: runs.Run) -> Iterator[None]:
    """A program that would not start leaves no trace to stand in the way of the next try."""
    try:
        yield
    except ClprofError:
        if run.rank is None:
            runs.path_of(trace, None).unlink()
            (trace / folder.MANIFEST).unlink()
            with contextlib.suppress(OSError):
                trace.rmdir()
        raise
