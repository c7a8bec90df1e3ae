"""A tuned kernel's heading agrees with the figures under it."""

import io
from dataclasses import replace

import pyanalysis
from pyanalysis.experiment.check import Error
from pyanalysis.profile.finding import Finding
from pyanalysis.report.suggestions import Commands, next_step
from pyanalysis.report.tuning import text, wording
from pyanalysis.tuning.result import Offer, TunedKernel

KERNEL = TunedKernel("scale", "id", (64,), None, device="GPU", speed_up=1.0)


def test_a_kernel_for_which_the_time_ran_out_first_is_not_said_to_gain_nothing():
    assert wording.why_unchanged(KERNEL) == "no time to try a change"
    assert wording.why_unchanged(replace(KERNEL, is_exhausted=True)) == "nothing gained"
    assert wording.why_unchanged(replace(KERNEL, speed_up=None)) == "not tuned"


def test_a_kernel_with_an_inexact_gain_is_not_said_to_gain_nothing():
    offer = Offer("costly-operation", "Multiply", 70.0, "pow", Error(), "--rtol 1e-6")
    assert wording.why_unchanged(replace(KERNEL, offers=(offer,))) == "faster only with a tolerance"


def test_a_launch_that_gained_otherwise_than_its_kernel_says_so():
    tuned = replace(KERNEL, original_ns=6_000_000, tuned_ns=2_000_000, speed_up=3.0)
    assert wording.launch_times(tuned) == "launch 0, from 6.00 ms to 2.00 ms, on GPU"
    assert "2.00 ms (3.00×; the figure above is of all" in wording.launch_times(replace(tuned, speed_up=3.5))


def test_the_estimate_that_findings_show_stands_beside_the_measured_saving():
    measured = replace(KERNEL, saving_ns=10_000_000)
    assert wording.estimate([measured]) is None
    assert "~130 ms" in wording.estimate([measured, replace(measured, estimated_saving_ns=120_000_000)])


def test_builds_of_one_kernel_are_told_apart():
    text.write_kernel(replace(KERNEL, variant="TILE=8", is_exhausted=True), stream := io.StringIO())
    assert stream.getvalue().startswith("scale (TILE=8)  nothing gained")


def test_with_no_line_at_fault_the_next_step_is_to_tune_a_kernel_that_was_never_tuned(pipeline):
    report = pyanalysis.analyse(pipeline)
    done = [replace(KERNEL, kernel_id=one.id, is_exhausted=True) for one in report.kernels]
    commands = (next_step(report, [], tuned, Commands(pipeline, ())).command for tuned in ([], done))
    assert [one.split()[1] for one in commands] == ["tune", "annotate"]


def test_only_a_finding_of_the_device_leads_the_next_step_away_from_the_hottest_kernel(pipeline):
    report = pyanalysis.analyse(pipeline)
    hottest, cooler = {one.kernel_id: one for one in report.profiles if one.lines}.values()
    done = [replace(KERNEL, kernel_id=one.id, is_exhausted=True) for one in report.kernels]
    place = {"kernel": cooler.kernel, "kernel_id": cooler.kernel_id, "source": "a[i]"}
    own = Finding(id="any", evidence="", change="", origin="replay", **place)
    commands = (
        next_step(report, [one], done, Commands(pipeline, ())).command
        for one in (own, replace(own, applies_to="sm_90"))
    )
    assert [one.split()[-1] for one in commands] == [cooler.kernel, hottest.kernel]
