"""Truncated, garbled, oversized and newer traces."""

import json
import os
import resource
import shutil
import sys

import numpy as np
import pyarrow as pa
import pytest

import pyanalysis
from pyanalysis.sections.roofline.tables import PEAKS
from pyanalysis.trace.schema.log import CALLS, NOTES
from pyanalysis.trace.storage.framing import Mapped, find_frames
from pyanalysis.trace.storage.writer import table_of
from tests.report.made_up import MadeUpProcess
from tests.scale import fuzz, sweep
from tests.support import CLPROF, ROOT, clprof, compile_c, run, started

ROWS = 2000


def calls(first):
    row = {"function": "clFlush", "thread": 1, "duration_ns": 5, "result": 0, "arguments": b"\x01"}
    return table_of(CALLS, (row | {"start_ns": 10**9 + 10 * n} for n in range(first, first + ROWS)))


def write(path, tables, **options):
    """Returns where each table's batch ends."""
    ends = []
    with (
        pa.OSFile(str(path), "wb") as file,
        pa.ipc.new_stream(file, tables[0].schema, options=pa.ipc.IpcWriteOptions(**options)) as stream,
    ):
        for table in tables:
            stream.write_table(table)
            ends.append(file.tell())
    return ends


def overwrite(path, at, content):
    with path.open("r+b") as file:
        file.seek(at)
        file.write(content)


@pytest.fixture
def process(trace):
    made = MadeUpProcess(trace)
    made.launch(made.shape(made.kernel("step")))
    made.finish()
    return made.path


def capped_report(trace):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (1 << 29, 1 << 29))
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))

    report = json.loads(clprof("report", trace, "--format", "json", preexec_fn=cap).stdout)
    assert report["kernels"][0]["launches"] == 1
    return " ".join(note["message"] for note in report["notes"])


@pytest.mark.parametrize(
    ("offset", "content"),
    [(0, bytes(8)), (0, b"garbage!"), (8, b"\xff" * 64), (1000, b"\x7f" * 8), (-4000, b"\xee" * 4)],
    ids=["zeroed prefix", "garbled prefix", "metadata", "dictionary index", "offset"],
)
def test_damage_costs_only_the_batch_that_it_hits(trace, process, offset, content):
    ends = write(process / "calls.arrows", [calls(n * ROWS) for n in range(3)])
    overwrite(process / "calls.arrows", ends[offset < 0] + offset, content)
    opened = pyanalysis.open(trace)
    assert opened.calls["start_ns"] == pa.concat_tables([calls(0), calls(2 * ROWS)])["start_ns"]
    (problem,) = opened.problems
    assert "the other 4,000 rows were read" in problem


def test_lost_last_batch_is_not_taken_for_the_end(trace, process):
    overwrite(process / "calls.arrows", write(process / "calls.arrows", [calls(0), calls(ROWS)])[0], bytes(8))
    assert "its first 2,000 rows were read" in capped_report(trace)


def test_terabyte_of_reserved_zeros_is_not_gone_through(trace, process):
    os.truncate(process / "calls.arrows", 1 << 40)
    assert capped_report(trace) == ""
    (process / "calls.arrows").unlink()


def test_compressed_table_is_refused_before_it_is_unpacked(trace, process):
    write(process / "calls.arrows", [calls(0)], compression="zstd")
    assert "is compressed" in capped_report(trace)


def test_batch_that_claims_a_trillion_rows_is_refused(trace, process):
    path, rows = process / "notes.arrows", 777
    write(path, [table_of(NOTES, [{"time_ns": 1, "code": "exit", "message": ""}] * rows)])
    path.write_bytes(path.read_bytes().replace(rows.to_bytes(8, "little"), (1 << 40).to_bytes(8, "little")))
    assert "notes.arrows is damaged" in capped_report(trace)


def test_flood_of_tiny_batches_is_cut_off(trace, process):
    write(process / "calls.arrows", [calls(0).slice(0, 1)] * 20_000)
    assert "tiny batches" in capped_report(trace)


