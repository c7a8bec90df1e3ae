import csv
import io
import json
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from perfetto.protos.perfetto.trace import perfetto_trace_pb2 as protos

import pyanalysis
from pyanalysis.cli._main import main
from pyanalysis.export import perfetto
from pyanalysis.report import csv as csv_report
from pyanalysis.timeline.spans import Stacker
from tests.report.made_up import DEVICE_START_NS, MadeUpProcess
from tests.support import clprof

NASTY = "=cmd|'/c x'!A1;+1 </script>[red]\x1b[2J\n"
NASTY_SHOWN = "=cmd|'/c x'!A1;+1 </script>[red]\\x1b[2J\\n"


@dataclass
class Slice:
    name: str
    category: str
    track: protos.TrackDescriptor
    start: int
    end: int
    facts: dict
    flows: list
    ending_flows: list


def slices(content):
    """As Perfetto reads: in order of time, then of the file, and an end closes the innermost slice."""
    trace = protos.Trace.FromString(content)
    known = protos.Trace.FromString(content)
    known.DiscardUnknownFields()
    assert known.ByteSize() == trace.ByteSize()
    assert trace.packet[0].sequence_flags == protos.TracePacket.SEQ_INCREMENTAL_STATE_CLEARED
    tracks, words, events = {}, {}, []
    for packet in trace.packet:
        assert packet.trusted_packet_sequence_id
        for table, entries in packet.interned_data.ListFields():
            words |= {
                (table.name, one.iid): one.str.decode() if hasattr(one, "str") else one.name
                for one in entries
            }
        if packet.HasField("track_descriptor"):
            tracks[packet.track_descriptor.uuid] = packet.track_descriptor
        if packet.HasField("track_event"):
            event = packet.track_event
            is_end = event.type == event.TYPE_SLICE_END
            events.append((packet.timestamp, event, None if is_end else begun(packet, tracks, words)))
    stacks = defaultdict(list)
    for time, event, one in sorted(events, key=lambda each: each[0]):
        if one is None:
            stacks[event.track_uuid].pop().end = time
        elif event.type == event.TYPE_SLICE_BEGIN:
            stacks[event.track_uuid].append(one)
    assert not any(stacks.values())
    return [one for _, _, one in events if one]


def begun(packet, tracks, words):
    event = packet.track_event
    facts = {
        words["debug_annotation_names", one.name_iid]: (
            words["debug_annotation_string_values", one.string_value_iid]
            if one.string_value_iid
            else one.int_value
        )
        for one in event.debug_annotations
    }
    names = words["event_names", event.name_iid], words["event_categories", event.category_iids[0]]
    flows = list(event.flow_ids), list(event.terminating_flow_ids)
    return Slice(*names, tracks[event.track_uuid], packet.timestamp, packet.timestamp, facts, *flows)


def exported(trace):
    stream = io.BytesIO()
    perfetto.write(pyanalysis.open(trace), stream)
    return slices(stream.getvalue())


def test_perfetto_export_has_every_call_command_and_range_and_a_flow_to_each_command(pipeline, tmp_path):
    clprof("export", pipeline, "--format", "perfetto", "-o", tmp_path / "out")
    found, trace = slices((tmp_path / "out").read_bytes()), pyanalysis.open(pipeline)
    commands = [one for one in found if one.track.name.startswith("Queue")]
    assert Counter(one.name for one in commands) == dict.fromkeys(
        ("naive", "tiled", "host-to-device", "device-to-host"), 18
    )
    assert len(commands) == trace.commands.num_rows
    assert len({one.track.name for one in commands}) == 3
    assert sorted(one.facts["launch_index"] for one in commands if one.name == "naive") == list(range(18))
    assert {one.facts.get("bytes") for one in commands} == {None, 4 * 256 * 256}

    calls = [one for one in found if one.category == "call"]
    logged = [(row["function"], row["thread"], row["duration_ns"]) for row in trace.calls.to_pylist()]
    assert Counter((one.name, one.track.thread.tid, one.end - one.start) for one in calls) == Counter(logged)
    assert [one.facts for one in calls if one.facts] == [{"problem": "CL_BUILD_PROGRAM_FAILURE"}]
    callers = {one.flows[0]: one for one in calls if one.flows}
    functions = {"host-to-device": "clEnqueueWriteBuffer", "device-to-host": "clEnqueueReadBuffer"}
    for one in commands:
        call = callers.pop(one.ending_flows[0])
        assert call.name == functions.get(one.name, "clEnqueueNDRangeKernel")
        assert call.start <= one.start
    ranges = Counter(one.name for one in found if one.category == "range")
    assert ranges == {"step": 18, "solve": 1, "=1+1 </script><img src=x>": 1, "[bold]\\x1b[31m\\xff": 1}


