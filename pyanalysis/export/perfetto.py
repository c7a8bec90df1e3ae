"""A trace in Perfetto's own format: tracks for threads and queues, and flows from calls to commands."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from enum import IntEnum
from typing import BinaryIO

import numpy as np

from pyanalysis.export.protobuf import Field, Matrix, fixed_64, integer, joined, matrix, message, string
from pyanalysis.text import printable, sizes
from pyanalysis.timeline.spans import Label, Spans, Stacker, Timeline, timelines
from pyanalysis.trace.reader import TraceReader
from pyanalysis.trace.storage.arrays import Ints, groups


class _Packet(IntEnum):
    """This and the next four are field numbers of Perfetto's messages: `TracePacket` here."""

    TIMESTAMP = 8
    SEQUENCE = 10
    EVENT = 11
    INTERNED = 12
    FLAGS = 13
    TRACK = 60


class _Event(IntEnum):
    CATEGORY = 3
    ANNOTATION = 4
    TYPE = 9
    NAME = 10
    TRACK = 11
    FLOW = 47
    ENDING_FLOW = 48


class _Track(IntEnum):
    UUID = 1
    NAME = 2
    PROCESS = 3
    THREAD = 4
    PARENT = 5


class _Annotation(IntEnum):
    NAME = 1
    INTEGER = 4
    STRING = 17


class _Interned(IntEnum):
    CATEGORIES = 1
    NAMES = 2
    ANNOTATION_NAMES = 3
    ANNOTATION_STRINGS = 29


_TRACE_PACKET = 1
_PID, _TID, _PROCESS_NAME, _THREAD_NAME = 1, 2, 6, 5
_INTERNED_ID, _INTERNED_TEXT = 1, 2
_BEGIN, _END, _INSTANT = 1, 2, 3
_STATE_CLEARED, _NEEDS_STATE = 1, 2
_PID_BITS, _MAX_HOSTS = 22, 511
_LAUNCH_KEYS = ("kernel_id", "global_size", "local_size")


def write(trace: TraceReader, stream: BinaryIO) -> None:
    """Memory stays bounded however long the trace is."""
    output = _Output(stream)
    hosts = list(dict.fromkeys(process.host for process in trace.processes))
    for timeline in timelines(trace):
        # Perfetto knows a process by its pid alone, and two machines may use the same one.
        _ProcessWriter(output, timeline, hosts.index(timeline.process.host) % _MAX_HOSTS << _PID_BITS).write()


