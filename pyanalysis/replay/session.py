"""Replay a trace's checkpoints, and add the results to it."""

from collections.abc import Callable, Iterable
from pathlib import Path

from pyanalysis import progress
from pyanalysis.device.request import Request, Settings
from pyanalysis.replay import results, selection
from pyanalysis.replay.selection import Candidate
from pyanalysis.trace import sources
from pyanalysis.trace.checkpoints import Checkpoint, Verdict
from pyanalysis.trace.reader import Trace
from pyanalysis.worker.client import Worker, WorkerLost
from pyanalysis.worker.errors import ReplayFailed

_DEFAULTS = Settings()


def replay_trace(
    trace_path: Path, kernel: str | None = None, everything: bool = False, settings: Settings = _DEFAULTS
) -> list[tuple[Checkpoint, Verdict]]:
    """Replay every checkpoint of the kernels that match, or by default those of the hottest kernels."""
    trace = Trace(trace_path)
    ranked = selection.candidates(trace, kernel)
    by_default = not everything and kernel is None
    chosen = selection.hottest(ranked) + selection.skipped_among_hottest(ranked) if by_default else ranked
    runnable = [one for one in chosen if one.checkpoint.skipped is None]
    if runnable:
        with Worker("replay.profile") as worker:
            worker.start()
            sources.remember_binary_sources(trace.path)
            verify_snapshots(trace, (one.checkpoint for one in runnable))
            _replay_all(worker, runnable, settings)
    return [(one.checkpoint, one.checkpoint.verdict()) for one in chosen]


def verify_snapshots(trace: Trace, checkpoints: Iterable[Checkpoint]) -> None:
    """Refuse, by its name, any snapshot that is not what the layer stored."""
    pieces = (piece for one in checkpoints for memory in one.memories for piece in memory.pieces)
    names = sorted({name for piece in pieces for name in (piece.before, piece.after)})
    for name in progress.track(names, "Checking snapshots"):
        trace.blobs.verify(name)


def request_for(candidate: Candidate, settings: Settings) -> Request:
    checkpoint = candidate.checkpoint
    return Request(checkpoint.process.path.absolute(), checkpoint.id, candidate.application_ns, settings)


def _replay_all(worker: Worker, candidates: list[Candidate], settings: Settings) -> None:
    with progress.step("Replaying", len(candidates)) as step:
        for number, candidate in enumerate(candidates, 1):
            label = f"Replaying {candidate.checkpoint.kernel.name} ({number} of {len(candidates)})"

            def show(stage: str, label: str = label) -> None:
                step.describe(f"{label}: {stage}")

            with results.drafting(candidate.checkpoint) as folder:
                _replay(worker, request_for(candidate, settings), folder, show)
            step.advance()


def _replay(worker: Worker, request: Request, folder: Path, show: Callable[[str], None]) -> None:
    worker.start()
    was_used = worker.jobs_done > 0
    try:
        worker.call("replay.profile.profile", request, folder, on_stage=show)
    except WorkerLost as lost:
        if was_used and not lost.hung:
            # On a CPU, an earlier kernel that wrote out of bounds may be to blame.
            _replay(worker, request, folder, show)
        else:
            results.write_interruption(folder, "failed", str(lost))
    except ReplayFailed as error:
        # A fault in a kernel leaves a GPU's context unusable.
        worker.stop()
        results.write_interruption(folder, error.status, str(error))
