"""The timeline's rows. Where there are more spans than a page can hold, short neighbours become blocks."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from enum import IntEnum
from typing import Self

import numpy as np

from pyanalysis.timeline.spans import Spans, Stacker, Timeline
from pyanalysis.trace.schema.log import CALLS, COMMANDS, RANGES
from pyanalysis.trace.schema.table import Table
from pyanalysis.trace.storage.arrays import Ints, Mask, groups

MAX_COMMANDS = 1_100_000
MAX_CALLS = 200_000
MAX_RANGES = 100_000

_MERGED_COMMANDS = 300_000
"""Once some must be merged, a lighter page serves better than the last bit of detail."""
_LONG_SPANS = 20_000
_FEW_FAILURES = 100


class Part(IntEnum):
    """In the order in which a process shows them."""

    PAUSES = 0
    RANGES = 1
    CALLS = 2
    OTHER_CALLS = 3
    COMMANDS = 4
    UNTIMED = 5

    @property
    def is_queue(self) -> bool:
        return self >= Part.COMMANDS


@dataclass(frozen=True)
class Blocks(Spans):
    """Spans that may each stand for several, and then are labelled like the longest of those."""

    count: Ints
    idle_ns: Ints
    """The time between its members."""

    @classmethod
    def of(cls, spans: Spans) -> Self:
        return cls(**vars(spans), count=np.ones(len(spans), np.int32), idle_ns=np.zeros(len(spans), np.int8))

    @classmethod
    def merging(cls, spans: Spans, most: int, long_ns: int, alone: Mask) -> Self:
        """Up to `most` in a block. A long span stays alone, and a long gap stays a gap."""
        start, length = spans.start_ns, spans.end_ns - spans.start_ns
        alone = alone | (length >= long_ns)
        opens = alone | (np.arange(len(spans)) % most == 0)
        opens[1:] |= alone[:-1] | (start[1:] - spans.end_ns[:-1] >= long_ns)
        firsts = np.flatnonzero(opens)
        count, end = np.diff(firsts, append=len(spans)), np.maximum.reduceat(spans.end_ns, firsts)
        longest = np.flatnonzero(length == np.repeat(np.maximum.reduceat(length, firsts), count))
        chosen = spans[firsts]
        merged = replace(
            chosen,
            end_ns=end,
            label=spans.label[longest[np.searchsorted(longest, firsts)]],
            number=np.where(count == 1, chosen.number, -1),
        )
        idle = np.maximum(end - chosen.start_ns - np.add.reduceat(length, firsts), 0)
        return cls(**vars(merged), count=count, idle_ns=idle)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))


@dataclass(frozen=True)
class Lane:
    """Blocks in order of time, none overlapping another."""

    timeline: Timeline
    part: Part
    owner: int
    blocks: Blocks


@dataclass(frozen=True)
class Density:
    """How many of each sort may share a block."""

    commands: int
    calls: int
    ranges: int
    long_spans: int
    """A span is long if it lasts more than this fraction of its process."""

    @classmethod
    def of(cls, timelines: Sequence[Timeline]) -> Self:
        def rows(spec: Table) -> int:
            return sum(len(batch) for one in timelines for batch in one.process.batches(spec, ["thread"]))

        commands = rows(COMMANDS)
        return cls(
            commands=1 if commands <= MAX_COMMANDS else -(-commands // _MERGED_COMMANDS),
            calls=max(-(-rows(CALLS) // MAX_CALLS), 1),
            ranges=max(-(-rows(RANGES) // MAX_RANGES), 1),
            long_spans=max(_LONG_SPANS // max(len(timelines), 1), 100),
        )


def lanes(timeline: Timeline, density: Density) -> Iterator[Lane]:
    """Each thread with its ranges, then each queue."""
    long_ns = max((timeline.end_ns - timeline.process.start_ns) // density.long_spans, 1)
    tracks: defaultdict[tuple[bool, int, Part, int], list[Blocks]] = defaultdict(list)
    for part, depth, spans, most in _parts(timeline, density):
        for owner, own in spans.by_owner():
            blocks = (
                Blocks.merging(own, most, long_ns, _failures(timeline, own)) if most > 1 else Blocks.of(own)
            )
            tracks[part.is_queue, owner, part, depth].append(blocks)
    for (_, owner, part, _), parts in sorted(tracks.items()):
        for _, blocks in Blocks.joined(parts).by_owner():
            for _, rows in groups(Stacker().rows(blocks.start_ns, blocks.end_ns)):
                yield Lane(timeline, part, owner, blocks[rows])


def _parts(timeline: Timeline, density: Density) -> Iterator[tuple[Part, int, Spans, int]]:
    for spans in timeline.pauses():
        yield Part.PAUSES, 0, spans, 1
    for spans in timeline.ranges():
        for depth, rows in groups(spans.number):
            yield Part.RANGES, depth, spans[rows], density.ranges
    for spans in timeline.calls():
        if density.calls == 1:
            yield Part.CALLS, 0, spans, 1
            continue
        # A command's own call keeps as much detail as the command.
        enqueues = np.array([label.name.startswith("clEnqueue") for label in timeline.labels])[spans.label]
        yield Part.CALLS, 0, spans[enqueues], density.commands
        yield Part.OTHER_CALLS, 0, spans[~enqueues], density.calls
    for spans, timed in timeline.commands():
        yield Part.COMMANDS, 0, spans[timed], density.commands
        yield Part.UNTIMED, 0, spans[~timed], density.commands


def _failures(timeline: Timeline, spans: Spans) -> Mask:
    """The failures worth showing one by one."""
    failed: Mask = np.array([label.problem is not None for label in timeline.labels])[spans.label]
    return failed & (np.count_nonzero(failed) <= _FEW_FAILURES)
