"""Check a trace's checkpoints, kernel by kernel, and add the results to it."""

import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pyanalysis import progress
from pyanalysis.check import jobs, oclgrind, results
from pyanalysis.check.launch import Allowance, check_launch
from pyanalysis.check.results import Coverage
from pyanalysis.check.unwritten import unwritten_memories
from pyanalysis.device.group_sample import FEW_GROUPS
from pyanalysis.device.request import Settings
from pyanalysis.grouping import grouped
from pyanalysis.replay.selection import Candidate
from pyanalysis.replay.session import request_for, verify_snapshots
from pyanalysis.trace import sources
from pyanalysis.trace.checkpoints import Checkpoint
from pyanalysis.trace.reader import TraceReader
from pyanalysis.worker.client import Worker

_NO_TIME_LEFT = "the kernel's other launches took all the time; raise --time"
_GROUPS_PER_SECOND = 8
"""So that a light kernel does not use up its time, and yet more time checks more."""
_MAX_GROUPS = 4096
_PLANNED_SHARE = 0.7
"""A share of a kernel's time. The rest is for runs that take longer than those before them suggested."""


@dataclass(frozen=True)
class Checked:
    checkpoint: Checkpoint
    coverage: Coverage


def check_trace(trace: TraceReader, chosen: Sequence[Candidate], seconds: float) -> list[Checked]:
    """Each kernel has `seconds`, which its checkpoints share in the order of `chosen`."""
    runnable = [one.checkpoint for one in chosen if one.checkpoint.skipped is None]
    max_groups = min(max(round(_GROUPS_PER_SECOND * seconds), FEW_GROUPS), _MAX_GROUPS)
    checked = []
    with (
        tempfile.TemporaryDirectory() as vendors,
        Worker(jobs.load, oclgrind.environment(Path(vendors))) as worker,
    ):
        worker.start()
        sources.remember_binary_sources(trace.path)
        verify_snapshots(trace, runnable)
        by_process = grouped((one.process, one) for one in runnable)
        unwritten = {process: unwritten_memories(process, own) for process, own in by_process.items()}
        with progress.step("Checking", len(chosen)) as step:
            for own in grouped((one.checkpoint.kernel.id, one) for one in chosen).values():
                start_s = time.monotonic()
                for done, candidate in enumerate(own):
                    checkpoint, now_s = candidate.checkpoint, time.monotonic()
                    step.describe(f"Checking {checkpoint.kernel.name}")
                    share_s = (start_s + _PLANNED_SHARE * seconds - now_s) / (len(own) - done)
                    allowance = Allowance(now_s + share_s, start_s + seconds, max_groups)
                    fresh = unwritten.get(checkpoint.process, {}).get(checkpoint.id, [])
                    coverage = _check(worker, candidate, fresh, allowance, is_first=not done)
                    checked.append(Checked(checkpoint, coverage))
                    step.advance()
    return checked


def _check(
    worker: Worker, candidate: Candidate, unwritten: Sequence[int], allowance: Allowance, *, is_first: bool
) -> Coverage:
    checkpoint = candidate.checkpoint
    if checkpoint.skipped is not None:
        return Coverage(reason=checkpoint.skipped)
    if not is_first and time.monotonic() > allowance.deadline_s:
        return results.read_coverage(checkpoint.replay) or Coverage(reason=_NO_TIME_LEFT)
    request = request_for(candidate, Settings())
    return results.save(checkpoint.replay, *check_launch(worker, request, checkpoint, unwritten, allowance))
