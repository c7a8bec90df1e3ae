"""Launches on PoCL that share the set-up of their counters. No CPU has any, so the source is made up."""

import os
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

import pytest

import pyanalysis
from pyanalysis.counters import vendors
from pyanalysis.counters.source import CounterReading, PassPlan
from pyanalysis.device.launch import launch_for
from pyanalysis.device.request import Settings
from pyanalysis.replay import jobs, selection, session
from pyanalysis.sections import BY_NAME
from pyanalysis.sections.counters import collect
from pyanalysis.sections.counters.tables import COUNTERS
from tests.replay.helper import checkpointed, script

HOST = """
    for n in "123":
        program = build(f"kernel void k{n}(global int *a) {{ a[get_global_id(0)] += {n}; }}")
        launch(program, f"k{n}", (64,), (64,), buffer(np.zeros(64, np.int32)))
"""


class Source:
    """Each reading is its own number. The one of number `spoilt` has `fault`."""

    name, chip, cache_bytes = "made up", "none", 1 << 16

    def __init__(self, spoilt, fault):
        self.set_ups, self._readings, self._spoilt, self._fault = 0, 0, spoilt, fault
        self.window = nullcontext

    def plan(self, _):
        return PassPlan((("first",), ("second",)))

    @contextmanager
    def counting(self, counters, _):
        self.set_ups, (self._counter,) = self.set_ups + 1, counters
        yield self

    def reading(self, _):
        self._readings += 1
        return CounterReading(
            {self._counter: self._readings}, **{self._fault: self._readings == self._spoilt}
        )


@pytest.fixture(scope="module")
def requests(tmp_path_factory):
    trace = tmp_path_factory.mktemp("together") / "trace"
    checkpointed(trace, script(HOST))
    found = sorted(selection.candidates(pyanalysis.open(trace)), key=lambda one: one.checkpoint.kernel.name)
    return [session.request_for(one, Settings(counters="basic")) for one in found]


@pytest.mark.parametrize(
    ("spoilt", "fault", "times_ns", "set_ups", "values"),
    [
        (None, "disturbed", [5, 5, 1_000_000], 2, [[1, 4], [2, 5], [3, 6]]),
        (None, "disturbed", [5, 2_000_000, 5], 4, [[1, 3], [5, 6], [2, 4]]),
        (2, "disturbed", [5, 5, 5], 3, [[1, 4], [7, 5], [3, 6]]),
        (2, "overflowed", [5, 5, 5], 4, [[1, 3], [6, 4], [7, 5]]),
    ],
)
def test_launches_of_like_length_share_each_set_up_and_a_spoilt_reading_is_taken_again_alone(
    requests, monkeypatch, tmp_path, spoilt, fault, times_ns, set_ups, values
):
    source = Source(spoilt, fault)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(vendors, "source_or_reason", lambda _: source)
    monkeypatch.setattr(collect, "expected_time", lambda launch: times_ns[requests.index(launch.request)])
    found = jobs.collect_together(requests, ["timing", "counters"])
    results = [found[one, "counters"] for one in requests]
    assert [one.tables[COUNTERS]["value"].to_pylist() for one in results] == values
    assert source.set_ups == set_ups
    assert all(one.status == "measured" and all(run.matches for run in one.runs) for one in results)


def test_every_launch_that_shared_a_set_up_is_started_early_in_its_applications_folder(
    requests, monkeypatch, tmp_path
):
    started = []

    def start_early(launch):
        started.append((launch.request, Path.cwd()))
        os.chdir(tmp_path)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(vendors, "source_or_reason", lambda _: Source(None, "disturbed"))
    monkeypatch.setitem(BY_NAME, "samples", replace(BY_NAME["samples"], start_early=start_early))
    jobs.collect_together(requests, ["counters", "samples"])
    assert started == [(one, Path(os.fsdecode(one.load().kernel.build.directory))) for one in requests]


def test_a_program_is_built_once_though_others_are_replayed_in_between(requests, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    first, second, _, again = (launch_for(one).rebuilt.program for one in (*requests, requests[0]))
    assert again is first
    assert second is not first


def test_a_device_without_counters_leaves_each_launch_to_its_own_pass(requests):
    assert jobs.collect_together(requests, ["counters"]) == {}
