"""Which part of a gain is promised for the whole run, on made-up times."""

from types import SimpleNamespace

import pytest

from pyanalysis.transform.change import Change
from pyanalysis.transform.geometry import Geometry, InGroups
from pyanalysis.tuning.choice import Choice
from pyanalysis.tuning.proof import Proof, Timing
from pyanalysis.tuning.savings import sure_timings

CODE = Change("possible-aliasing", "Add `restrict`", "", "code")
SIZE = Change("work-group-size", "Use groups of 64", "", "size", resizing=InGroups((64,)))


def sure(steps, speed_up, is_unsteady=True, items=1024):
    rig = SimpleNamespace(geometry=Geometry((items,), (16,)), is_unsteady=is_unsteady)
    proof = Proof(Choice(tuple(steps)), list(steps.values()), [Timing(rig, 1e6, speed_up)])
    [timing] = sure_timings(proof)
    return timing.speed_up


@pytest.mark.parametrize(
    ("steps", "speed_up", "promised"),
    [
        ({SIZE: 1.3}, 1.3, 1),
        ({CODE: 3, SIZE: 1.5}, 4.5, 3),
        ({CODE: None, SIZE: None}, 1.5, 1),
        ({SIZE: 2.5}, 2.5, 2.5),
        ({CODE: 1.3}, 1.3, 1.3),
        ({CODE: 0.7, SIZE: 2}, 0.9, 0.9),
    ],
)
def test_sizes_promise_a_cpus_short_launch_nothing_unless_they_double_its_speed(steps, speed_up, promised):
    assert sure(steps, speed_up) == promised


@pytest.mark.parametrize("launch", [{"is_unsteady": False}, {"items": 1040}])
def test_a_steady_launch_and_one_that_keeps_its_sizes_are_promised_the_whole_gain(launch):
    assert sure({CODE: 1.1, SIZE: 1.3}, 1.43, **launch) == 1.43