def test_small_table_with_millions_of_rows_is_cut_off(trace, process):
    notes = table_of(NOTES, [{"time_ns": 1, "code": "exit", "message": ""}])
    write(process / "notes.arrows", [notes.take(np.zeros(3_000_000, np.int32))])
    assert "oversized" in capped_report(trace)


def test_calls_with_impossible_times_are_left_out_and_counted(trace):
    made = MadeUpProcess(trace)
    made.call("clFlush", 100)
    made.add("calls", **made.rows["calls"][0] | {"duration_ns": 2**62})
    report = pyanalysis.analyse(made.finish())
    assert [(call.count, call.total_ns) for call in report.calls] == [(1, 100)]
    assert any("1 call with impossible times" in note.message for note in report.notes)


@pytest.mark.parametrize(
    "content", ["{", *(json.dumps({"command": [], name: 2**70}) for name in ("rank", "wall_ns"))]
)
def test_damaged_record_of_the_run_is_named(trace, process, tmp_path, content):
    (trace / "run.json").write_text(content)
    assert "run.json is damaged" in capped_report(trace)
    assert (
        "run.json is damaged" in clprof("export", trace, "--format", "parquet", "-o", tmp_path / "out").stderr
    )


def test_formats_with_no_place_for_notes_say_on_stderr_what_is_missing(trace, tmp_path):
    made = MadeUpProcess(trace)
    made.launch(made.shape(made.kernel("step")))
    made.add("notes", time_ns=made.now_ns, code="max-size", message="It was full.")
    made.finish()
    for words in (
        ("report", "--format", "csv"),
        ("export", "--format", "perfetto"),
        ("export", "--format", "parquet"),
    ):
        assert "clprof: It was full.\n" in clprof(*words, trace, "-o", tmp_path / words[-1]).stderr


@pytest.mark.parametrize("rate", [5e-324, 1e308, -1.0, float("nan")])
def test_impossible_peak_is_left_out_and_named(varied, trace, tmp_path, rate):
    (path,) = shutil.copytree(varied, trace).glob("*/replays/1/peaks.arrows")
    (row,) = pa.ipc.open_stream(path.read_bytes()).read_all().to_pylist()
    write(path, [table_of(PEAKS, [row | {"bytes_per_second": rate}])])
    clprof("report", trace, "--format", "html", "-o", tmp_path / "report.html")
    assert (
        "peaks.arrows is damaged (column bytes_per_second has an impossible value)"
        in (tmp_path / "report.html").read_text()
    )


BUSY = """
#include "host.h"
int main(void) {
    Host host = host_open();
    size_t size = 0;
    for (int i = 0; i < 3000000; i++) {
        CHECK(clGetPlatformInfo(host.platform, CL_PLATFORM_NAME, 0, NULL, &size));
        if (i == 0) puts("begun"), fflush(stdout);
    }
}
"""


def test_trace_that_is_being_written_is_not_taken_for_damaged(trace):
    with started([*CLPROF, "record", "-o", trace, "--", compile_c(BUSY)]) as application:
        application.stdout.readline()
        seen = [0]
        while seen[-1] < 3_000_000:
            opened = pyanalysis.open(trace)
            seen.append(opened.calls.num_rows)
            assert list(opened.problems) == []
            assert seen[-1] >= seen[-2]
            assert application.poll() in (None, 0)
    shutil.rmtree(trace)


@pytest.mark.parametrize("grows", [True, False])
def test_batch_that_reaches_past_the_mapping_is_damage_only_if_the_file_has_not_grown(tmp_path, grows):
    path = tmp_path / "calls.arrows"
    first_end, _ = write(path, [calls(0), calls(ROWS)])
    rest = path.read_bytes()[first_end + 4096 :]
    os.truncate(path, first_end + 4096)
    with pa.memory_map(str(path)) as file:
        content = file.read_buffer()
        if grows:
            overwrite(path, content.size, rest)
        frames = find_frames(Mapped(content, file.fileno()))
    assert frames.batches == 1
    assert frames.fault == (None if grows else f"is damaged or cut short after byte {first_end:,}")


