"""A bug in clprof ends in its traceback. It is never called a damaged trace or a failed kernel."""

import shutil

import pytest

from tests.replay.helper import by_name, checkpointed, script
from tests.support import ROOT, clprof

HOST = """
    program = build("kernel void add(global int *a) { a[get_global_id(0)] += 1; }")
    launch(program, "add", (256,), (64,), buffer(np.zeros(256, np.int32)))
"""


def plant_bug(folder, file, function):
    shutil.copytree(ROOT / "pyanalysis", folder / "pyanalysis")
    with (folder / "pyanalysis" / file).open("a") as source:
        source.write(f"\ndef {function}(*_, **__):\n    return None + 1\n")


@pytest.fixture(scope="module")
def replayed(tmp_path_factory):
    path = tmp_path_factory.mktemp("bugs") / "trace"
    checkpointed(path, script(HOST))
    clprof("replay", path)
    return path


@pytest.mark.parametrize(
    ("file", "function", "words"),
    [
        ("access_model/coalescing.py", "counted_line", ["report"]),
        ("sections/roofline/throughput.py", "throughput", ["report", "--format", "html"]),
        ("summary/totals.py", "call_figures", ["report", "--format", "json"]),
        ("sections/timing/collect.py", "collect", ["replay"]),
        ("instrument/program.py", "instrument", ["replay"]),
        ("instrument/program.py", "instrument", ["try", "-k", "add", "--options=-DX"]),
    ],
)
def test_planted_bug_fails_loudly_and_costs_no_results(replayed, tmp_path, file, function, words):
    trace = shutil.copytree(replayed, tmp_path / "trace")
    plant_bug(tmp_path, file, function)
    stderr = clprof(*words, trace, status=1, env={"PYTHONPATH": tmp_path}, cwd=tmp_path).stderr
    assert all(part in stderr for part in (file, "return None + 1", "TypeError", "a bug in clprof"))
    assert "damaged" not in stderr
    assert by_name(trace)["add"].statuses() == by_name(replayed)["add"].statuses()


def test_the_demo_fails_if_its_replay_does(tmp_path):
    plant_bug(tmp_path, "sections/timing/collect.py", "collect")
    assert "return None + 1" in clprof("demo", status=1, env={"PYTHONPATH": tmp_path}, cwd=tmp_path).stderr
