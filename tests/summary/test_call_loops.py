import tempfile
from pathlib import Path

import msgpack
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import pyanalysis
from pyanalysis.fastpath.call_batches import CallBatches
from pyanalysis.summary.host.call_scan import scan_calls
from pyanalysis.summary.host.time_breakdown import CheckpointTime, WallTime
from pyanalysis.trace.schema.log import CALLS
from pyanalysis.trace.storage.writer import table_of
from tests.report.made_up import START_NS, MadeUpProcess

QUEUE = msgpack.ExtType(1, b"\x02")
BUILD, WAIT, OTHER = "building_ns", "waiting_ns", "other_calls_ns"
SORTS = [
    ("clBuildProgram", [], 0, BUILD),
    ("clFinish", [QUEUE], -36, WAIT),
    ("clEnqueueReadBuffer", [QUEUE, None, 1], 0, WAIT),
    ("clEnqueueReadBuffer", [QUEUE, None, 1], -30, OTHER),
    ("clEnqueueReadBuffer", [QUEUE, None, 0], 0, OTHER),
    *[("clFlush", [QUEUE], 0, OTHER)] * 5,
]
GARBLED = 2**62

durations = st.integers(0, 12) | st.integers(0, 200) | st.just(GARBLED)
calls = st.tuples(st.sampled_from(SORTS), st.integers(0, 400), durations)
files = st.lists(st.tuples(st.lists(calls, max_size=20), st.integers(1, 8)), max_size=5)


def packed(values):
    return b"".join(map(msgpack.packb, values))


def write_calls(path, thread, some, batch_rows):
    rows = [
        {"function": name, "thread": thread, "result": result, "arguments": packed(values)}
        | {"start_ns": START_NS + start, "duration_ns": ns}
        for (name, values, result, _), start, ns in some
    ]
    with pa.ipc.new_stream(str(path), CALLS.schema) as stream:
        stream.write_table(table_of(CALLS, rows), batch_rows)


@settings(deadline=None, max_examples=300, derandomize=True, suppress_health_check=[HealthCheck.too_slow])
@given(files, st.booleans())
def test_each_moment_counts_once_however_threads_and_batches_interleave(threads, as_the_layer_writes):
    if as_the_layer_writes:
        threads = [
            (sorted((one for one in some if one[2] != GARBLED), key=lambda one: one[1] + one[2]), rows)
            for some, rows in threads
        ]
    sound = [one for some, _ in threads for one in some if one[2] != GARBLED]
    moments = {}
    for part in (OTHER, WAIT, BUILD):
        spans = (range(start, start + ns) for sort, start, ns in sound if sort[3] == part)
        moments |= {moment: part for span in spans for moment in span}

    with tempfile.TemporaryDirectory() as folder:
        made = MadeUpProcess(Path(folder) / "trace")
        made.finish()
        for thread, (some, batch_rows) in enumerate(threads):
            write_calls(made.path / f"calls-{thread}.arrows", thread, some, batch_rows)
        (process,) = pyanalysis.open(made.trace).processes
        calls = CallBatches(process)
        time, by_function = (
            WallTime(process, calls).split(CheckpointTime(), {}),
            scan_calls(process, calls).by_function,
        )

    for part in (OTHER, WAIT, BUILD):
        assert getattr(time, part) == list(moments.values()).count(part)
    assert time.wall_ns == max((start + ns for _, start, ns in sound), default=0)
    assert sum(one.durations.count for one in by_function.values()) == len(sound)
    assert sum(one.errors.total() for one in by_function.values()) == sum(bool(one[0][2]) for one in sound)
    assert sum(one.blocked_ns for one in by_function.values()) == sum(
        ns for sort, _, ns in sound if sort[3] != OTHER
    )


@pytest.mark.parametrize(
    ("event", "made"),
    [
        *((msgpack.ExtType(2, b"\xc0" * width), 1) for width in (1, 2, 4, 8)),
        (None, 0),
        (msgpack.ExtType(3, b"\0\0\0\0\0\xd4\x02\x07"), 0),
    ],
)
def test_event_is_counted_whatever_its_id_and_never_from_lookalike_bytes(tmp_path, event, made):
    process = MadeUpProcess(tmp_path / "trace")
    waited_for = [msgpack.ExtType(2, b"\x05")]
    process.call("clEnqueueMarkerWithWaitList", arguments=packed([QUEUE, 1, waited_for, event]))
    (process,) = pyanalysis.open(process.finish()).processes
    assert sum(scan_calls(process, CallBatches(process)).events_made.values()) == made


@pytest.mark.parametrize("count", [4095, 4096, 4097, 9000])
def test_count_total_least_and_most_are_exact_on_both_sides_of_the_rounding(tmp_path, count):
    process, times = MadeUpProcess(tmp_path / "trace"), [*range(1001, 999 + count), 7, 10**6 + 1]
    for ns in times:
        process.call("clFlush", ns)
    (call,) = pyanalysis.analyse(process.finish()).calls
    assert (call.count, call.total_ns) == (count, sum(times))
    assert (call.percentiles.min_ns, call.percentiles.max_ns) == (7, 10**6 + 1)
    assert call.percentiles.median_ns == pytest.approx(999.5 + count / 2, rel=0.004)


def test_wasted_time_survives_a_long_call_and_clocks_that_disagree(tmp_path):
    process = MadeUpProcess(tmp_path / "trace")
    for ns in (100, -20, 5 * 10**9):
        process.call("clSetKernelArg", ns, arguments=packed([QUEUE, 0, 1, b"\x07"]))
        process.call("clFinish", ns, arguments=packed([QUEUE]))
    (process,) = pyanalysis.open(process.finish()).processes
    scan = scan_calls(process, CallBatches(process))
    assert scan.repeated_arguments.total_ns == scan.needless_waits.on_nothing_ns == 5 * 10**9 - 20