def test_overlapping_touching_and_untimed_commands_are_all_exported_with_their_own_lengths(tmp_path):
    process = MadeUpProcess(tmp_path / "trace")
    for name, start, end in (("a", 0, 5000), ("b", 3000, 9000), ("c", 5000, 5700), (NASTY, 9000, 9100)):
        times = DEVICE_START_NS + start, DEVICE_START_NS + end
        process.launch(process.shape(process.kernel(name)), 0, times=times)
    for row in process.rows["completions"]:
        row["observed_ns"] += 100_000
    process.command("clEnqueueFillBuffer", "fill", 10, outcome="failed")
    process.command("clEnqueueFillBuffer", "fill", 10, outcome="rejected")
    process.command("clEnqueueFillBuffer", "fill", 10, outcome=None)
    process.command("clEnqueueFillBuffer", "fill", 10, timed=False)
    process.command("clEnqueueFillBuffer", "fill", 10, times=(9, 5))
    commands = [one for one in exported(process.finish()) if one.category != "call"]
    lengths = {one.name: one.end - one.start for one in commands if one.category == "launch"}
    assert lengths == pytest.approx({"a": 5000, "b": 6000, "c": 700, NASTY_SHOWN: 100}, rel=0.002)
    problems = [one.facts["problem"] for one in commands if one.category == "fill"]
    assert problems == ["failed", "rejected", "unfinished", "not-sampled", "reversed"]


def test_processes_of_two_machines_keep_apart_and_are_placed_by_the_calendar(tmp_path):
    for pid, host, unix_ns in ((7, "a", 10**18), (8, "b", 10**18 + 5 * 10**9)):
        process = MadeUpProcess(tmp_path / "trace", pid=pid)
        process.rows["process"][0] |= {"pid": 7, "host": host, "start_unix_ns": unix_ns}
        process.call("clFinish")
        process.finish()
    first, second = exported(tmp_path / "trace")
    assert (first.start, second.start) == (0, 5 * 10**9)
    assert first.track.thread.pid == 7 != second.track.thread.pid


@settings(deadline=None, derandomize=True, suppress_health_check=[HealthCheck.too_slow])
@given(st.lists(st.tuples(st.integers(0, 60), st.integers(0, 15)), max_size=30), st.integers(0, 30))
def test_stacked_spans_never_overlap_in_a_row_even_across_windows(spans, cut):
    stacker, by_row = Stacker(), defaultdict(list)
    for window in (sorted(spans[:cut]), sorted(spans[cut:])):
        start, length = np.array(window, np.int64).reshape(-1, 2).T
        for row, (begin, lasting) in zip(stacker.rows(start, start + length), window, strict=True):
            assert all(end <= begin for end in by_row[row])
            by_row[row].append(begin + lasting)


def test_parquet_export_is_a_folder_of_tables(pipeline, tmp_path):
    assert main(["export", str(pipeline), "--format", "parquet", "-o", str(tmp_path / "out")]) == 0
    assert pq.read_table(tmp_path / "out" / "commands").num_rows == 72


