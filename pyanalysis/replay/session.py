"""Replay a trace's checkpoints, and add the results to it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from itertools import islice

from pyanalysis import progress
from pyanalysis.device.request import Request, Settings
from pyanalysis.replay import ahead, load_drivers, opening, passes, results, selection
from pyanalysis.replay.selection import Candidate
from pyanalysis.trace import sources
from pyanalysis.trace.checkpoints import Checkpoint
from pyanalysis.trace.reader import TraceReader
from pyanalysis.trace.results import SectionStatus
from pyanalysis.worker.client import Worker
from pyanalysis.worker.errors import ReplayFailed


@dataclass(frozen=True)
class Replayed:
    checkpoint: Checkpoint
    statuses: dict[str, SectionStatus]
    """How each section ended in this replay."""
    kept: Sequence[str] = ()
    """The sections for which the trace keeps an earlier replay's results instead."""


def replay_trace(
    trace: TraceReader,
    settings: Settings,
    kernel: str | None = None,
    everything: bool = False,
    on_ready: Callable[[Checkpoint], None] = lambda _: None,
    worker: Worker | None = None,
    meanwhile: Callable[[], None] = lambda: None,
) -> list[Replayed]:
    """Replay every checkpoint of the kernels that match, or by default those of the hottest kernels.

    `worker` is one that the caller has started early, and will stop. `meanwhile` is called at times when the
    worker is busy with something that is not timed.
    """
    ranked = selection.candidates(trace, kernel)
    by_default = not everything and kernel is None
    chosen = selection.hottest(ranked) + selection.skipped_among_hottest(ranked) if by_default else ranked
    runnable = [one.checkpoint for one in chosen if one.checkpoint.skipped is None]
    replayed = []
    with nullcontext(worker) if worker else Worker(load_drivers) as worker:
        if runnable:
            opened = worker.begin(
                opening.open_device,
                runnable[0].kernel.device,
                settings.device,
                settings.sections,
                settings.counters,
            )
            sources.remember_binary_sources(trace.path)
            verify_snapshots(trace, runnable)
            meanwhile()
            # Whatever fails there fails again in a section's pass, which reports it.
            with suppress(ReplayFailed):
                opened()
        with progress.step("Replaying", len(chosen)) as step:
            for one in _replays(worker, chosen, settings, step, meanwhile):
                replayed.append(one)
                on_ready(one.checkpoint)
                step.advance()
    return replayed


def verify_snapshots(trace: TraceReader, checkpoints: Sequence[Checkpoint]) -> None:
    """Refuse, by its name, any snapshot that is not what the layer stored.

    The programs' tables are read too, since damage that only a worker meets is not among `trace.problems`.
    """
    for checkpoint in checkpoints:
        if build := checkpoint.kernel.build:
            records = sources.origin_of(checkpoint.process, build) or sources.records_of(checkpoint.process)
            records.find_damage()
    pieces = (piece for one in checkpoints for memory in one.memories for piece in memory.pieces)
    names = sorted({name for piece in pieces for name in (piece.before, piece.after)})
    for name in progress.track(names, "Checking snapshots"):
        trace.blobs.verify(name)


def request_for(candidate: Candidate, settings: Settings) -> Request:
    checkpoint = candidate.checkpoint
    return Request(checkpoint.process.path.absolute(), checkpoint.id, candidate.application_ns, settings)


def _replays(
    worker: Worker,
    chosen: Sequence[Candidate],
    settings: Settings,
    step: progress.ProgressLine,
    meanwhile: Callable[[], None],
) -> Iterator[Replayed]:
    """Once a launch has been slow to compile, the others are compiled together."""
    waiting = {request_for(one, settings): one.checkpoint for one in chosen if one.checkpoint.skipped is None}
    early: passes.Ahead | None = None
    batch: list[Request] = []
    worker.on_stage = lambda stage: step.describe(f"Replaying {label}: {stage}")
    for number, candidate in enumerate(chosen, 1):
        checkpoint, request = candidate.checkpoint, request_for(candidate, settings)
        if waiting.pop(request, None) is None:
            yield Replayed(checkpoint, checkpoint.statuses())
            continue
        label = f"{checkpoint.kernel.name} ({number} of {len(chosen)})"
        if request not in batch:
            batch = [request, *islice(waiting, ahead.TOGETHER - 1)]
            shared = ahead.together(worker, batch)
        where, collected = passes.run_passes(
            worker, request, checkpoint, {**shared, **(early or {})}, meanwhile
        )
        kept = results.save(checkpoint.replay, where, collected, settings)
        statuses = {name: results.status_of(name, one, where) for name, one in collected.items()}
        yield Replayed(checkpoint, statuses, kept)
        if early is None and ahead.compiled_slowly(collected):
            label = "the other kernels"
            early = ahead.collect(worker, waiting)
