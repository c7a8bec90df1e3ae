"""The trace's folder is new, private, and never takes the place of something else unasked."""

import stat

import pytest

import pyanalysis
from tests.support import clprof, record


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_each_recording_gets_a_private_folder_named_after_the_program(tmp_path):
    for _ in range(3):
        clprof("record", "--", "/bin/true", cwd=tmp_path)
    folders = list(tmp_path.glob("clprof-true-*"))
    assert [stat.S_IMODE(folder.stat().st_mode) for folder in folders] == [0o700] * 3
    assert {stat.S_IMODE(path.stat().st_mode) for path in contents(tmp_path)} == {0o600}


@pytest.mark.parametrize("verb", ["record", "run"])
def test_existing_trace_is_kept_and_the_program_is_not_run(trace, tmp_path, verb):
    record(trace, ["true"])
    before = contents(tmp_path)
    result = clprof(verb, "-o", trace, "--", "touch", tmp_path / "ran", status=1)
    assert result.stderr.count("\n") == 1
    assert "--overwrite" in result.stderr
    assert contents(tmp_path) == before


def test_overwrite_replaces_the_trace_and_keeps_what_was_put_beside_it(trace, scale):
    record(trace, [scale, "1"])
    (trace / "notes.txt").write_text("mine")
    record(trace, [scale, "2"], "--overwrite")
    assert [process.command[1] for process in pyanalysis.open(trace).processes] == ["2"]
    assert (trace / "notes.txt").read_text() == "mine"


def test_overwrite_keeps_the_trace_if_the_program_is_missing(trace):
    record(trace, ["true"])
    before = contents(trace)
    record(trace, ["no-such-program"], "--overwrite", status=127)
    assert contents(trace) == before


@pytest.mark.parametrize("name", [".", "thesis.tex"])
def test_what_is_not_a_trace_is_kept_even_with_overwrite(tmp_path, name):
    (tmp_path / "thesis.tex").write_text("years of work")
    before = contents(tmp_path)
    assert "is not a trace" in record(tmp_path / name, ["true"], "--overwrite", status=1).stderr
    assert contents(tmp_path) == before


def test_empty_folder_and_missing_parents_are_accepted(tmp_path):
    (tmp_path / "empty").mkdir()
    for folder in (tmp_path / "empty", tmp_path / "a" / "b c" / "d"):
        record(folder, ["true"])
        assert pyanalysis.open(folder).processes == []


def test_relative_folder_holds_when_the_application_changes_its_own(tmp_path, scale):
    record("out", ["sh", "-c", f"cd / && {scale}"], cwd=tmp_path)
    assert len(pyanalysis.open(tmp_path / "out").processes) == 1


def test_application_runs_on_when_the_folder_cannot_be_written(scale):
    result = record("/proc/self/trace", [scale, "3", "6"], status=6)
    assert result.stdout == "8\n"
    assert result.stderr.count("\n") == 1
    assert "/proc/self/trace cannot be written" in result.stderr