def test_a_failed_export_names_its_output_and_leaves_an_earlier_file(pipeline, tmp_path, capsys, monkeypatch):
    words = ["export", str(pipeline), "--format", "perfetto", "-o"]
    assert main([*words, str(tmp_path / "absent" / "out")]) == 1
    assert "absent/out cannot be written: No such file" in capsys.readouterr().err

    def fill_the_disk(_, stream):
        stream.write(b"half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(perfetto, "write", fill_the_disk)
    (tmp_path / "out").write_text("earlier")
    assert main([*words, str(tmp_path / "out")]) == 1
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out": "earlier"}


def table(report, name):
    stream = io.StringIO()
    csv_report.write(report, stream, table=name)
    return list(csv.DictReader(io.StringIO(stream.getvalue()), strict=True))


def test_csv_tables_hold_the_figures_of_the_json_report(pipeline):
    report = pyanalysis.analyse(pipeline)
    tables = {name: table(report, name) for name in csv_report.TABLES}
    kernels = pyanalysis.to_dict(report)["kernels"]
    assert [(row["name"], row["launches"], row["percentiles.p90_ns"]) for row in tables["kernels"]] == [
        (one["name"], "18", str(one["percentiles"]["p90_ns"])) for one in kernels
    ]
    profiles = {row["kernel"]: row for row in tables["profiles"]}
    assert profiles["naive"]["coalescing.store_efficiency"] == "0.25"
    assert profiles["naive"]["occupancy.registers"] == ""
    assert [row["bank_conflict_ways"] for row in tables["lines"] if row["text"] == "tile[x][y]"] == ["8.0"]
    assert "'=1+1 </script><img src=x>" in [row["name"] for row in tables["ranges"]]
    assert not any(
        "(" in cell and "Figures" in cell for rows in tables.values() for row in rows for cell in row.values()
    )


@pytest.mark.parametrize("name", [NASTY, "+1", "-1", "@SUM(A1)", " =1", "\t=1", "\r=1", "\uff1d1"])
def test_no_csv_cell_starts_a_formula(tmp_path, name):
    process = MadeUpProcess(tmp_path / "trace", device=name, command=(name.encode(), b"\xff"))
    process.launch(process.shape(process.kernel(name, options=b"-DN=1")))
    report = pyanalysis.analyse(process.finish())
    [kernel], [described] = table(report, "kernels"), table(report, "processes")
    assert kernel["build_options"] == "'-DN=1"
    for cell in (kernel["name"], kernel["device"], described["command"]):
        assert cell[0] in "'\\"
        assert cell.isprintable()


def test_table_option_is_refused_without_csv(pipeline, capsys):
    assert main(["report", str(pipeline), "--table", "calls"]) == 2
    assert "--format csv" in capsys.readouterr().err


def test_users_text_stays_text_in_the_terminal_formats(pipeline, tmp_path, capsys):
    process = MadeUpProcess(tmp_path / "trace")
    process.launch(process.shape(process.kernel("[red]\x1b[2J", options=b"\xff")))
    named = str(process.finish())
    shown = {
        ("report", str(pipeline), "--all"): ["[bold]\\x1b[31m\\xff", "</script><b>[red]unbuildable"],
        ("annotate", str(pipeline), "-k", "naive"): ["// </script>"],
        ("report", named): ["[red]\\x1b[2J"],
        ("diff", named, named): ["[red]\\x1b[2J"],
    }
    for words, texts in shown.items():
        assert main(words) == 0
        output = capsys.readouterr().out
        assert output.replace("\n", "").isprintable()
        assert all(text in output for text in texts), output
    for words in (("report", named), ("diff", named, named)):
        assert main([*words, "--format", "json"]) == 0
        output = capsys.readouterr().out
        assert output.isascii()
        assert json.loads(output)["kernels"][0]["name"] == "[red]\x1b[2J"
