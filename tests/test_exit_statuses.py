"""What clprof says and leaves when its reader goes, the disk fills, or it is told to stop."""

import os
import resource
import signal
import sys
from pathlib import Path

import pytest

from tests.report.made_up import GPU, MadeUpProcess
from tests.support import clprof, python, run

ASCII_ONLY = {"LC_ALL": "C", "PYTHONUTF8": "0"}


def made(path, launch_ns=1_000_000):
    process = MadeUpProcess(path, device_type=GPU)
    shape = process.shape(process.kernel("größe"))
    for _ in range(20):
        process.launch(shape, launch_ns)
    return process.finish()


def with_room_for(size_bytes):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size_bytes, size_bytes))


def test_a_closed_pipe_leaves_a_gate_failed_and_a_report_quiet(tmp_path):
    old, new = made(tmp_path / "old"), made(tmp_path / "new", 2_000_000)
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "wb") as pipe:
        assert "slower than" in clprof("diff", old, new, "--fail-above", 5, stdout=pipe, status=1).stderr
        assert clprof("report", old, stdout=pipe).stderr == ""


@pytest.mark.parametrize("fault", ["closed", "full"])
def test_record_keeps_the_applications_status_when_stderr_takes_nothing(trace, fault):
    host = "from ctypes import *; CDLL('libOpenCL.so.1').clGetPlatformIDs(0, None, byref(c_uint())); exit(7)"
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "wb") as pipe, Path("/dev/full").open("wb") as full:
        clprof(
            "record", "-o", trace, "--", *python(host), stderr=pipe if fault == "closed" else full, status=7
        )


@pytest.mark.parametrize("form", ["json", "html"])
def test_output_that_is_cut_short_fails_even_when_python_is_unbuffered(trace, tmp_path, form):
    options = {"env": {"PYTHONUNBUFFERED": 1}, "preexec_fn": with_room_for(500), "status": 1}
    with (tmp_path / "out").open("wb") as file:
        result = clprof("report", made(trace), "--format", form, stdout=file, **options)
    assert result.stderr == "clprof: stdout: File too large.\n"


def test_a_full_disk_is_reported_with_the_path_that_the_user_knows(trace, tmp_path):
    result = clprof("report", made(trace), "--format", "json", "-o", "/dev/full", status=1)
    assert result.stderr == "clprof: /dev/full cannot be written: No space left on device.\n"
    fill = """
import pathlib, sys
from pyanalysis import atomic
try:
    with atomic.replacing_folder(pathlib.Path(sys.argv[1])) as draft:
        atomic.write_file(draft / "table", bytes(100))
except OSError as error:
    print(error.filename)
"""
    result = run([sys.executable, "-c", fill, tmp_path / "replay"], preexec_fn=with_room_for(10))
    assert result.stdout == f"{tmp_path}/replay/table\n"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_request_to_stop_leaves_no_draft_and_ends_clprof_by_that_signal(trace, tmp_path, number):
    stopped_before_a_rename = f"""
import signal, sys
from pyanalysis.cli._main import main
sys.addaudithook(lambda event, paths: event == "os.rename" and ".clprof-" in paths[0]
                 and signal.raise_signal({int(number)}))
main(sys.argv[1:])
"""
    words = ["report", made(trace), "--format", "json", "-o", tmp_path / "report.json"]
    result = run([sys.executable, "-c", stopped_before_a_rename, *words], status=-number)
    assert (list(tmp_path.iterdir()), result.stderr) == ([trace], "")


def test_a_request_to_stop_is_heeded_after_a_library_has_discarded_one(trace, tmp_path):
    stopped_twice = """
import contextlib, signal, sys
from pyanalysis.cli._main import main
def stop_twice():
    with contextlib.suppress(BaseException):
        signal.raise_signal(signal.SIGTERM)
    signal.raise_signal(signal.SIGTERM)
sys.addaudithook(lambda event, paths: event == "os.rename" and ".clprof-" in paths[0] and stop_twice())
main(sys.argv[1:])
"""
    words = ["report", made(trace), "--format", "json", "-o", tmp_path / "report.json"]
    run([sys.executable, "-c", stopped_twice, *words], status=-signal.SIGTERM)
    assert list(tmp_path.iterdir()) == [trace]


def test_a_second_request_to_stop_does_not_cut_the_clean_up_short(trace, tmp_path):
    stopped_again_while_removing = """
import signal, sys
from pyanalysis.cli._main import main
sys.addaudithook(lambda event, paths: event in ("os.rename", "os.remove") and ".clprof-" in str(paths[0])
                 and signal.raise_signal(signal.SIGTERM))
main(sys.argv[1:])
"""
    words = ["report", made(trace), "--format", "json", "-o", tmp_path / "report.json"]
    run([sys.executable, "-c", stopped_again_while_removing, *words], status=-signal.SIGTERM)
    assert list(tmp_path.iterdir()) == [trace]


def test_pyarrow_does_not_keep_searching_for_a_module_since_it_would_discard_an_interrupt_meanwhile():
    searches = """
import sys, pyarrow
pyarrow.scalar(1)
sys.addaudithook(lambda event, words: event == "import" and print(words[0]))
pyarrow.scalar(1)
"""
    assert run([sys.executable, "-c", searches]).stdout == ""


def test_a_name_that_the_locale_cannot_spell_is_escaped_in_text_and_kept_in_csv(trace):
    made(trace)
    assert "gr\\xf6\\xdfe" in clprof("report", trace, env=ASCII_ONLY).stdout
    assert "clEnqueueNDRangeKernel" in clprof("calls", trace, env=ASCII_ONLY).stdout
    assert "größe" in clprof("report", trace, "--format", "csv", env=ASCII_ONLY).stdout
