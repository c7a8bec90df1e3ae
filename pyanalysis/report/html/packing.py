"""The timeline as compressed bytes for static/spans.js.

The bytes are the length of a header (4, little-endian), the header as JSON, and then each column of
`_COLUMNS` over all lanes: zigzag-coded, with every value's lowest byte first, then every second byte and so
on, because like bytes compress best together.
"""

import base64
import json
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

import numpy as np

from pyanalysis.export import call_log
from pyanalysis.export.call_arguments import ArgumentText
from pyanalysis.fastpath.call_batches import BUILDING, WAITING
from pyanalysis.report import wording
from pyanalysis.report.html.contents import kernel_colours
from pyanalysis.report.html.lanes import Density, Lane, Part, lanes
from pyanalysis.report.model import Report
from pyanalysis.text import printable, shortened
from pyanalysis.timeline.spans import Label, Timeline, timelines
from pyanalysis.trace.reader import TraceReader
from pyanalysis.trace.schema.log import CALLS
from pyanalysis.trace.storage.arrays import Ints, groups

_MAX_BYTES = 8_500_000
_COLUMNS = ("gap", "length", "idle", "label", "others", "number", "link")
_TICKS_NS = (1, 10, 100, 1000, 10_000, 100_000, 1_000_000)
_MAX_EXACT_SPANS = 600_000
_MAX_DECODED_CALLS = 30_000
_LONGEST_TEXT = 600


@dataclass(frozen=True)
class Packed:
    data: str
    tick_ns: int
    merged: list[str]
    """The sorts of span of which some stand in blocks."""


def pack(trace: TraceReader, report: Report, max_bytes: int = _MAX_BYTES) -> Packed | None:
    """None if there is nothing to draw. Times are rounded until they fit in `max_bytes`, before base64."""
    processes = timelines(trace)
    density = Density.of(processes)
    by_process = [list(lanes(timeline, density)) for timeline in processes]
    if not any(by_process):
        return None
    texts: dict[str, int] = {}
    if sum(call.count for call in report.calls) <= _MAX_DECODED_CALLS:
        by_process = [list(_with_call_texts(own, texts)) for own in by_process]
    rows = [lane for own in by_process for lane in own]
    labels = _Labels(report)
    columns = {
        "label": np.concatenate([labels.numbers(lane) for lane in rows]),
        "others": np.concatenate([lane.blocks.count for lane in rows]) - 1,
        "number": np.diff(np.concatenate([lane.blocks.number for lane in rows]), prepend=0),
        "link": np.diff(np.concatenate(list(_links(by_process))), prepend=0),
    }
    header = {"lanes": list(map(_lane, rows)), "labels": labels.described, "texts": list(texts)}
    for tick_ns in _TICKS_NS[len(columns["label"]) > _MAX_EXACT_SPANS :]:
        data = _compressed(header | {"tickNs": tick_ns}, columns | _times(rows, tick_ns))
        if len(data) <= max_bytes:
            break
    sorts = {"commands": density.commands, "calls": density.calls, "ranges": density.ranges}
    return Packed(
        base64.b64encode(data).decode(), tick_ns, [sort for sort, most in sorts.items() if most > 1]
    )


