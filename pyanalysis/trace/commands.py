"""Commands joined with their completions, a window at a time, with their invalid times marked."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
import pyarrow as pa

from pyanalysis.trace.command_kinds import COMMAND_KINDS
from pyanalysis.trace.device_time import PLACEHOLDER_NS, is_believable
from pyanalysis.trace.schema.log import COMMANDS, COMPLETIONS
from pyanalysis.trace.storage.arrays import (
    WINDOW_ROWS,
    Ints,
    Labels,
    Mask,
    Rows,
    flags,
    groups,
    ints,
    joined,
    pick,
    present,
    windows,
)
from pyanalysis.trace.storage.streams import TableFolder

LAUNCH = COMMAND_KINDS.index("launch")

_OTHER = COMMAND_KINDS.index("other")
_MIN_ROWS_TO_COPY = 4096
"""Completions in order are copied batch by batch, unless the batch is smaller than this."""


class State(IntEnum):
    """How a command ended, and whether its times can be believed. Only `TIMED` ones count towards totals."""

    TIMED = 0
    NOT_SAMPLED = 1
    """The layer did not ask for its times."""
    NO_TIMES = 2
    """It completed, and the driver gave no times."""
    UNFINISHED = 3
    FAILED = 4
    REJECTED = 5
    """The enqueue failed, so nothing ran."""
    ZERO = 6
    CONSTANT = 7
    REVERSED = 8
    IMPOSSIBLE = 9
    """The device claims far more time than passed on the host."""

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", "-")


INVALID_STATES = (State.ZERO, State.CONSTANT, State.REVERSED, State.IMPOSSIBLE)
_OUTCOME_STATES = {
    "completed": State.TIMED,
    "failed": State.FAILED,
    "rejected": State.REJECTED,
    "unfinished": State.UNFINISHED,
}


@dataclass(frozen=True)
class CommandWindow:
    """A window of one process's commands, in order of id. Each field is an array with a value for each."""

    id: Ints
    kind: Ints
    """An index into `COMMAND_KINDS`; kinds from a later release count as `other`."""
    thread: Ints
    enqueue_ns: Ints
    queue: Ints
    shape: Ints
    """0 unless it is a launch."""
    bytes: Ints
    """-1 where unknown."""
    state: Ints
    """A `State`."""
    start_ns: Ints
    """On the device's clock; like `end_ns`, it means something only where `state` is `TIMED`."""
    end_ns: Ints
    observed_ns: Ints
    """A host time by which it had ended; 0 if it was not seen to end."""
    queued_ns: Ints
    """On the device's clock; 0 if the driver gave none, or unless it was asked for."""

    def __len__(self) -> int:
        return len(self.id)

    def is_in(self, state: State) -> Mask:
        # numpy would widen the whole array to compare it with an enum.
        found: Mask = self.state == state.value
        return found

    @cached_property
    def duration_ns(self) -> Ints:
        return self.end_ns - self.start_ns


def read_commands(
    process: TableFolder, rows: int = WINDOW_ROWS, queued: bool = False
) -> Iterator[CommandWindow]:
    """Every command once, with at most `rows` of them in memory."""
    completions = _Completions(process, queued)
    kinds = Labels(COMMAND_KINDS)
    columns = ["id", "kind", "thread", "enqueue_ns", "queue", "shape", "bytes", "timed"]
    # Neighbouring ids together, so that a window's completions lie in few batches.
    batches = sorted(process.batches(COMMANDS, columns), key=lambda batch: int(ints(batch.column("id"))[0]))
    for window in windows(batches, rows):
        commands = _awaiting_completions(window, kinds)
        completions.fill(commands)
        _flag_invalid_times(commands)
        yield commands


def _awaiting_completions(window: Sequence[pa.RecordBatch], kinds: Labels) -> CommandWindow:
    ids = joined(window, "id")
    order = slice(None) if (ids[1:] > ids[:-1]).all() else np.argsort(ids, kind="stable")
    kind = kinds.codes(window, "kind")[order]
    if len(kinds.words) > len(COMMAND_KINDS):
        kind = np.where(kind < len(COMMAND_KINDS), kind, _OTHER)
    timed = np.concatenate([flags(batch.column("timed")) for batch in window])[order]
    return CommandWindow(
        id=ids[order],
        kind=kind,
        thread=joined(window, "thread")[order],
        enqueue_ns=joined(window, "enqueue_ns")[order],
        queue=joined(window, "queue")[order],
        shape=joined(window, "shape")[order],
        bytes=joined(window, "bytes", null=-1)[order],
        state=timed.view(np.int8) * np.int8(State.UNFINISHED - State.NOT_SAMPLED)
        + np.int8(State.NOT_SAMPLED),
        start_ns=np.zeros(len(ids), np.int64),
        end_ns=np.zeros(len(ids), np.int64),
        observed_ns=np.zeros(len(ids), np.int64),
        queued_ns=np.zeros(len(ids), np.int64),
    )


