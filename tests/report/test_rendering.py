import io
import json
import os
import pty

import pytest

import pyanalysis
from pyanalysis.report import text
from pyanalysis.report.summary import full
from pyanalysis.trace.storage import folder, runs
from tests.report.made_up import START_NS, MadeUpProcess
from tests.support import clprof, python, run

HOSTILE = "\x1b[2J[bold red]x[/]:smile:</script>\u202e"


def text_of(trace, **options):
    return pyanalysis.to_text(pyanalysis.analyse(trace), **options)


def words_of(page):
    return " ".join(page.split())


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    process = MadeUpProcess(tmp_path_factory.mktemp("crowded"), command=[b"./tuner", b"--long" * 40])
    for number in range(200):
        options = b"-DCOMMON=1 -DA_LONG_PARAMETER_NAME=%d -DB=%d" % (number % 2, number // 2)
        process.launch(
            process.shape(process.kernel("a_kernel_with_a_long_name", options=options)), 1000 + number
        )
        process.add("notes", time_ns=START_NS, code="remark", message=f"Remark {number}. " * 30)
    process.command("clEnqueueWriteBuffer", "host-to-device", 5000, bytes=4096)
    return process.finish()


def test_a_crowded_report_fits_a_screen_and_ends_with_the_next_command(crowded):
    *lines, last = text_of(crowded).splitlines()
    assert len(lines) < text.SCREEN_LINES
    assert max(len(line) for line in lines if "clprof " not in line) <= 80
    assert "clprof run -- ./tuner" in last
    assert any("--all" in line for line in lines)


def test_labels_that_are_cut_short_still_differ(crowded):
    labels = [line[:36] for line in text_of(crowded).splitlines() if line.startswith("  a_kernel")]
    assert len(set(labels)) == len(labels) > 1


def test_all_shows_every_kernel_and_call(crowded):
    page = clprof("report", crowded, "--all").stdout
    assert (page.count("  a_kernel"), page.count("clEnqueueWriteBuffer")) == (200, 1)
    assert "\x1b" not in page


def test_json_has_the_promised_keys_and_an_origin_on_each_figure(crowded, tmp_path):
    clprof("report", crowded, "--format", "json", "-o", tmp_path / "report.json")
    document = json.loads((tmp_path / "report.json").read_text())
    promised = {
        "processes": "pid command complete",
        "calls": "function count errors total_ns origin",
        "kernels": "id name device build_options launches timed_launches device_ns origin",
        "transfers": "kind count bytes device_ns origin",
    }
    assert document["format_version"] == 1
    assert {"profiles", "findings"} <= document.keys()
    for table, keys in promised.items():
        assert set(keys.split()) <= document[table][0].keys()
    assert document["kernels"][0]["device_ns"] == 1199


def test_users_text_stays_text_in_every_form(tmp_path):
    process = MadeUpProcess(tmp_path, command=[HOSTILE.encode() + b"\xff"], device=HOSTILE)
    for options in (b"-D\x1b[1m", b"-D\xff"):
        process.launch(process.shape(process.kernel(HOSTILE, options=options)), outcome=None)
    process.add("notes", time_ns=START_NS, code="remark", message=HOSTILE)
    trace = process.finish(complete=False)
    for page in (text_of(trace), text_of(trace, everything=True), full.summary(trace)):
        assert r"\x1b[2J[bold red]x[/]:smile:</script>" in page
        assert not {"\x1b", "\u202e"} & set(page)
    as_json = clprof("report", trace, "--format", "json").stdout
    assert as_json.isascii()
    assert json.loads(as_json)["kernels"][0]["name"] == HOSTILE


def test_a_terminal_gets_colour_and_an_ascii_stream_gets_ascii(crowded, monkeypatch):
    report = pyanalysis.analyse(crowded)
    narrow = io.TextIOWrapper(io.BytesIO(), "ascii")
    text.write(report, narrow)
    assert b" us " in narrow.buffer.getvalue()

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    ours, theirs = pty.openpty()
    with open(theirs, "w", encoding="utf-8") as terminal:  # noqa: PTH123
        text.write(pyanalysis.analyse(MadeUpProcess(crowded.parent / "small").finish()), terminal)
        assert b"\x1b[1m" in os.read(ours, 4096)
    os.close(ours)


def test_a_crash_names_the_calls_and_launches_in_flight(tmp_path):
    process = MadeUpProcess(tmp_path)
    shape = process.shape(process.kernel("solve"))
    for outcome in ("completed", None, None):
        process.launch(shape, outcome=outcome)
    process.add("in_flight", function="clFinish", thread=77, start_ns=process.now_ns)
    process.add("in_flight", function="clFlush", thread=78, start_ns=0)
    trace = process.finish(complete=False)
    runs.write(trace, runs.Run(["./app"], signal=11))
    assert "SIGSEGV" in text_of(trace)
    for page in (text_of(trace), full.summary(trace)):
        assert "clFinish on thread 77; launch 1 of solve and 1 later." in words_of(page)
        assert "clFlush" not in page


def test_an_empty_trace_gives_its_one_cause(tmp_path):
    runs.write(folder.create(tmp_path), runs.Run(["./app"], cause=runs.Cause("no-call", "It made no call.")))
    assert [note.message for note in pyanalysis.analyse(tmp_path).notes] == ["It made no call."]
    assert "It made no call." in text_of(tmp_path)


def test_what_a_damaged_trace_still_holds_is_reported_with_the_damage(tmp_path):
    process = MadeUpProcess(tmp_path)
    process.launch(process.shape(process.kernel("solve")))
    process.finish()
    calls = process.path / "calls.arrows"
    calls.write_bytes(calls.read_bytes()[:-40])
    page = words_of(text_of(tmp_path))
    assert "solve" in page
    assert "is damaged or cut short" in page


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        (["--arch", "sm_91x"], 2, "unknown architecture"),
        (["-k", "nothing*"], 1, "no launched kernel matches"),
    ],
)
def test_a_wrong_request_gets_one_sentence(crowded, words, status, cause):
    result = clprof("report", crowded, *words, status=status)
    assert (result.stdout, result.stderr.count("\n")) == ("", 1)
    assert cause in result.stderr


def test_the_summary_of_record_imports_nothing_heavy():
    script = "import sys, pyanalysis.report.summary.full; print(*sys.modules)"
    assert not {"rich", "pyopencl", "pyanalysis.profile.profile"} & set(run(python(script)).stdout.split())


def test_launches_are_a_table_with_a_row_for_each(tmp_path):
    process = MadeUpProcess(tmp_path)
    first, second = (process.shape(process.kernel(name), 64, 8) for name in "ab")
    for shape, outcome in [
        (first, "completed"),
        (second, "failed"),
        (first, "rejected"),
        (first, "completed"),
    ]:
        process.launch(shape, 250, outcome=outcome)
    table = pyanalysis.launches(process.finish())
    assert table.select(["kernel", "launch_index", "local_size", "device_ns", "state"]).to_pydict() == {
        "kernel": ["a", "b", "a"],
        "launch_index": [0, 0, 1],
        "local_size": [[8]] * 3,
        "device_ns": [250, None, 250],
        "state": ["timed", "failed", "timed"],
    }