def _compressed(header: dict[str, Any], columns: dict[str, Ints]) -> bytes:
    planes, widths = [], {}
    for name in _COLUMNS:
        values = columns[name].astype(np.int64)
        zigzag = ((values << 1) ^ (values >> 63)).astype("<i8", copy=False).view("<u8")
        widths[name] = -(-int(zigzag.max()).bit_length() // 8)
        planes.append(zigzag.view(np.uint8).reshape(-1, 8).T[: widths[name]].tobytes())
    text = json.dumps(header | {"widths": widths}, separators=(",", ":")).encode()
    return zlib.compress(b"".join([len(text).to_bytes(4, "little"), text, *planes]), 3)


def _times(rows: Sequence[Lane], tick_ns: int) -> dict[str, Ints]:
    gaps, lengths, idles = [], [], []
    for lane in rows:
        blocks, offset_ns = lane.blocks, lane.timeline.offset_ns + tick_ns // 2
        start, end = (blocks.start_ns + offset_ns) // tick_ns, (blocks.end_ns + offset_ns) // tick_ns
        gaps.append(start - np.concatenate([[0], end[:-1]]))
        lengths.append(end - start)
        idles.append(np.minimum(blocks.idle_ns.astype(np.int64) // tick_ns, end - start))
    return {"gap": np.concatenate(gaps), "length": np.concatenate(lengths), "idle": np.concatenate(idles)}


def _lane(lane: Lane) -> dict[str, Any]:
    thread = "Main thread" if lane.owner == lane.timeline.process.pid else f"Thread {lane.owner}"
    queue, _, device = lane.timeline.queue_title(lane.owner).partition(" on ")
    title, remark = {
        Part.PAUSES: ("Pauses", ""),
        Part.RANGES: (thread, "ranges"),
        Part.CALLS: (thread, "calls"),
        Part.OTHER_CALLS: (thread, "other calls"),
        Part.COMMANDS: (queue, device),
        Part.UNTIMED: (queue, "untimed"),
    }[lane.part]
    return {
        "process": printable(lane.timeline.title),
        "title": title,
        "remark": printable(remark),
        "isQueue": lane.part.is_queue,
        "count": len(lane.blocks),
    }


def _links(by_process: Sequence[Sequence[Lane]]) -> Iterator[Ints]:
    """For each lane, the place of each block's call among all blocks; -1 where there is none."""
    reached = 0
    for own in by_process:
        firsts = list(accumulate((len(lane.blocks) for lane in own), initial=reached))
        reached = firsts[-1]
        callers = defaultdict(list)
        for lane, first in zip(own, firsts, strict=False):
            if lane.part == Part.CALLS:
                callers[lane.owner].append((lane.blocks, first))
        for lane in own:
            links = np.full(len(lane.blocks), -1, np.int64)
            for thread, rows in groups(lane.blocks.thread) if lane.part.is_queue else ():
                when = lane.blocks.call_ns[rows]
                for blocks, first in callers[thread]:
                    at = np.maximum(np.searchsorted(blocks.start_ns, when, side="right") - 1, 0)
                    within = (
                        (blocks.count[at] > 1) & (blocks.start_ns[at] <= when) & (when <= blocks.end_ns[at])
                    )
                    links[rows] = np.where(within | (blocks.start_ns[at] == when), first + at, links[rows])
            yield links


def _with_call_texts(own: Sequence[Lane], texts: dict[str, int]) -> Iterator[Lane]:
    """Each call's number becomes that of its text, with the arguments decoded."""
    if not own:
        return
    process = own[0].timeline.process
    shown, numbers = ArgumentText(process), {}
    for row in process.rows(CALLS):
        text = shortened(call_log.call_text(row, shown, with_names=True), _LONGEST_TEXT)
        numbers[row["thread"], row["start_ns"]] = texts.setdefault(text, len(texts))
    for lane in own:
        if lane.part == Part.CALLS:
            found = [numbers.get((lane.owner, start), -1) for start in lane.blocks.start_ns.tolist()]
            lane = replace(lane, blocks=replace(lane.blocks, number=np.array(found)))
        yield lane


class _Labels:
    """One numbering for the labels that the lanes of all processes use."""

    def __init__(self, report: Report) -> None:
        self.described: list[dict[str, str]] = []
        self._numbers: dict[Label, int] = {}
        self._kernels = {kernel.id: kernel for kernel in report.kernels}
        self._colours = kernel_colours(report)

    def numbers(self, lane: Lane) -> Ints:
        used = np.flatnonzero(np.bincount(lane.blocks.label))
        numbers = np.zeros(used[-1] + 1, np.int32)
        numbers[used] = [self._number(lane.timeline, own) for own in used.tolist()]
        return numbers[lane.blocks.label]

    def _number(self, timeline: Timeline, own: int) -> int:
        label = timeline.labels[own]
        if label not in self._numbers:
            self._numbers[label] = len(self.described)
            facts = {
                "name": label.name,
                "kind": label.kind,
                "colour": self._colour(label),
                **self._launch(label),
            }
            facts["problem"] = label.problem or ""
            self.described.append(
                {key: printable(text[:_LONGEST_TEXT]) for key, text in facts.items() if text}
            )
        return self._numbers[label]

    def _launch(self, label: Label) -> dict[str, str]:
        if (key := label.launch) is None:
            return {}
        kernel = self._kernels.get(key.kernel_id)
        variant = (kernel and kernel.variant) or ""
        return {
            "kernel": key.kernel_id,
            "variant": variant,
            "shape": wording.shape(key.global_size, key.local_size),
        }

    def _colour(self, label: Label) -> str:
        if label.problem not in (None, "not-sampled", "not closed"):
            return "failed"
        if label.launch:
            return self._colours.get(label.launch.kernel_id, "call")
        if label.kind == "call":
            return "building" if label.name in BUILDING else "waiting" if label.name in WAITING else "call"
        return {"range": "range", "pause": "waiting", "marker": "call"}.get(label.kind, "transfer")
