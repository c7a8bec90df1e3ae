"""A tuned kernel's heading agrees with the figures under it."""

from dataclasses import replace

from pyanalysis.report.tuning import wording
from pyanalysis.tuning.result import TunedKernel

KERNEL = TunedKernel("scale", "id", (64,), None, device="GPU", speed_up=1.0)


def test_a_kernel_for_which_the_time_ran_out_first_is_not_said_to_gain_nothing():
    assert wording.why_unchanged(KERNEL) == "no time to try a change"
    assert wording.why_unchanged(replace(KERNEL, is_exhausted=True)) == "nothing gained"
    assert wording.why_unchanged(replace(KERNEL, speed_up=None)) == "not tuned"


def test_a_launch_that_gained_otherwise_than_its_kernel_says_so():
    tuned = replace(KERNEL, original_ns=6_000_000, tuned_ns=2_000_000, speed_up=3.0)
    assert wording.launch_times(tuned) == "launch 0, from 6.00 ms to 2.00 ms, on GPU"
    assert "2.00 ms (3.00×; the figure above is of all" in wording.launch_times(replace(tuned, speed_up=3.5))


def test_the_estimate_that_findings_show_stands_beside_the_measured_saving():
    measured = replace(KERNEL, saving_ns=10_000_000)
    assert wording.family_estimate([measured]) is None
    assert "~130 ms" in wording.family_estimate(
        [measured, replace(measured, estimated_saving_ns=120_000_000)]
    )