TRIMMED_MEANWHILE = """
import os, sys
import pyarrow as pa
from pyanalysis.trace.storage.framing import Mapped, find_frames
with pa.memory_map(sys.argv[1]) as file:
    content = file.read_buffer()
    os.truncate(sys.argv[1], int(sys.argv[2]))
    frames = find_frames(Mapped(content, file.fileno()))
print(frames.batches, frames.fault)
"""


def test_reserved_space_that_the_application_gives_back_under_the_reader_is_not_touched(tmp_path):
    path = tmp_path / "calls.arrows"
    (end,) = write(path, [calls(0)])
    os.truncate(path, end + (1 << 20))
    assert run([sys.executable, "-c", TRIMMED_MEANWHILE, path, end]).stdout == "1 None\n"


def test_every_verb_refuses_a_newer_format(trace, process, tmp_path, capsys):
    (trace / "trace.json").write_text(json.dumps({"format": "clprof-trace", "format_version": 99}))
    for words in fuzz.commands(str(trace), str(trace), tmp_path, with_device=True):
        assert fuzz._main.main(words) == 1
        assert capsys.readouterr().err.endswith("Upgrade clprof.\n"), words


def test_every_verb_survives_a_seeded_series_of_damage(varied):
    result = run([sys.executable, "-m", "tests.scale.fuzz", varied, "--seeds", "0:25"], cwd=ROOT)
    assert "0 faults in 25 damaged traces" in result.stdout


def test_every_report_survives_extreme_values_in_a_sample_of_the_columns(varied):
    result = run([sys.executable, "-m", "tests.scale.sweep", varied, "--every", "23"], cwd=ROOT)
    assert result.stdout.startswith("0 faults in ")


@pytest.mark.parametrize(
    ("table", "column", "value", "lost"),
    [
        ("resources", "local_bytes", -1, "registers"),
        ("counters", "value", -1e31, "hardware"),
        ("counters", "value", float("inf"), "hardware"),
        ("passes", "device_ns", -1, "device_ns"),
    ],
)
def test_impossible_value_in_a_replays_table_costs_only_that_section(
    varied, trace, table, column, value, lost
):
    (path,) = sweep.copy_as_of_a_gpu(varied, trace).glob(f"*/replays/1/{table}.arrows")
    sweep.set_column(path, column, value)
    report = pyanalysis.analyse(trace)
    (profile,) = report.profiles
    figures = {
        "registers": profile.resources.registers,
        "hardware": profile.hardware,
        "device_ns": profile.device_ns,
        "totals": profile.totals,
    }
    assert [name for name, figure in figures.items() if figure is None] == [lost]
    (note,) = (note.message for note in report.notes if note.code == "damaged")
    assert note.startswith(f"{path} is damaged (column {column} has an impossible value)")


def test_counter_that_the_hardware_misread_as_negative_is_left_out_and_is_no_damage(varied, trace):
    (path,) = sweep.copy_as_of_a_gpu(varied, trace).glob("*/replays/1/counters.arrows")
    sweep.set_column(path, "value", -13.0)
    report = pyanalysis.analyse(trace)
    assert (report.profiles[0].counters, [one for one in report.notes if one.code == "damaged"]) == ({}, [])


def test_word_of_a_later_release_is_read_as_it_is(varied, trace):
    (path,) = shutil.copytree(varied, trace).glob("*/replays/1/sections.arrows")
    sweep.set_column(path, "status", "estimated")
    report = pyanalysis.analyse(trace)
    assert report.profiles[0].replay.status == "estimated"
    assert "damaged" not in [note.code for note in report.notes]


@pytest.mark.parametrize(
    ("table", "column", "value"),
    [("checkpoint_arguments", "offset", 8), ("checkpoint_memories", "index", 0), ("snapshots", "memory", 7)],
)
def test_checkpoint_that_contradicts_itself_is_not_replayed(varied, trace, table, column, value):
    (path,) = shutil.copytree(varied, trace).glob(f"*/{table}.arrows")
    sweep.set_column(path, column, value)
    assert f"table is damaged in {path.parent}: it contradicts" in clprof("replay", trace, status=1).stderr
