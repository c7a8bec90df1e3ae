"""Check one launch: ever more of its sampled work-groups, while there is time."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import ParamSpec, TypeVar

from pyanalysis.check import jobs
from pyanalysis.check.faults import fault_of, faults_of, first_early_read
from pyanalysis.check.jobs import Legend, Subject
from pyanalysis.check.messages import Message, fatal_error, messages
from pyanalysis.check.results import Coverage, Fault
from pyanalysis.device.request import Request
from pyanalysis.text import size, sizes
from pyanalysis.trace.checkpoints import Checkpoint, Memory
from pyanalysis.worker.client import Worker
from pyanalysis.worker.errors import ReplayFailed, WorkerLost

MAX_WATCHED_BYTES = 32 << 20
"""Oclgrind's race detector takes 48 bytes for each byte of global memory, so this costs 1.5 GiB."""

_GROWTH = 8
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

    @property
    def limit_s(self) -> float:
        return max(self.deadline_s - time.monotonic(), _MIN_LIMIT_S)

    def next_count(self, groups: int, seconds: float, most: int) -> int:
        """How many work-groups to run next, when `groups` have taken `seconds`."""
        in_target, in_deadline = (
            int((end_s - time.monotonic()) / seconds * groups) for end_s in (self.target_s, self.deadline_s)
        )
        # The second is the launch's last, where most overruns are, so it is worth the time of others.
        return min(most, _GROWTH * groups, max(in_target, min(in_deadline, 2)))

    def first_half(self) -> "Allowance":
        now_s = time.monotonic()
        return Allowance((now_s + self.target_s) / 2, self.deadline_s)


class _OutOfTime(ReplayFailed):
    pass


class _Series:
    """The runs of one `Subject`, and what they have shown."""

    def __init__(self, worker: Worker, checkpoint: Checkpoint, subject: Subject) -> None:
        self._worker, self._checkpoint, self._subject = worker, checkpoint, subject
        self._log = ""
        self._suspects: list[int] = []
        self.legend: Legend | None = None
        self.groups = 0
        self.faults: list[Fault] = []
        self.stopped_by: ReplayFailed | None = None

    def run(self, allowance: Allowance, unwritten: Sequence[int] = ()) -> None:
        try:
            self.legend = legend = self._call(jobs.prepare, self._subject)
            seconds = self._simulate(1, legend, allowance)
            self._find_suspects(unwritten, allowance)
            while (
                count := allowance.next_count(self.groups, seconds, len(legend.sample.groups))
            ) > self.groups:
                seconds = self._simulate(count, legend, allowance)
        except ReplayFailed as error:
            self.stopped_by = error
        if self.legend:
            self.faults += self._uninitialised_reads(self.legend, allowance)

    def _call(
        self, job: Callable[_Inputs, _Result], *arguments: _Inputs.args, **keywords: _Inputs.kwargs
    ) -> _Result:
        """Leaves Oclgrind's messages in `_log`, however the job ends."""
        failure: ReplayFailed | None = None
        try:
            result = self._worker.call(job, *arguments, **keywords)
        except ReplayFailed as error:
            failure = error
        self._log = self._worker.read_stderr()
        if fatal := fatal_error(self._log):
            raise ReplayFailed(f"Oclgrind cannot run it: {fatal}")
        if isinstance(failure, WorkerLost):
            raise _OutOfTime() if failure.hung else ReplayFailed(f"on Oclgrind, {failure}")
        if failure:
            raise failure
        return result

    def _simulate(self, count: int, legend: Legend, allowance: Allowance) -> float:
        try:
            seconds = self._call(jobs.simulate, self._subject, count, allowance.limit_s)
        finally:
            self.faults += faults_of(self._until_past_a_cut(legend), self._checkpoint, legend)
        self.groups = count
        return seconds

    def _until_past_a_cut(self, legend: Legend) -> Iterator[Message]:
        """A read there gives no recorded value, so nothing that follows from it can be believed."""
        cut = dict(self._subject.cut_sizes)
        for message in messages(self._log):
            is_overrun = (message.kind, message.space) == ("out-of-bounds", "global")
            if is_overrun and legend.memory_numbers.get(message.number) in cut:
                raise ReplayFailed(
                    f"its work-groups reach across more memory than the {size(MAX_WATCHED_BYTES)} that the "
                    "race detector can watch; record a smaller problem"
                )
            yield message

    def _find_suspects(self, unwritten: Sequence[int], allowance: Allowance) -> None:
        """What they hold matters only if the output changes with it."""
        if unwritten and self._call(jobs.depends_on, self._subject, unwritten, 1, allowance.limit_s):
            self._suspects = list(unwritten)

    def _uninitialised_reads(self, legend: Legend, allowance: Allowance) -> Iterator[Fault]:
        """With NULL for an argument, Oclgrind reports each access through it, in order."""
        for memory in self._suspects:
            users = [one for one in self._checkpoint.arguments if one.memory == memory]
            # Several views of one buffer would all start at NULL, and be mistaken for each other.
            if len({one.offset for one in users}) > 1:
                continue
            with suppress(ReplayFailed):
                self._call(jobs.simulate, self._subject, 1, allowance.limit_s, [one.index for one in users])
            if read := first_early_read(messages(self._log)):
                yield fault_of(replace(read, kind="uninitialised-read"), replace(users[0], offset=0), legend)


