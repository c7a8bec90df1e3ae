"""Named ranges, pause and resume from inside a Python program."""

import sys
from pathlib import Path

import pytest

import pyanalysis
from tests.support import clprof, python, record, run

SCRIPT = """
import pyanalysis
with pyanalysis.named_range("set-up"):
    import pyopencl as cl
    queue = cl.CommandQueue(cl.create_some_context())

@pyanalysis.named_range("step \\0\\udcff")
def step():
    cl.enqueue_marker(queue).wait()

step()
pyanalysis.pause()
cl.enqueue_marker(queue).wait()
pyanalysis.resume()
try:
    with pyanalysis.named_range("solve"):
        step()
        step()
        raise KeyError
except KeyError:
    print("done")
"""


@pytest.mark.parametrize("method", ["auto", "preload"])
def test_ranges_nest_and_enclose_their_commands_and_a_pause_leaves_one_out(trace, method):
    assert record(trace, python(SCRIPT), "--inject", method).stdout == "done\n"
    opened = pyanalysis.open(trace)
    ends = {row["range"]: row["end_ns"] for row in opened.table("range_ends").to_pylist()}
    enqueues = opened.commands["enqueue_ns"].to_pylist()
    found = [
        (row["name"], row["depth"], sum(row["start_ns"] < time < ends[row["id"]] for time in enqueues))
        for row in opened.table("ranges").sort_by("start_ns").to_pylist()
    ]
    step = rb"step \x00\udcff"
    assert found == [(b"set-up", 0, 0), (step, 0, 1), (b"solve", 0, 2), (step, 1, 1), (step, 1, 1)]
    assert (len(enqueues), len(opened.processes)) == (3, 1)


def test_paused_start_logs_from_the_resume(trace):
    record(trace, python(SCRIPT), "--paused")
    assert pyanalysis.open(trace).commands.num_rows == 2


def test_program_that_never_resumes_is_told_so(trace, scale):
    assert "enqueued nothing outside its pauses" in record(trace, [scale], "--paused").stderr


def test_without_clprof_the_program_runs_and_loads_nothing_heavy(tmp_path):
    script = SCRIPT + "import sys; print({'pyarrow', 'cffi'} & set(sys.modules))"
    assert run([sys.executable, "-c", script], cwd=tmp_path).stdout == "done\nset()\n"
    assert not list(tmp_path.iterdir())


def test_env_names_the_c_header():
    assert "clprof_range_push" in Path(clprof("env", "--header").stdout.strip()).read_text()
