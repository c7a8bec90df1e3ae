"""The reader on hand-made folders: whole, damaged and hostile."""

import json
import os

import pyarrow as pa
import pytest

import pyanalysis
from pyanalysis.trace.schema.log import BUILDS, DEVICES, NOTES, OBJECTS, PROCESS
from pyanalysis.trace.storage import folder
from pyanalysis.trace.storage.blobs import blob_name
from pyanalysis.trace.storage.writer import table_of, write_table


def put(process, spec, *rows):
    write_table(process, spec, table_of(spec, rows))


def add_process(trace, pid):
    process = folder.make_private(trace / str(pid))
    names = {"host": "host", "command": b"app\0caf\xe9\0", "directory": b"/", "way_in": "layer"}
    put(process, PROCESS, {"pid": pid, "parent_pid": 1, "start_ns": 0, "start_unix_ns": pid, **names})
    return process


def write_batches(path, *tables):
    with pa.OSFile(str(path), "wb") as file, pa.ipc.new_stream(file, tables[0].schema) as stream:
        for table in tables:
            stream.write_table(table)


def notes(*codes):
    return table_of(NOTES, [{"time_ns": 1, "code": code, "message": ""} for code in codes])


@pytest.fixture
def trace(tmp_path):
    return folder.create(tmp_path / "trace")


def test_tables_span_processes_and_say_which_one_a_row_is_from(trace):
    write_table(add_process(trace, 7), NOTES, notes("exit"))
    write_table(add_process(trace, 12), NOTES, notes("a", "b"))
    opened = pyanalysis.open(trace)
    assert opened.table("notes")["process"].to_pylist() == [0, 1, 1]
    assert [(one.pid, one.complete) for one in opened.processes] == [(7, True), (12, False)]
    assert opened.processes[0].command == ["app", "caf\\xe9"]
    assert opened.calls.num_rows == 0


def test_truncated_table_keeps_its_whole_batches_and_is_named(trace):
    path = add_process(trace, 7) / "notes-1.arrows"
    write_batches(path, notes("a", "b"), notes("c"))
    os.truncate(path, path.stat().st_size - 20)
    opened = pyanalysis.open(trace)
    assert opened.table("notes")["code"].to_pylist() == ["a", "b"]
    [problem] = opened.problems
    assert "notes-1.arrows" in problem
    assert "first 2 rows" in problem


def test_absent_nullable_column_is_null_and_unknown_column_is_ignored(trace):
    other = notes("a").drop_columns("value").append_column("later", pa.array([1]))
    write_batches(add_process(trace, 7) / "notes.arrows", other)
    opened = pyanalysis.open(trace)
    assert opened.processes[0].notes == [
        {"time_ns": 1, "code": "a", "object": None, "value": None, "message": ""}
    ]
    assert not opened.problems


def test_damaged_process_is_left_out_and_the_others_are_read(trace):
    add_process(trace, 7)
    (add_process(trace, 8) / "process.arrows").write_bytes(b"garbage")
    opened = pyanalysis.open(trace)
    assert [one.pid for one in opened.processes] == [7]
    assert any("left out" in problem for problem in opened.problems)


@pytest.mark.parametrize(
    ("manifest", "words"),
    [
        ("", "damaged"),
        ("[]", "damaged"),
        (json.dumps({"format": "clprof-trace", "format_version": True}), "damaged"),
        (json.dumps({"format": "clprof-trace", "format_version": 999}), "Upgrade clprof"),
    ],
)
def test_unreadable_manifest_is_refused_with_its_cause(trace, manifest, words):
    (trace / "trace.json").write_text(manifest)
    with pytest.raises(pyanalysis.TraceError, match=words):
        pyanalysis.open(trace)


def test_part_of_a_trace_leads_to_the_whole(trace):
    with pytest.raises(pyanalysis.TraceError, match=f"Name its folder, {trace}"):
        pyanalysis.open(add_process(trace, 7) / "process.arrows")


def test_newest_trace_is_the_default(tmp_path, monkeypatch):
    for name, seconds in (("a", 300), ("b", 100)):
        os.utime(folder.create(tmp_path / name) / "trace.json", (seconds, seconds))
    monkeypatch.chdir(tmp_path)
    assert pyanalysis.open().path.name == "a"


def test_links_and_names_that_lead_outside_are_refused(trace, tmp_path):
    outside = tmp_path / "outside"
    outside.write_bytes(b"private")
    (add_process(trace, 7) / "notes.arrows").symlink_to(outside)
    (folder.make_private(trace / "blobs") / blob_name(b"private")).symlink_to(outside)
    opened = pyanalysis.open(trace)
    with pytest.raises(pyanalysis.TraceError, match="is a link"):
        opened.table("notes")
    for name in (blob_name(b"private"), "../../outside"):
        with pytest.raises(pyanalysis.TraceError, match="outside"):
            opened.blobs.read(name)


@pytest.mark.parametrize(("content", "fault"), [(b"abc", "truncated"), (b"abcx", "altered")])
def test_changed_blob_is_refused_by_name(trace, content, fault):
    blobs = pyanalysis.open(trace).blobs
    name = blobs.add(b"abcd")
    assert blobs.read(name) == b"abcd"
    blobs.path(name).write_bytes(content)
    with pytest.raises(pyanalysis.TraceError, match=f"{name} was {fault}"):
        blobs.read(name)


def test_program_built_for_each_device_in_turn_keeps_each_devices_options(trace):
    process = add_process(trace, 7)
    put(process, DEVICES, {"id": 1, "name": "one"}, {"id": 2, "name": "two"})
    build = {"program": 3, "step": "build", "form": "source", "identity": "x", "directory": b"/"}
    build |= {"start_ns": 0, "result": 0}
    put(process, BUILDS, *({"id": n, "device": n, "options": b"-DN=%d" % n, **build} for n in (1, 2)))
    made = {"handle": 9, "function": "clCreateKernel", "thread": 7, "created_ns": 0}
    put(process, OBJECTS, {"id": 4, "kind": "kernel", "name": "k", "build": 2, **made})
    [opened] = pyanalysis.open(trace).processes
    assert [opened.kernel(4, device).build_options for device in (1, 2)] == ["-DN=1", "-DN=2"]
