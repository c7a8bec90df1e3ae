"""What is claimed when a gain changes from one process to the next, on made-up times."""

import math
from itertools import permutations
from types import SimpleNamespace

import pytest

from pyanalysis.experiment.check import Check
from pyanalysis.transform.change import Change
from pyanalysis.tuning.choice import Choice
from pyanalysis.tuning.prover import Prover

CHOICE = Choice((Change("first", "Do this", "", "first"), Change("second", "Do that", "", "second")))


class MadeUpRig:
    """Each process has its own gain for each of the two changes, or its own check of their output."""

    def __init__(self, processes, is_unsteady):
        self.processes, self.is_unsteady, self.may_pin = list(processes), is_unsteady, []
        self.bench = SimpleNamespace(worker=SimpleNamespace(stop=lambda: self.processes.pop(0)))

    def build(self, choices):
        pass

    def check(self, choice):
        return self.processes[0] if isinstance(self.processes[0], Check) else Check("identical")

    def confirm(self, choices, seconds, may_pin=True):
        self.may_pin.append(may_pin)
        steps = (9, 9) if isinstance(self.processes[0], Check) else self.processes[0]
        return [(self.check(one), [1e6 / math.prod(steps[: len(one.changes)])] * 9) for one in choices]


def proved(*processes, is_unsteady=True):
    prover = Prover(MadeUpRig(processes, is_unsteady), 1, math.inf)
    subject = SimpleNamespace(checkpoints=[None], other_builds=(), figures=SimpleNamespace(shapes=()))
    return prover.on_all_checkpoints(prover.confirmed(CHOICE), subject, None), prover.notes


@pytest.mark.parametrize("processes", list(permutations([(1.2, 1.25), (2, 2), (1.5, 1.5)])))
def test_the_lowest_of_three_processes_is_claimed_and_only_the_first_may_pin(processes):
    found, notes = proved(*processes)
    [timing] = found.timings
    assert (timing.speed_up, *found.steps) == pytest.approx((1.5, 1.2, 1.25))
    assert (timing.rig.may_pin, notes) == ([True, False, False], [])


def test_a_change_that_gains_only_pinned_loses_its_own_gain():
    found, _ = proved((1.4, 2), (1.4, 1), (1.5, 1))
    assert (found.timings[0].speed_up, *found.steps) == pytest.approx((1.4, 1.4, 1))


def test_noise_in_a_repeat_neither_raises_a_changes_gain_nor_makes_it_a_loss():
    found, _ = proved((1.2, 1.2), (0.7, 2), (2, 2))
    assert found.steps == pytest.approx([1, 1.2])


@pytest.mark.parametrize("later", list(permutations([(1, 1.01), (1.2, 1.5)])))
def test_a_large_gain_that_one_process_does_not_show_is_none(later):
    note = "The best variant gained 1.44× in one process, and nothing in another."
    assert proved((1.2, 1.2), *later) == (None, [note])


def test_output_that_goes_wrong_in_a_later_process_ends_the_claim():
    note = "On fresh runs, the best variant went wrong: argument 0 differs."
    assert proved((2, 2), (2, 2), Check("wrong", "argument 0 differs")) == (None, [note])


def test_output_that_needs_the_tolerance_in_any_process_is_not_called_identical():
    found, _ = proved((2, 2), Check("within-tolerance"), (1.5, 1.5))
    assert [check.output for _, check in found.checks] == ["within-tolerance"]


def test_a_steady_launchs_large_gain_pays_for_no_new_process():
    found, _ = proved((2, 1.5), is_unsteady=False)
    assert found.timings[0].speed_up == pytest.approx(3)
