"""Build, check and time variants in workers, so that one that hangs or crashes costs only itself."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import wait
from contextlib import contextmanager
from functools import partial
from threading import Event, Timer
from typing import ParamSpec, TypeVar

from pyanalysis.device.request import ORIGINAL, Request
from pyanalysis.experiment import jobs
from pyanalysis.experiment.check import Check, Tolerance
from pyanalysis.worker.client import Worker
from pyanalysis.worker.errors import BuildFailed, ReplayFailed, WorkerLost
from pyanalysis.worker.pool import Pool

_Inputs = ParamSpec("_Inputs")
_Result = TypeVar("_Result")

Timed = tuple[Check, list[int]]
"""The worst check of a variant's passes, and their times in ns."""


class OutOfTime(Exception):
    """Raised inside `Bench.within`, which it leaves."""


class Bench:
    """One worker does all that is measured. The builders only help it, through the driver's cache."""

    def __init__(self, worker: Worker, builders: Pool | None = None) -> None:
        self.worker, self.builders = worker, builders or Pool()
        self._is_late = Event()
        self._has_run_wrong = False
        self._lost: dict[Request, Check] = {}

    @contextmanager
    def within(self, seconds: float) -> Iterator[None]:
        """Leave the block after so long, even in the middle of a build or a launch."""
        timer = Timer(max(seconds, 0), self.interrupt)
        timer.start()
        try:
            yield
        except OutOfTime:
            pass
        finally:
            timer.cancel()
            timer.join()
            if self._is_late.is_set():
                self.worker.stop()
                wait(self.builders.each(Worker.stop))
                self._is_late.clear()

    def interrupt(self) -> None:
        self._is_late.set()
        self.worker.interrupt()
        self.builders.interrupt()

    def call(
        self, job: Callable[_Inputs, _Result], *arguments: _Inputs.args, **keywords: _Inputs.kwargs
    ) -> _Result:
        """Any job, in the worker that measures."""
        self._leave_if_late()
        try:
            return self.worker.call(job, *arguments, **keywords)
        except ReplayFailed:
            self._leave_if_late()
            raise

    def _leave_if_late(self) -> None:
        if self._is_late.is_set():
            raise OutOfTime

    def connect_builders(self, request: Request) -> None:
        """Have them open the device meanwhile. Call it once the worker has: a GPU may admit only one."""
        self.builders.each(lambda builder: builder.call(jobs.connect, request))

    def build(self, requests: Sequence[Request], max_builders: int) -> None:
        """In parallel, by whichever workers are free. A failure shows again when the variant is checked."""
        if helpers := min(max_builders, len(self.builders.helpers), len(requests[1:])):
            self.builders.share([partial(self._build, one) for one in requests], self.worker, helpers)
            self._leave_if_late()

    def _build(self, request: Request, builder: Worker) -> None:
        try:
            if not self._is_late.is_set():
                builder.call(jobs.build, request)
        except ReplayFailed as error:
            # Waiting for it a second time would show nothing new.
            if isinstance(error, WorkerLost) and error.hung:
                self._lost[request] = Check("failed", str(error))

    def check(self, request: Request, tolerance: Tolerance) -> Check:
        """Run it once. Only `BuildFailed` is raised, since its log is for the caller to show."""
        try:
            check = self._lost.get(request) or self.call(jobs.check, request, tolerance)
        except BuildFailed:
            raise
        except ReplayFailed as error:
            return Check("failed", str(error))
        self._has_run_wrong |= check.output == "wrong" and request.variant != ORIGINAL
        return check

    def time(self, requests: Sequence[Request], tolerance: Tolerance, rounds: jobs.Rounds) -> list[Timed]:
        """By turns. If a pass hangs or crashes, each is timed alone with the first, to find the culprit."""
        if self._has_run_wrong:
            # It may have written out of bounds, which on a CPU is into the worker.
            self.worker.stop()
            self._has_run_wrong = False
        try:
            return self.call(jobs.benchmark, requests, tolerance, rounds)
        except ReplayFailed as error:
            if len(requests) <= 2:
                checks = [Check("identical"), Check("failed", str(error))]
                return [(check, []) for check in checks[-len(requests) :]]
        pairs = [self.time([requests[0], one], tolerance, rounds) for one in requests[1:]]
        return [max((first for first, _ in pairs), key=lambda one: len(one[1])), *(one for _, one in pairs)]
