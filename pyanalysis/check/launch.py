"""Check one launch: ever more of its sampled work-items, while there is time."""

import math
import time
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import ParamSpec, TypeVar

from pyanalysis.check import jobs
from pyanalysis.check.faults import fault_of, faults_of, first_early_read
from pyanalysis.check.jobs import Legend
from pyanalysis.check.messages import FATAL, Message, messages
from pyanalysis.check.results import Coverage, Fault
from pyanalysis.device.group_sample import FEW_GROUPS, Portion
from pyanalysis.device.request import Request, SimulationPlan, copies_of
from pyanalysis.text import size, sizes
from pyanalysis.trace.checkpoints import Checkpoint, Memory
from pyanalysis.worker.client import Worker
from pyanalysis.worker.errors import ReplayFailed, WorkerLost

MAX_BYTES = 1792 << 20
"""The worker's memory, beside the checkpoint's own. The system refuses it more."""
MAX_WATCHED_BYTES = 24 << 20
"""Oclgrind's race detector takes 48 bytes for each byte of global memory, and more for each access."""

_CUT_STEP_BYTES = 4096
_MAX_GROWTH = 16
_MAX_MESSAGES = 50_000
_MIN_LIMIT_S = 1.0
_Inputs = ParamSpec("_Inputs")
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Allowance:
    """Moments on `time.monotonic`."""

    target_s: float
    """No run begins that is likely to end after this."""
    deadline_s: float
    """A run that is still going then is ended."""
    max_groups: int

    @property
    def limit_s(self) -> float:
        return max(self.deadline_s - time.monotonic(), _MIN_LIMIT_S)

    def part(self, share: float) -> "Allowance":
        now_s = time.monotonic()
        return replace(self, target_s=now_s + share * (self.target_s - now_s))


class _OutOfTime(ReplayFailed):
    pass


class _Unsupported(ReplayFailed):
    pass


class _Series:
    """The runs of one `SimulationPlan`, and what they have shown."""

    def __init__(self, worker: Worker, checkpoint: Checkpoint, plan: SimulationPlan) -> None:
        self._worker, self._checkpoint, self._plan = worker, checkpoint, plan
        self._log: list[Message] = []
        self._portions: list[Portion] = []
        self._runs: list[tuple[int, float]] = []
        """The work-items and seconds of each."""
        self.legend: Legend | None = None
        self.done = Portion(0, ())
        self.faults: list[Fault] = []
        self.stopped_by: ReplayFailed | None = None

    def run(self, allowance: Allowance, unwritten: Sequence[int] = ()) -> None:
        try:
            self.legend = legend = self._call(jobs.prepare, self._plan)
            self._portions = legend.portions
            if unwritten:
                # This takes more runs of one portion, so it comes while they are short.
                self._grow(legend, allowance.part(0.25), FEW_GROUPS)
                self.faults += self._uninitialised_reads(unwritten, legend, allowance)
            self._grow(legend, allowance, allowance.max_groups)
        except ReplayFailed as error:
            self.stopped_by = error

    def _grow(self, legend: Legend, allowance: Allowance, max_groups: int) -> None:
        while portion := self._next(max_groups, allowance):
            try:
                self._simulate(portion, legend, allowance)
            except _Unsupported:
                if portion.local_size == legend.sample.local_size:
                    raise
                # It has met a barrier.
                self._portions = legend.sample.portions(thinned=False)
                self._runs.clear()

    def _next(self, max_groups: int, allowance: Allowance) -> Portion | None:
        portions = [one for one in self._portions if one.groups <= max_groups]
        if not self._runs:
            return portions[0]
        (items, _), now_s = self._runs[-1], time.monotonic()
        larger = [one for one in portions if items < one.items <= items * _MAX_GROWTH]
        fitting = [one for one in larger if now_s + self._expected_s(one.items) < allowance.target_s]
        # The second work-group is the launch's last, where most overruns are, so it is worth others' time.
        if not fitting and self.done.groups == 1:
            fitting = [
                one for one in larger[:1] if now_s + self._expected_s(one.items) < allowance.deadline_s
            ]
        return fitting[-1] if fitting else None

    def _expected_s(self, items: int) -> float:
        """Part of a run's time goes on the size of its buffers. The shortest run has at most that much."""
        latest_items, latest_s = self._runs[-1]
        fixed_s = min(seconds for _, seconds in self._runs) if len(self._runs) > 1 else 0
        return latest_s + max(latest_s - fixed_s, latest_s / 4) * (items / latest_items - 1)

    def _call(
        self, job: Callable[_Inputs, _Result], *arguments: _Inputs.args, **keywords: _Inputs.kwargs
    ) -> _Result:
        """Leaves Oclgrind's messages in `_log`, however the job ends."""
        failure: ReplayFailed | None = None
        try:
            result = self._worker.call(job, *arguments, **keywords)
        except ReplayFailed as error:
            failure = error
        found = list(islice(messages(self._worker.stderr_lines()), _MAX_MESSAGES))
        self._log = [one for one in found if one.kind != FATAL]
        if fatal := next((one for one in found if one.kind == FATAL), None):
            raise _Unsupported(f"Oclgrind cannot run it: {fatal.cause}")
        if isinstance(failure, WorkerLost) and failure.hung:
            raise _OutOfTime(
                "its first work-items did not end in time; raise --time, or record a smaller problem"
            )
        if "bad_alloc" in str(failure):
            limit = size(self._plan.max_bytes)
            raise ReplayFailed(
                f"Oclgrind needs more than the {limit} that it may have; record a smaller problem"
            )
        if isinstance(failure, WorkerLost):
            raise ReplayFailed(f"on Oclgrind, {failure}")
        if failure:
            raise failure
        return result

    def _simulate(self, portion: Portion, legend: Legend, allowance: Allowance) -> None:
        try:
            seconds = self._call(jobs.simulate, self._plan, portion, allowance.limit_s)
        finally:
            # One by one, so that those before a cut are kept.
            for fault in faults_of(self._until_past_a_cut(legend), self._checkpoint, legend, portion):
                self.faults.append(fault)
        self.done = portion
        self._runs.append((portion.items, seconds))

    def _until_past_a_cut(self, legend: Legend) -> Iterator[Message]:
        """A read there gives no recorded value, so nothing that follows from it can be believed."""
        cut = dict(self._plan.cut_sizes)
        for message in self._log:
            is_overrun = (message.kind, message.space) == ("out-of-bounds", "global")
            if is_overrun and legend.memory_numbers.get(message.number) in cut:
                raise ReplayFailed(
                    f"its work-items reach across more than the {size(MAX_WATCHED_BYTES)} that the race "
                    "detector can watch; record a smaller problem"
                )
            yield message

    def _uninitialised_reads(
        self, unwritten: Sequence[int], legend: Legend, allowance: Allowance
    ) -> Iterator[Fault]:
        """What they hold matters only if the output changes with it."""
        plan, portion = self._plan, self.done
        if not self._call(jobs.depends_on, plan, unwritten, portion, allowance.limit_s):
            return
        for memory in unwritten:
            users = [one for one in self._checkpoint.arguments if one.memory == memory]
            # Several views of one buffer would all start at NULL, and be mistaken for each other.
            if len({one.offset for one in users}) > 1:
                continue
            if len(unwritten) > 1:
                self._call(jobs.simulate, plan, portion, allowance.limit_s)
                if not self._call(jobs.depends_on, plan, [memory], portion, allowance.limit_s):
                    continue
            # With NULL for an argument, Oclgrind reports each access through it, in order.
            with suppress(ReplayFailed):
                self._call(jobs.simulate, plan, portion, allowance.limit_s, [one.index for one in users])
            if read := first_early_read(self._log):
                argument = replace(users[0], offset=0)
                yield fault_of(replace(read, kind="uninitialised-read"), argument, legend, portion)

    @property
    def reason(self) -> str | None:
        """It is no fault to run out of time, or to reach a cut, once something has been checked."""
        is_usual = isinstance(self.stopped_by, _OutOfTime) or self._plan.cut_sizes
        return None if self.stopped_by is None or (is_usual and self.done.items) else str(self.stopped_by)


