"""Try variants of one launch beside the original."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

from pyanalysis import progress
from pyanalysis.device.request import Settings
from pyanalysis.errors import ClprofError
from pyanalysis.rebuild.edits import ORIGINAL, Check, Edit, Tolerance, Variant
from pyanalysis.replay.selection import Candidate
from pyanalysis.replay.session import request_for
from pyanalysis.trace.checkpoints import Checkpoint
from pyanalysis.trace.launches import Size
from pyanalysis.trace.schema.accesses import ACCESSES, REPLAY_TABLES
from pyanalysis.trace.schema.replay import PASSES
from pyanalysis.trace.storage.writer import table_of, write_table
from pyanalysis.worker.client import Worker, WorkerLost
from pyanalysis.worker.errors import BuildFailed, ReplayFailed

_ROOM_FOR_TWO_BYTES = 512 << 20
"""Up to this reach, a second worker may hold its own copy of the launch."""


@dataclass(frozen=True)
class Result:
    variant: Variant
    check: Check
    times_ns: tuple[int, ...] = ()
    measured: Checkpoint | None = None
    """The checkpoint as if the application had launched this variant, with its replay's tables."""


class Trial:
    """Its results' tables lie in `scratch`."""

    def __init__(
        self,
        candidate: Candidate,
        settings: Settings,
        tolerance: Tolerance,
        scratch: Path,
        worker: Worker,
        helper: Worker,
    ) -> None:
        self._checkpoint = candidate.checkpoint
        self._request = request_for(candidate, settings)
        self._tolerance = tolerance
        self._scratch = scratch
        self._folders: dict[Variant, Path] = {}
        self._source_measured: set[Variant] = set()
        self._worker, self._helper = worker, helper

    def legal_sizes(self, edit: Edit) -> list[Size]:
        return list(self._worker.call("experiment.jobs.legal_sizes", self._request, edit))

    def run(self, variants: Sequence[Variant]) -> list[Result]:
        """The original's result, then one for each variant."""
        entrants = [ORIGINAL, *variants]
        with self._measuring_meanwhile(entrants):
            checks = [self._check(variant) for variant in progress.track(entrants, "Checking outputs")]
        if checks[0].output in ("failed", "rejected"):
            raise ClprofError(f"the original launch does not replay: {checks[0].reason}.")
        results = self._race([Result(*pair) for pair in zip(entrants, checks, strict=True)])
        timed = [one for one in results[1:] if one.times_ns and one.check.is_right]
        best = min(timed, key=lambda one: median(one.times_ns), default=None)
        with progress.step("Measuring"):
            return [self._measured(one) if best and one in (results[0], best) else one for one in results]

    def _check(self, variant: Variant) -> Check:
        try:
            return self._worker.call("experiment.jobs.check", self._request, variant, self._tolerance)  # type: ignore[no-any-return]
        except BuildFailed:
            raise
        except (WorkerLost, ReplayFailed) as error:
            self._worker.stop()
            return Check("failed", str(error))

    def _race(self, results: list[Result]) -> list[Result]:
        """A wrong variant is not timed: it may write out of bounds, and its time would only tempt."""
        running = [index for index, one in enumerate(results) if index == 0 or one.check.is_right]
        if len(running) == 1:
            return results
        if any(one.check.output == "wrong" for one in results[1:]):
            self._worker.stop()
        with progress.step("Timing"):
            variants = [results[index].variant for index in running]
            raced = self._worker.call("experiment.jobs.race", self._request, variants, self._tolerance)
        for index, (check, times_ns) in zip(running, raced, strict=True):
            worst = results[index].check if check.output == "identical" else check
            results[index] = Result(results[index].variant, worst, tuple(times_ns))
        return results

    @contextmanager
    def _measuring_meanwhile(self, variants: Sequence[Variant]) -> Iterator[None]:
        """Instrumenting is mostly compiling, and so is checking. Neither is timed, so they can overlap."""
        reach_bytes = sum(memory.size_bytes for memory in self._checkpoint.memories)
        early = variants if len(variants) == 2 and reach_bytes <= _ROOM_FOR_TWO_BYTES else ()
        folders = [self._folder(variant) for variant in early]
        if early and self._request.settings.instrument:
            # From this thread, because a worker dies with the thread that started it.
            self._helper.start()
        with ThreadPoolExecutor(1) as pool:
            for variant, folder in reversed(list(zip(early, folders, strict=True))):
                pool.submit(self._measure_source, self._helper, variant, folder)
            try:
                yield
            except BaseException:
                pool.shutdown(wait=False, cancel_futures=True)
                self._helper.interrupt()
                raise
        self._helper.interrupt()

    def _folder(self, variant: Variant) -> Path:
        if variant not in self._folders:
            self._folders[variant] = self._scratch / str(len(self._folders))
            self._folders[variant].mkdir()
        return self._folders[variant]

    def _measure_source(self, worker: Worker, variant: Variant, folder: Path) -> None:
        if variant in self._source_measured or not self._request.settings.instrument:
            return
        self._source_measured.add(variant)
        earlier = self._checkpoint.replay
        if variant == ORIGINAL and earlier.files(ACCESSES) and self._request.settings.device is None:
            for spec in REPLAY_TABLES:
                write_table(folder, spec, earlier.table(spec))
            return
        # The times and the verdict stand without these figures.
        with suppress(WorkerLost, ReplayFailed):
            worker.call("experiment.jobs.measure_source", self._request, variant, folder)

    def _measured(self, result: Result) -> Result:
        folder = self._folder(result.variant)
        self._worker.call("experiment.jobs.describe_build", self._request, result.variant, folder)
        self._measure_source(self._worker, result.variant, folder)
        passes = (
            {"index": index, "kind": "plain", "device_ns": ns, "matches": True, "restored_bytes": 0}
            for index, ns in enumerate(result.times_ns)
        )
        write_table(folder, PASSES, table_of(PASSES, passes))
        shape = self._checkpoint.shape
        shape = replace(shape, local_size=result.variant.local_size or shape.local_size)
        return replace(result, measured=replace(self._checkpoint, shape=shape, results=folder))