class _Completions:
    """The completions' batches, still mapped, with the range of ids that each holds."""

    def __init__(self, process: TableFolder, queued: bool) -> None:
        self._times = ["start_ns", "end_ns", "observed_ns", *(["queued_ns"] if queued else [])]
        self._batches = list(process.batches(COMPLETIONS, ["command", "outcome", *self._times]))
        ids = [ints(batch.column("command")) for batch in self._batches]
        self._min_ids = np.array([each.min() for each in ids], np.int64)
        self._max_ids = np.array([each.max() for each in ids], np.int64)
        self._is_run = [_is_run(each) for each in ids]
        self._outcomes = Labels(list(_OUTCOME_STATES))

    def fill(self, commands: CommandWindow) -> None:
        ids = commands.id
        first, last, is_run = int(ids[0]), int(ids[-1]), _is_run(ids)
        scattered = []
        for index in np.flatnonzero((self._min_ids <= last) & (self._max_ids >= first)).tolist():
            batch, least = self._batches[index], int(self._min_ids[index])
            if is_run and self._is_run[index] and batch.num_rows >= _MIN_ROWS_TO_COPY:
                start, end = max(first, least), min(last + 1, least + batch.num_rows)
                theirs = batch.slice(start - least, end - start)
                self._copy([theirs], slice(None), commands, slice(start - first, end - first))
            else:
                scattered.append(batch)
        for window in windows(scattered):
            wanted = joined(window, "command")
            rows = np.flatnonzero((wanted >= first) & (wanted <= last))
            wanted = pick(wanted, rows)
            places = wanted - first if is_run else np.searchsorted(ids, wanted)
            found = np.flatnonzero(ids.take(places) == wanted)
            self._copy(window, pick(rows, found), commands, pick(places, found))

    def _copy(
        self, window: Sequence[pa.RecordBatch], rows: Rows, commands: CommandWindow, places: Rows
    ) -> None:
        commands.state[places] = pick(self._states(window), rows)
        for name in self._times:
            getattr(commands, name)[places] = pick(joined(window, name), rows)

    def _states(self, window: Sequence[pa.RecordBatch]) -> Ints:
        outcomes = self._outcomes.codes(window, "outcome")
        by_outcome = [_OUTCOME_STATES.get(word, State.NO_TIMES) for word in self._outcomes.words]
        states = (
            np.array(by_outcome, np.int8).take(outcomes)
            if outcomes.any()
            else np.zeros_like(outcomes, np.int8)
        )
        if any(batch.column(name).null_count for batch in window for name in ("start_ns", "end_ns")):
            has_times = np.concatenate(
                [present(batch.column("start_ns")) & present(batch.column("end_ns")) for batch in window]
            )
            states[(states == State.TIMED.value) & ~has_times] = State.NO_TIMES
        return states


def _is_run(ids: Ints) -> bool:
    """Whether each is one more than the one before, as on an in-order queue that one thread feeds."""
    return int(ids[-1]) - int(ids[0]) == len(ids) - 1 and bool((ids[1:] > ids[:-1]).all())


def _flag_invalid_times(commands: CommandWindow) -> None:
    timed = np.flatnonzero(commands.is_in(State.TIMED))
    start, end, duration = (
        pick(one, timed) for one in (commands.start_ns, commands.end_ns, commands.duration_ns)
    )
    commands.state[_repeats(commands, timed)] = State.CONSTANT
    # Most windows pass on their extremes alone, which takes a fraction of the time.
    first = max(int(min(start.min(), end.min())), 0) if len(timed) else 0
    if not first or not all(
        is_believable(first, first + int(ns), 0) for ns in (duration.min(), duration.max())
    ):
        host_ns = pick(commands.observed_ns - commands.enqueue_ns, timed)
        invalid = ~is_believable(start, end, host_ns, pick(commands.kind, timed) == LAUNCH)
        # The first flaw that applies names the state.
        flaws = [
            ((start == 0) | (end == 0), State.ZERO),
            ((end < start) | (duration < 0), State.REVERSED),
            ((commands.state[timed] == State.CONSTANT) | (abs(start) < PLACEHOLDER_NS), State.CONSTANT),
            (duration == 0, State.ZERO),
        ]
        masks, states = zip(*flaws, strict=True)
        commands.state[timed[invalid]] = np.select(masks, states, State.IMPOSSIBLE)[invalid]


def _repeats(commands: CommandWindow, chosen: Ints) -> Mask:
    """Which of the `chosen` rows claim the very times of another on their queue."""
    repeats = np.zeros(len(commands), np.bool_)
    for _, rows in groups(pick(commands.queue, chosen)):
        places = chosen[rows]
        start = pick(commands.start_ns, places)
        if (start[1:] > start[:-1]).all():
            continue
        places = places[np.argsort(start, kind="stable")]
        start, end = commands.start_ns[places], commands.end_ns[places]
        same = (start[1:] == start[:-1]) & (end[1:] == end[:-1])
        if not same.all():
            # A coarse clock gives short neighbours one instant, and overlapping commands may coincide.
            observed, enqueued = commands.observed_ns[places], commands.enqueue_ns[places]
            apart = (enqueued[1:] > observed[:-1]) | (enqueued[:-1] > observed[1:])
            thrice = np.zeros_like(same)
            thrice[1:] = same[1:] & same[:-1]
            thrice[:-1] |= thrice[1:].copy()
            same &= (end[1:] > start[1:]) & (apart | thrice)
        repeats[places[1:][same]] = repeats[places[:-1][same]] = True
    return repeats
