"""Run sections' passes on one launch. A pass that fails costs only its own section."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress

from pyanalysis.device.request import Request, Settings
from pyanalysis.replay import jobs
from pyanalysis.sections import SECTIONS
from pyanalysis.sections.section import Collected, Section
from pyanalysis.trace.checkpoints import Checkpoint
from pyanalysis.trace.results import TIMING, SectionStatus
from pyanalysis.worker.client import Worker
from pyanalysis.worker.errors import ReplayFailed, WorkerLost

_LOOK_FOR_OVERRUN = "; `clprof check` looks for an access out of bounds"

Ahead = Mapping[tuple[Request, str], Collected]
"""Passes that have run already, by launch and section."""


def chosen_sections(settings: Settings, also: Iterable[str] = ()) -> list[Section]:
    return [one for one in SECTIONS if settings.sections is None or one.name in (*settings.sections, *also)]


def run_pass(
    worker: Worker,
    request: Request,
    section: Section,
    *,
    retry: bool = False,
    meanwhile: Callable[[], None] = lambda: None,
) -> Collected:
    """With `retry`, a pass that crashes gets a second try in a fresh process.

    `meanwhile` is called during a pass that may run beside other work.
    """
    result = worker.begin(jobs.collect, request, section.name)
    if section.builds_own_program:
        meanwhile()
    try:
        return result()
    except ReplayFailed as error:
        if retry and _is_crash(error):
            return run_pass(worker, request, section)
        is_suspect = section.name == TIMING and _is_crash(error)
        return Collected(status=error.status, reason=f"{error}{_LOOK_FOR_OVERRUN if is_suspect else ''}")


def run_passes(
    worker: Worker, request: Request, checkpoint: Checkpoint, ahead: Ahead, meanwhile: Callable[[], None]
) -> tuple[SectionStatus, dict[str, Collected]]:
    """Where they ran, and what each gave. A launch that cannot be replayed at all says so under `timing`."""
    # On a CPU, an earlier kernel that wrote out of bounds may be to blame for a crash.
    where, is_used = SectionStatus(TIMING), worker.jobs_done > 0
    try:
        where = worker.call(jobs.identify, request.settings.device, checkpoint.kernel.device)
        where = worker.call(jobs.prepare, request, where)
    except ReplayFailed as error:
        if is_used and _is_crash(error):
            return run_passes(worker, request, checkpoint, ahead, meanwhile)
        return where, {TIMING: Collected(status=error.status, reason=str(error))}
    collected: dict[str, Collected] = {}
    # No figure is given for a launch whose output has never been checked.
    sections = chosen_sections(request.settings, [] if checkpoint.status().has_results else [TIMING])
    with suppress(ReplayFailed):
        worker.call(
            jobs.start_early, request, [one.name for one in sections if (request, one.name) not in ahead]
        )
    for section in sections:
        result = ahead.get((request, section.name)) or run_pass(
            worker, request, section, retry=is_used, meanwhile=meanwhile
        )
        collected[section.name] = result
        if section.name == TIMING and result.status == "not-repeatable":
            # With every core busy, one thread may have run all the work-groups, which hides a race.
            ahead = {key: one for key, one in ahead.items() if one.status not in ("identical", "differs")}
        if section.name == TIMING and result.status in ("failed", "skipped"):
            if result.status == "failed" and where.same_device and (cause := checkpoint.host_interference):
                collected[TIMING] = Collected(
                    status="skipped", reason=f"{cause}, and in replay {result.reason}"
                )
            break
    return where, collected


def _is_crash(error: ReplayFailed) -> bool:
    return isinstance(error, WorkerLost) and not error.hung
