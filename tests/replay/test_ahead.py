"""Kernels that are compiled together get the results that they would get one by one."""

import shutil
from collections import defaultdict

import pytest

import pyanalysis
from pyanalysis.device.request import Settings
from pyanalysis.replay import ahead, jobs, passes
from pyanalysis.replay.session import replay_trace
from pyanalysis.sections.section import Collected
from pyanalysis.trace.results import SAME_AS_PLAIN
from pyanalysis.worker.client import Worker
from pyanalysis.worker.errors import WorkerLost
from tests.replay.helper import checkpointed, script

STRIDES = {"one": 1, "two": 2, "four": 4}
SOURCE = "".join(
    f"""kernel void {name}(global float *out, global const float *in) {{
        float x = in[{stride} * get_global_id(0)];
        for (int k = 0; k < 4000; k++) x = x * x - 0.5f;
        out[get_global_id(0)] = x;
    }}\n"""
    for name, stride in STRIDES.items()
)
HOST = f"""
    program = build({SOURCE!r})
    for name in {list(STRIDES)}:
        launch(program, name, (2048,), (64,), *(buffer(np.zeros(8192, np.float32)) for _ in "io"))
"""
SETTINGS = Settings(sections=("timing", "accesses", "samples"))


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    trace = tmp_path_factory.mktemp("ahead") / "trace"
    checkpointed(trace, script(HOST))
    return trace


@pytest.fixture
def replay(recorded, tmp_path, monkeypatch):
    """Gives the workers that ran each section. With `helpers_fail`, only the first worker does anything."""
    real_begin, workers, by_section = Worker.begin, [], defaultdict(list)

    def run(slow_s, *, helpers_fail=False):
        def begin(worker, job, *arguments):
            workers.append(worker)
            if helpers_fail and worker is not workers[0]:
                raise WorkerLost("the device admits one process")
            if job is jobs.collect:
                by_section[arguments[1]].append(worker)
            return real_begin(worker, job, *arguments)

        monkeypatch.setattr(Worker, "begin", begin)
        monkeypatch.setattr(ahead, "_SLOW_S", slow_s)
        monkeypatch.setattr(ahead, "_MAX_LAUNCH_NS", 10**12)
        monkeypatch.setattr(ahead, "spare_cores", lambda: 1)
        replay_trace(pyanalysis.open(shutil.copytree(recorded, tmp_path / "trace")), SETTINGS)
        profiles = pyanalysis.analyse(tmp_path / "trace", arch="sm_90").profiles
        loads = {one.kernel: one.coalescing.load_efficiency for one in profiles}
        assert loads == {name: 1 / stride for name, stride in STRIDES.items()}
        assert all(one.replay.status == "identical" and one.time_by_line for one in profiles)
        return by_section

    return run


def test_after_a_slow_build_a_helper_shares_the_compiling_but_never_the_timing(replay):
    ran = replay(0)
    assert (len(ran["accesses"]), len(set(ran["accesses"]))) == (3, 2)
    assert len({*ran["timing"], *ran["samples"]}) == 1


def test_quick_builds_start_no_helper(replay):
    assert len(set(replay(float("inf"))["accesses"])) == 1


def test_what_a_helper_cannot_do_is_done_without_it(replay):
    assert len(replay(0, helpers_fail=True)["accesses"]) == 3


def test_a_race_that_a_busy_machine_hid_from_a_helper_is_looked_at_again(recorded, tmp_path, monkeypatch):
    def hidden(_, launches):
        return {(request, "accesses"): Collected({}, "differs", SAME_AS_PLAIN) for request in launches}

    monkeypatch.setattr(ahead, "_SLOW_S", 0)
    monkeypatch.setattr(ahead, "collect", hidden)
    monkeypatch.setattr(passes, "run_pass", lambda *_, **__: Collected(status="not-repeatable"))
    replayed = replay_trace(pyanalysis.open(shutil.copytree(recorded, tmp_path / "trace")), SETTINGS)
    assert [one.statuses["accesses"].status for one in replayed] == ["not-repeatable"] * 3


def test_the_caller_gets_time_of_its_own_only_while_nothing_is_timed(recorded, tmp_path, monkeypatch):
    real_begin, begun, during = Worker.begin, [], []

    def begin(worker, job, *arguments):
        begun.append(arguments[1] if job is jobs.collect else job.__name__)
        return real_begin(worker, job, *arguments)

    monkeypatch.setattr(Worker, "begin", begin)
    monkeypatch.setattr(ahead, "_SLOW_S", float("inf"))
    trace = pyanalysis.open(shutil.copytree(recorded, tmp_path / "trace"))
    replay_trace(trace, SETTINGS, meanwhile=lambda: during.append(begun[-1]))
    assert during == ["open_device", "accesses", "accesses", "accesses"]
