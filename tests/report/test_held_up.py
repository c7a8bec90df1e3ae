"""A launch whose time is mostly the driver's compiling must not pass for a hot kernel."""

from dataclasses import replace

import pytest

import pyanalysis
from pyanalysis.report import text
from tests.report.made_up import MadeUpProcess
from tests.support.profiles import blank_profile

MS = 1_000_000


def notes(trace, launches_ns, replay_ns):
    process = MadeUpProcess(trace)
    shape = process.shape(process.kernel("k"))
    for duration_ns in launches_ns:
        process.launch(shape, duration_ns)
    report = pyanalysis.analyse(process.finish())
    profile = blank_profile(application_ns=launches_ns[0], device_ns=replay_ns)
    replay = replace(profile.replay, status="identical", same_device=True)
    profile = replace(profile, kernel_id=report.kernels[0].id, replay=replay)
    return list(text._notes(replace(report, profiles=(profile,)), []))


def test_among_several_launches_the_median_shows_it(trace):
    (note,) = notes(trace, [900 * MS, MS, MS, MS], MS)
    assert "(k: 900 ms of 903 ms). Go by the median." in note


def test_for_an_only_launch_replay_shows_it(trace):
    (note,) = notes(trace, [900 * MS], MS)
    assert note.startswith("A launch took far longer than in replay (k: 900 ms, not 1.00 ms).")


@pytest.mark.parametrize(("application_ns", "replay_ns"), [(900 * MS, 300 * MS), (4 * MS, 2000)])
def test_cold_caches_or_a_preemption_get_no_note(trace, application_ns, replay_ns):
    assert notes(trace, [application_ns], replay_ns) == []
