"""Try variants of one launch beside the original."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

from pyanalysis import progress
from pyanalysis.device.request import ORIGINAL, Request, Settings, Variant
from pyanalysis.errors import ClprofError
from pyanalysis.experiment import jobs
from pyanalysis.experiment.arguments import Parameter
from pyanalysis.experiment.bench import Bench
from pyanalysis.experiment.check import Check, Tolerance
from pyanalysis.rebuild.edits import Edit
from pyanalysis.replay.ahead import HELPERS_BYTES
from pyanalysis.replay.jobs import identify, prepare
from pyanalysis.replay.passes import chosen_sections, run_pass
from pyanalysis.replay.results import save
from pyanalysis.replay.selection import Candidate
from pyanalysis.replay.session import request_for
from pyanalysis.sections.section import Collected, Section
from pyanalysis.trace.checkpoints import Checkpoint
from pyanalysis.trace.launches import Size
from pyanalysis.trace.results import TIMING, KernelRun, SectionStatus
from pyanalysis.worker.client import Worker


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
        self._worker, self._helper = worker, helper
        self._bench = Bench(worker)
        # The interleaved benchmark takes the place of the timing section's pass.
        self._sections = [one for one in chosen_sections(settings) if one.name != TIMING]
        self._collected: dict[tuple[Variant, str], Collected] = {}
        """What the helper has collected so far."""

    def legal_sizes(self, variant: Variant) -> list[Size]:
        return self._worker.call(jobs.legal_sizes, self._for(variant))

    def parameters(self, edit: Edit) -> list[Parameter]:
        return self._worker.call(jobs.parameters, self._for(Variant(edit)))

    def build(self, edit: Edit) -> None:
        """Raises `BuildFailed`."""
        self._worker.call(jobs.program, self._for(Variant(edit)))

    def run(self, variants: Sequence[Variant]) -> list[Result]:
        """The original's result, then one for each variant. The fastest of each edit is measured."""
        variants = [ORIGINAL, *variants]
        with self._collecting_meanwhile(variants):
            checks = [
                self._bench.check(self._for(one), self._tolerance)
                for one in progress.track(variants, "Checking outputs")
            ]
        if checks[0].output in ("failed", "rejected"):
            raise ClprofError(f"the original launch does not replay: {checks[0].reason}.")
        results = self._benchmark([Result(*pair) for pair in zip(variants, checks, strict=True)])
        timed = [one for one in results[1:] if one.times_ns and one.check.is_right]
        timed.sort(key=lambda one: -median(one.times_ns))
        shown = [results[0], *{one.variant.edit: one for one in timed}.values()] if timed else []
        with progress.step("Measuring"):
            return [self._measured(one, str(at)) if one in shown else one for at, one in enumerate(results)]

    def _for(self, variant: Variant) -> Request:
        return replace(self._request, variant=variant)

    def _benchmark(self, results: list[Result]) -> list[Result]:
        """A wrong variant is not timed: it may write out of bounds, and its time would only tempt."""
        running = [index for index, one in enumerate(results) if index == 0 or one.check.is_right]
        if len(running) == 1:
            return results
        with progress.step("Timing"):
            requests = [self._for(results[index].variant) for index in running]
            timed = self._bench.time(requests, self._tolerance, jobs.Rounds())
        for index, (check, times_ns) in zip(running, timed, strict=True):
            worst = results[index].check if check.output == "identical" else check
            results[index] = Result(results[index].variant, worst, tuple(times_ns))
        return results

    @contextmanager
    def _collecting_meanwhile(self, variants: Sequence[Variant]) -> Iterator[None]:
        """Some passes are mostly compiling, and so is checking. Neither is timed, so they can overlap."""
        has_room = len(variants) == 2 and self._checkpoint.reach_bytes <= HELPERS_BYTES
        early = [
            (variant, one)
            for variant in reversed(variants)
            for one in self._sections
            if has_room and one.builds_own_program
        ]
        if early:
            # From this thread, because a worker dies with the thread that started it.
            self._helper.start()
        with ThreadPoolExecutor(1) as pool:
            futures = {
                (variant, one.name): pool.submit(self._collect, self._helper, variant, one)
                for variant, one in early
            }
            try:
                yield
            except BaseException:
                pool.shutdown(wait=False, cancel_futures=True)
                self._helper.interrupt()
                raise
        self._helper.interrupt()
        self._collected = {key: future.result() for key, future in futures.items()}

    def _collect(self, worker: Worker, variant: Variant, section: Section) -> Collected:
        """For the original, what an earlier replay compiled on this device is not compiled again."""
        earlier = self._checkpoint.status(section.name)
        is_reusable = variant == ORIGINAL and section.builds_own_program and earlier.is_whole
        if is_reusable and earlier.device == self._identify(worker).device:
            tables = {spec: self._checkpoint.replay.table(spec) for spec in section.tables}
            return Collected(tables, earlier.status, earlier.reason)
        return run_pass(worker, self._for(variant), section)

    def _identify(self, worker: Worker) -> SectionStatus:
        return worker.call(identify, self._request.settings.device, self._checkpoint.kernel.device)

    def _measured(self, result: Result, folder: str) -> Result:
        variant = result.variant
        where = self._worker.call(prepare, self._for(variant), self._identify(self._worker))
        status = "identical" if result.check.output == "identical" else "differs"
        collected = {
            TIMING: Collected(status=status, runs=[KernelRun("plain", ns) for ns in result.times_ns])
        }
        for one in self._sections:
            collected[one.name] = self._collected.get((variant, one.name)) or self._collect(
                self._worker, variant, one
            )
        measured = replace(variant.applied(self._checkpoint), results=self._scratch / folder)
        save(measured.replay, where, collected, self._request.settings)
        return replace(result, measured=measured)