def check_launch(
    worker: Worker, request: Request, checkpoint: Checkpoint, unwritten: Sequence[int], allowance: Allowance
) -> tuple[Coverage, list[Fault]]:
    """Where the race detector cannot watch all the memory, a second series gives it the leading groups."""
    cut = _cut_sizes(checkpoint)
    plan = SimulationPlan(request, allowance.max_groups, MAX_BYTES, finds_races=cut == {})
    whole = races = _Series(worker, checkpoint, plan)
    whole.run(allowance.part(0.5) if cut else allowance, unwritten)
    faults, reason = list(whole.faults), whole.reason
    if whole.legend is None:
        return Coverage(reason=reason), faults
    if cut and whole.done.items:
        races = _Series(worker, checkpoint, replace(plan, finds_races=True, cut_sizes=tuple(cut.items())))
        if time.monotonic() < allowance.deadline_s:
            races.run(allowance)
        else:
            reason = reason or "no time was left to look for races; raise --time"
        faults += races.faults
    elif cut is None:
        reason = reason or (
            f"the race detector cannot watch more than {size(MAX_WATCHED_BYTES)} of memory; "
            "record a smaller problem"
        )
    sample, most = whole.legend.sample, max(whole.done, races.done, key=lambda one: one.items)
    coverage = Coverage(
        work_groups=math.prod(sample.counts),
        work_items=math.prod(sample.global_size),
        checked_groups=most.groups,
        checked_items=most.items,
        race_checked_items=0 if cut is None else races.done.items,
        chosen_local_size=None
        if checkpoint.shape.local_size
        else sizes(sample.local_size[: sample.dimensions]),
        reason=reason or races.reason,
    )
    return coverage, faults


def _cut_sizes(checkpoint: Checkpoint) -> dict[int, int] | None:
    """The bytes to keep of each memory that must be cut for the race detector; None if no cut will do."""

    def kept_bytes(memory: Memory, length: int) -> int:
        users = [one for one in checkpoint.arguments if one.memory == memory.index]
        if any(one.image for one in users):
            return memory.size_bytes
        return min(max(one.offset for one in users) + length, memory.size_bytes)

    def watched_bytes(length: int) -> int:
        return sum(kept_bytes(one, length) * copies_of(one) for one in checkpoint.memories)

    lengths = range(_CUT_STEP_BYTES, MAX_WATCHED_BYTES + 1, _CUT_STEP_BYTES)
    if not (fitting := bisect_right(lengths, MAX_WATCHED_BYTES, key=watched_bytes)):
        return None
    kept = ((one, kept_bytes(one, lengths[fitting - 1])) for one in checkpoint.memories)
    return {one.index: end for one, end in kept if end < one.size_bytes}