def check_launch(
    worker: Worker, request: Request, checkpoint: Checkpoint, unwritten: Sequence[int], allowance: Allowance
) -> tuple[Coverage, list[Fault]]:
    """Where the race detector cannot watch all the memory, it gets the leading work-groups in a second series."""
    cut = _cut_sizes(checkpoint)
    whole = races = _Series(worker, checkpoint, Subject(request, finds_races=cut == {}))
    whole.run(allowance.first_half() if cut else allowance, unwritten)
    faults, reason = list(whole.faults), _reason(whole)
    if whole.legend is None:
        return Coverage(reason=reason), faults
    if cut and whole.groups:
        races = _Series(worker, checkpoint, Subject(request, True, tuple(cut.items())))
        races.run(allowance)
        faults += races.faults
        reason = reason or (None if races.groups else _reason(races))
    elif cut is None:
        reason = reason or (
            f"the race detector cannot watch more than {size(MAX_WATCHED_BYTES)} of memory; "
            "record a smaller problem"
        )
    sample = whole.legend.sample
    coverage = Coverage(
        work_groups=math.prod(sample.counts),
        checked_groups=max(whole.groups, races.groups),
        race_checked_groups=0 if cut is None else races.groups,
        chosen_local_size=None
        if checkpoint.shape.local_size
        else sizes(sample.local_size[: sample.dimensions]),
        reason=reason,
    )
    return coverage, faults


def _reason(series: _Series) -> str | None:
    if isinstance(series.stopped_by, _OutOfTime):
        return (
            None
            if series.groups
            else "no work-group ended in time; raise --time, or record a smaller problem"
        )
    return str(series.stopped_by) if series.stopped_by else None


def _cut_sizes(checkpoint: Checkpoint) -> dict[int, int] | None:
    """The bytes to keep of each memory that must be cut for the race detector; None if no cut will do."""

    def kept_bytes(memory: Memory, pieces: int) -> int:
        users = [one for one in checkpoint.arguments if one.memory == memory.index]
        last_start = max(one.offset for one in users)
        ends = [piece.offset for piece in memory.pieces if piece.offset > last_start]
        is_whole = len(ends) < pieces or any(one.image for one in users)
        return memory.size_bytes if is_whole else ends[pieces - 1]

    memories = checkpoint.memories
    for pieces in range(max((len(one.pieces) for one in memories), default=1), 0, -1):
        kept = [(one, kept_bytes(one, pieces)) for one in memories]
        # An image is restored through a buffer of its size.
        if sum(end * (2 if one.kind == "image" else 1) for one, end in kept) <= MAX_WATCHED_BYTES:
            return {one.index: end for one, end in kept if end < one.size_bytes}
    return None
