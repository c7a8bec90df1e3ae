"""Which part of a gain is promised for the whole run, on made-up times."""

from types import SimpleNamespace

import pytest

from pyanalysis.findings.measured import with_trials
from pyanalysis.report.tuning import wording
from pyanalysis.transform.change import Change
from pyanalysis.transform.geometry import Geometry, InGroups
from pyanalysis.tuning.choice import Choice
from pyanalysis.tuning.proof import Proof, Timing
from pyanalysis.tuning.result import Step, TunedKernel
from pyanalysis.tuning.savings import measured_saving_ns

CODE = Change("possible-aliasing", "Add `restrict`", "", "code")
SIZE = Change("work-group-size", "Use groups of 64", "", "size", resizing=InGroups((64,)))


def promised_ns(steps, *speed_ups, is_unsteady=True, items=1024):
    """Each speed-up is of another shape, whose one launch takes 600 ns."""
    geometries = [Geometry((items << index,), (16,)) for index in range(len(speed_ups))]
    times = {"launches": 1, "device_ns": 600, "steady_ns": 600}
    shapes = [SimpleNamespace(global_size=one.global_size, local_size=(16,), **times) for one in geometries]
    timings = [
        Timing(SimpleNamespace(geometry=geometry, is_unsteady=is_unsteady), 600, speed_up)
        for geometry, speed_up in zip(geometries, speed_ups, strict=True)
    ]
    subject = SimpleNamespace(figures=SimpleNamespace(shapes=shapes, device_ns=None))
    return round(measured_saving_ns(subject, Proof(Choice(tuple(steps)), list(steps.values()), timings)))


@pytest.mark.parametrize(
    ("steps", "speed_ups", "saving_ns"),
    [
        ({SIZE: 1.2}, [1.2], 0),
        ({SIZE: 3}, [3], 400),
        ({SIZE: 1.2}, [1.2, 1.8, 3], 400),
        ({CODE: 1.2}, [1.2], 100),
        ({CODE: 2, SIZE: 1.5}, [3], 300),
        ({CODE: 2, SIZE: 1.5}, [3, 4.5], 300 + 400),
        ({CODE: 1.5, SIZE: 1}, [1.5, 2], 200 + 300),
        ({CODE: None, SIZE: None}, [1.5], 0),
    ],
)
def test_sizes_promise_a_cpus_short_launch_nothing_unless_they_double_its_speed(steps, speed_ups, saving_ns):
    assert promised_ns(steps, *speed_ups) == saving_ns


def test_another_shapes_loss_counts_but_never_makes_the_saving_negative():
    assert (promised_ns({SIZE: 3}, 3, 0.75), promised_ns({SIZE: 1.8}, 1.8, 0.75)) == (400 - 200, 0)


@pytest.mark.parametrize("launch", [{"is_unsteady": False}, {"items": 1040}])
def test_a_steady_launch_and_one_that_keeps_its_sizes_are_promised_the_whole_gain(launch):
    assert promised_ns({CODE: 2, SIZE: 1.5}, 3, **launch) == 400


def test_only_the_finding_for_the_sizes_is_an_estimate_and_it_says_why():
    steps = tuple(
        Step(one.id, one.description, gain, "", None, True, False, None, None, one is SIZE)
        for one, gain in ((CODE, 2), (SIZE, 1.5))
    )
    savings = {"saving_ns": 300, "estimated_saving_ns": 400}
    tuned = TunedKernel("k", "id", (1024,), (64,), "CPU", speed_up=3, changes=steps, **savings)
    figures = SimpleNamespace(device="CPU", shapes=())
    found = with_trials([], SimpleNamespace(kernel=lambda _: figures), [tuned])
    assert [(one.measured_saving_ns, one.estimated_saving_ns) for one in found] == [(300, 300), (None, 100)]
    assert ["may gain nothing" in one.change for one in found] == [False, True]
    assert "may gain nothing" in " ".join(wording.host_changes(tuned))
