"""The process that touches the device. A kernel that hangs or crashes takes only this with it."""

import os
import resource
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import ParamSpec, Self, TypeVar, cast

from pyanalysis.text import decode, signal_name
from pyanalysis.worker.errors import ReplaySkipped, WorkerLost
from pyanalysis.worker.heartbeat import BUILD_LIMIT_S, Stage

_STDERR_TAIL_BYTES = 2000
_EXIT_TIMEOUT_S = 10
_Inputs = ParamSpec("_Inputs")
_Result = TypeVar("_Result")


class Worker:
    """Runs jobs one at a time. Its stdout leads nowhere, so a kernel's `printf` reaches no one."""

    def __init__(self, load: Callable[[], None], variables: Mapping[str, str] = os.environ) -> None:
        """Each process starts under `variables` and calls `load`, to import what its jobs will need."""
        self.on_stage: Callable[[str], None] = lambda _: None
        self._load, self._variables = load, variables
        self._running: tuple[subprocess.Popen[bytes], Connection] | None = None
        self._scratch = tempfile.TemporaryDirectory(prefix="clprof-replay-", ignore_cleanup_errors=True)
        self._errors = Path(self._scratch.name, "stderr")
        self._job_start_bytes = 0
        self.jobs_done = 0
        """By the process that runs now."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._scratch.cleanup()

    def start(self) -> Connection:
        """Starting early lets the worker load its drivers while the caller prepares."""
        if self._running is None:
            ours, theirs = Pipe()
            with theirs, self._errors.open("wb") as errors:
                process = subprocess.Popen(
                    [sys.executable, "-P", "-m", "pyanalysis.worker.server", str(theirs.fileno())],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=errors,
                    env=self._environment(),
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,
                )
            self._running = process, ours
            ours.send((self._load, (), {}))
        return self._running[1]

    def stop(self) -> None:
        if self._running:
            process, connection = self._running
            self._running, self.jobs_done = None, 0
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            connection.close()
            # A process that is stuck inside a GPU's driver outlives even SIGKILL.
            with suppress(subprocess.TimeoutExpired):
                process.wait(_EXIT_TIMEOUT_S)

    def interrupt(self) -> None:
        """From any thread: end the job that runs now, whose caller gets `WorkerLost`."""
        if running := self._running:
            running[0].kill()

    def call(
        self, job: Callable[_Inputs, _Result], *arguments: _Inputs.args, **keywords: _Inputs.kwargs
    ) -> _Result:
        """Run a module's function there. One that fails ends the process: a fault spoils a GPU's context."""
        return self.begin(job, *arguments, **keywords)()

    def begin(
        self, job: Callable[_Inputs, _Result], *arguments: _Inputs.args, **keywords: _Inputs.kwargs
    ) -> Callable[[], _Result]:
        """As `call`, but gives at once the function that waits. Call that before the next job."""
        # The wait finds out what became of a process that has gone.
        with suppress(ConnectionError):
            connection = self.start()
            self._job_start_bytes = self._errors.stat().st_size
            connection.send((job, arguments, keywords))
        return lambda: cast(_Result, self._answer())

    def _answer(self) -> object:
        stage, connection = Stage("the start of the replay process"), self.start()
        try:
            while connection.poll(stage.limit_s):
                message = connection.recv()
                if isinstance(message, Stage):
                    stage = message
                    self.on_stage(stage.what)
                    continue
                self.jobs_done += 1
                if not isinstance(message, Exception):
                    return message
                if not isinstance(message, ReplaySkipped):
                    self.stop()
                raise message
        except (EOFError, ConnectionError):
            raise WorkerLost(f"{stage.what} {self._cause_of_death()}") from None
        self.stop()
        reason = f"{stage.what} did not end within {stage.limit_s:,.3g} s"
        raise WorkerLost(
            reason if stage.limit_s == BUILD_LIMIT_S else f"{reason} (see --time-limit)", hung=True
        )

    def stderr_lines(self) -> Iterator[str]:
        """What the latest process wrote there during the latest job, even if it has died."""
        with self._errors.open("rb") as errors:
            errors.seek(self._job_start_bytes)
            yield from map(decode, errors)

    def _cause_of_death(self) -> str:
        status = None
        if self._running:
            with suppress(subprocess.TimeoutExpired):
                status = self._running[0].wait(_EXIT_TIMEOUT_S)
        self.stop()
        if status is not None and status < 0:
            cause = f"crashed with {signal_name(-status)}"
            if -status != signal.SIGABRT:
                return cause
        else:
            cause = f"ended with status {status}"
        with self._errors.open("rb") as errors:
            errors.seek(max(0, self._errors.stat().st_size - _STDERR_TAIL_BYTES))
            last_line = decode(errors.read()).strip().rpartition("\n")[2]
        return f"{cause}: {last_line[:300]}" if last_line else cause

    def _environment(self) -> dict[str, str]:
        # Without a folder to write to, a layer that the user has put in the environment stays idle.
        inherited = {name: value for name, value in self._variables.items() if name != "CLPROF_OUTPUT"}
        if resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY:
            # Each of its threads would reserve 64 MiB of the addresses that it is allowed.
            inherited.setdefault("MALLOC_ARENA_MAX", "1")
        return inherited | {
            "PYTHONPATH": os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path),
            "PYOPENCL_NO_CACHE": "1",
            "OPENBLAS_NUM_THREADS": "1",
            "TMPDIR": self._scratch.name,
        }