class _Output:
    """One sequence of packets, in which each string is sent once."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self._ids: dict[tuple[_Interned, str], int] = {}
        self._tracks = 0
        self._sequence = integer(_Packet.SEQUENCE, 1)
        self._needs_state = integer(_Packet.FLAGS, _NEEDS_STATE)
        self.write(message(_TRACE_PACKET, self._sequence, integer(_Packet.FLAGS, _STATE_CLEARED)))

    def packet(self, *fields: Field) -> Field:
        return message(_TRACE_PACKET, self._sequence, self._needs_state, *fields)

    def write(self, *packets: Field) -> None:
        self._stream.write(bytes(joined(*packets)))

    def track(self, *fields: Field) -> int:
        self._tracks += 1
        self.write(self.packet(message(_Packet.TRACK, integer(_Track.UUID, self._tracks), *fields)))
        return self._tracks

    def intern(self, table: _Interned, text: str) -> int:
        if (table, text) not in self._ids:
            number = self._ids[table, text] = len(self._ids) + 1
            entry = message(table, integer(_INTERNED_ID, number), string(_INTERNED_TEXT, printable(text)))
            self.write(self.packet(message(_Packet.INTERNED, entry)))
        return self._ids[table, text]


def _facts(label: Label) -> dict[str, str]:
    facts = {"problem": label.problem} if label.problem else {}
    if key := label.launch:
        local_size = sizes(key.local_size) if key.local_size else "the driver's choice"
        facts |= zip(_LAUNCH_KEYS, (key.kernel_id, sizes(key.global_size), local_size), strict=True)
    return facts


class _ProcessWriter:
    def __init__(self, output: _Output, timeline: Timeline, id_offset: int) -> None:
        self._output, self._timeline, self._id_offset = output, timeline, id_offset
        self._pid = integer(_PID, timeline.process.pid + id_offset)
        title = string(_PROCESS_NAME, printable(timeline.title))
        self._track = output.track(message(_Track.PROCESS, self._pid, title))
        self._threads: dict[int, int] = {}
        self._children: dict[tuple[int, str, int], int] = {}

    def write(self) -> None:
        timeline = self._timeline
        for spans in timeline.pauses():
            self._events(spans, np.full(len(spans), self._child(self._track, "Pauses")))
        for spans in timeline.ranges():
            self._on_threads(spans, lambda thread: self._child(self._thread(thread), "Ranges"))
        for spans in timeline.calls():
            self._on_threads(spans, self._thread)
        stackers: defaultdict[int, Stacker] = defaultdict(Stacker)
        for spans, timed in timeline.commands():
            for queue, own in spans[timed].by_owner():
                # Slices on one track must nest, and an out-of-order queue's commands merely overlap.
                rows, title = stackers[queue].rows(own.start_ns, own.end_ns), timeline.queue_title(queue)
                tracks = [self._child(self._track, title, row) for row in range(rows.max() + 1)]
                self._events(own, np.array(tracks)[rows])
            for queue, own in spans[~timed].by_owner():
                track = self._child(self._track, f"{timeline.queue_title(queue)}, untimed")
                self._events(own, np.full(len(own), track), instant=True)

    def _on_threads(self, spans: Spans, track_of: Callable[[int], int]) -> None:
        """All threads together, since a program may have thousands."""
        spans = spans[np.lexsort((-spans.end_ns, spans.start_ns))]
        threads, thread_of = np.unique(spans.owner, return_inverse=True)
        self._events(spans, np.array([track_of(thread) for thread in threads.tolist()])[thread_of])

    def _thread(self, thread: int) -> int:
        if thread not in self._threads:
            name = "Main thread" if thread == self._timeline.process.pid else "Thread"
            identity = self._pid, integer(_TID, thread + self._id_offset), string(_THREAD_NAME, name)
            self._threads[thread] = self._output.track(message(_Track.THREAD, *identity))
        return self._threads[thread]

    def _child(self, parent: int, name: str, row: int = 0) -> int:
        if (parent, name, row) not in self._children:
            fields = integer(_Track.PARENT, parent), string(_Track.NAME, printable(name))
            self._children[parent, name, row] = self._output.track(*fields)
        return self._children[parent, name, row]

    def _events(self, spans: Spans, tracks: Ints, *, instant: bool = False) -> None:
        """Each end follows its beginning in the file, which keeps slices that touch in order."""
        output, offset_ns = self._output, self._timeline.offset_ns
        beginnings = list(self._beginnings(spans))

        def packet(times: Ints, kind: int, rows: Ints, *fields: Field) -> Field:
            event = message(
                _Packet.EVENT, integer(_Event.TYPE, kind), integer(_Event.TRACK, tracks[rows]), *fields
            )
            return output.packet(integer(_Packet.TIMESTAMP, np.maximum(times[rows] + offset_ns, 0)), event)

        records = []
        for rows, fields in beginnings:
            packets = [packet(spans.start_ns, _INSTANT if instant else _BEGIN, rows, *fields)]
            packets += [] if instant else [packet(spans.end_ns, _END, rows)]
            records.append((rows, matrix(joined(*packets))))
        output.write(_in_order(records, len(spans)))

    def _beginnings(self, spans: Spans) -> Iterator[tuple[Ints, list[Field]]]:
        """The spans that have the same fields, and those fields."""
        used, label_of = np.unique(spans.label, return_inverse=True)
        labels = [self._timeline.labels[number] for number in used]
        layouts = [_layout(label) for label in labels]
        distinct = list(dict.fromkeys(layouts))
        layout_of = np.array([distinct.index(layout) for layout in layouts])[label_of]
        for code, chosen in groups(layout_of * 2 + (spans.number >= 0)):
            rows = np.arange(len(spans))[chosen]
            alike = {index: labels[index] for index in np.unique(label_of[rows]).tolist()}
            yield rows, self._fields(spans[rows], alike, label_of[rows], is_numbered=bool(code % 2))

    def _fields(
        self, spans: Spans, labels: Mapping[int, Label], label_of: Ints, *, is_numbered: bool
    ) -> list[Field]:
        output = self._output

        def interned(table: _Interned, text: Callable[[Label], str]) -> Ints:
            ids = np.zeros(max(labels) + 1, np.int64)
            ids[list(labels)] = [output.intern(table, text(label)) for label in labels.values()]
            return ids[label_of]

        def annotation(name: str, value: Field) -> Field:
            key = integer(_Annotation.NAME, output.intern(_Interned.ANNOTATION_NAMES, name))
            return message(_Event.ANNOTATION, key, value)

        def fact(key: str) -> Field:
            ids = interned(_Interned.ANNOTATION_STRINGS, lambda label: _facts(label)[key])
            return annotation(key, integer(_Annotation.STRING, ids))

        flow, number, keys = _layout(next(iter(labels.values())))
        fields = [
            integer(_Event.NAME, interned(_Interned.NAMES, lambda label: label.name)),
            integer(_Event.CATEGORY, interned(_Interned.CATEGORIES, lambda label: label.kind)),
            *map(fact, keys),
        ]
        if number and is_numbered:
            fields.append(annotation(number, integer(_Annotation.INTEGER, spans.number)))
        return [*fields, fixed_64(flow, self._flow_ids(spans))] if flow else fields

    def _flow_ids(self, spans: Spans) -> Ints:
        """A hash of the call's identity, so that a call and its command agree without being joined."""
        caller = spans.thread.astype(np.int64) + (self._track << 32)
        return spans.call_ns + caller * np.int64(0x5851F42D4C957F2D)


def _layout(label: Label) -> tuple[_Event | None, str | None, tuple[str, ...]]:
    """Its end of a flow, the name of its number, and the names of its facts."""
    keys = tuple(_facts(label))
    if label.kind in ("call", "range", "pause"):
        enqueues = label.kind == "call" and label.name.startswith("clEnqueue")
        return _Event.FLOW if enqueues else None, None, keys
    return _Event.ENDING_FLOW, "launch_index" if label.launch else "bytes", keys


def _in_order(records: list[tuple[Ints, Matrix]], count: int) -> Field:
    """Records of several widths as one run of bytes, in the order of their rows."""
    if len(records) == 1:
        return records[0][1]
    padded = np.zeros((count, max(record.shape[1] for _, record in records)), np.uint8)
    used = np.zeros(padded.shape, np.bool_)
    for rows, record in records:
        padded[rows, : record.shape[1]], used[rows, : record.shape[1]] = record, True
    return padded[used].reshape(1, -1)
