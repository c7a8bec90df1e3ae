"""What is claimed when a gain changes from one process to the next, on made-up times."""

import math
from types import SimpleNamespace

import pytest

from pyanalysis.experiment.check import Check
from pyanalysis.transform.change import Change
from pyanalysis.tuning.choice import Choice
from pyanalysis.tuning.prover import Prover

CHOICE = Choice((Change("first", "Do this", "", "first"), Change("second", "Do that", "", "second")))


class MadeUpRig:
    """Each process has its own speed-up, to which both changes add alike. With None the output is wrong."""

    def __init__(self, speed_ups, is_cpu):
        self.speed_ups = list(speed_ups)
        self.baseline = SimpleNamespace(is_cpu=is_cpu)
        self.bench = SimpleNamespace(worker=SimpleNamespace(stop=lambda: self.speed_ups.pop(0)))

    def build(self, choices):
        pass

    def check(self, choice):
        return Check("identical") if self.speed_ups[0] else Check("wrong", "argument 0 differs")

    def confirm(self, choices, seconds):
        step = math.sqrt(self.speed_ups[0] or 1)
        return [(self.check(one), [round(1e6 / step ** len(one.changes))] * 9) for one in choices]

    repeat = confirm


def proved(*speed_ups, is_cpu=True):
    prover = Prover(MadeUpRig(speed_ups, is_cpu), 1, math.inf)
    subject = SimpleNamespace(checkpoints=[None], other_builds=(), figures=SimpleNamespace(shapes=()))
    return prover.on_all_checkpoints(prover.confirmed(CHOICE), subject, None), prover.notes


@pytest.mark.parametrize("speed_ups", [(1.44, 3, 2), (3, 1.44, 2), (2, 3, 1.44)])
def test_a_cpu_claims_the_lowest_of_three_processes_and_the_steps_of_that_one(speed_ups):
    found, notes = proved(*speed_ups)
    assert [one.speed_up for one in found.timings] == pytest.approx([1.44], rel=1e-4)
    assert found.steps == pytest.approx([1.2, 1.2], rel=1e-4)
    assert not notes


@pytest.mark.parametrize("later", [(0.95, 1.4), (1.4, 1.01)])
def test_a_large_gain_that_one_process_does_not_show_is_none(later):
    assert proved(1.42, *later) == (
        None,
        ["The best variant gained 1.42× in one process, and nothing in another."],
    )


def test_output_that_goes_wrong_in_a_later_process_ends_the_claim():
    assert proved(2, 2, None) == (None, ["On fresh runs, the best variant went wrong: argument 0 differs."])


def test_a_gpus_large_gain_pays_for_no_new_context():
    found, _ = proved(3, is_cpu=False)
    assert found.timings[0].speed_up == pytest.approx(3, rel=1e-4)
