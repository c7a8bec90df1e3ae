"""The process that touches the device. A kernel that hangs or crashes takes only this with it."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any, Self

from pyanalysis.errors import ClprofError
from pyanalysis.text import decode, signal_name

BUILD_LIMIT_S = 900.0
"""For all but a kernel's run: compilers take minutes over the largest programs."""

_LAST_WORDS_BYTES = 2000
_EXIT_TIMEOUT_S = 10


@dataclass(frozen=True)
class Stage:
    """What the worker has begun, as a noun phrase, and how long it may take."""

    what: str
    limit_s: float = BUILD_LIMIT_S


@dataclass(frozen=True)
class Returned:
    value: Any


class WorkerLost(ClprofError):
    def __init__(self, reason: str, *, hung: bool = False) -> None:
        super().__init__(reason)
        self.hung = hung


class Worker:
    """Runs jobs one at a time. Its stdout leads nowhere, so a kernel's `printf` reaches no one."""

    def __init__(self, *modules: str) -> None:
        """It imports these modules of this package as it starts."""
        self._modules = modules
        self._running: tuple[subprocess.Popen[bytes], Connection] | None = None
        self._scratch = tempfile.TemporaryDirectory(prefix="clprof-replay-", ignore_cleanup_errors=True)
        self._errors = Path(self._scratch.name, "stderr")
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
                    [
                        sys.executable,
                        "-P",
                        "-m",
                        "pyanalysis.worker.server",
                        str(theirs.fileno()),
                        *self._modules,
                    ],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=errors,
                    env=self._environment(),
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,
                )
            self._running, self.jobs_done = (process, ours), 0
        return self._running[1]

    def stop(self) -> None:
        if self._running:
            process, connection = self._running
            self._running = None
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

    def call(self, job: str, *arguments: object, on_stage: Callable[[str], None] = lambda _: None) -> Any:
        """Run `module.function` of this package. It goes by name, as only the worker loads drivers."""
        connection, stage = self.start(), Stage("the start of the replay process")
        try:
            connection.send((job, arguments))
            while connection.poll(stage.limit_s):
                message = connection.recv()
                if isinstance(message, Stage):
                    stage = message
                    on_stage(stage.what)
                    continue
                self.jobs_done += 1
                if isinstance(message, Returned):
                    return message.value
                raise message
        except (EOFError, ConnectionError):
            raise WorkerLost(f"{stage.what} {self._cause_of_death()}") from None
        self.stop()
        reason = f"{stage.what} did not end within {stage.limit_s:,.3g} s"
        raise WorkerLost(
            reason if stage.limit_s == BUILD_LIMIT_S else f"{reason} (see --time-limit)", hung=True
        )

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
            errors.seek(max(0, self._errors.stat().st_size - _LAST_WORDS_BYTES))
            last_words = decode(errors.read()).strip().rpartition("\n")[2]
        return f"{cause}: {last_words[:300]}" if last_words else cause

    def _environment(self) -> dict[str, str]:
        # Without a folder to write to, a layer that the user has put in the environment stays idle.
        inherited = {name: value for name, value in os.environ.items() if name != "CLPROF_OUTPUT"}
        return inherited | {
            "PYTHONPATH": os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path),
            "PYOPENCL_NO_CACHE": "1",
            "OPENBLAS_NUM_THREADS": "1",
            "TMPDIR": self._scratch.name,
        }
