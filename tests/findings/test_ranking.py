"""How findings share a kernel's time, their order, and which of them reach the first screen."""

from dataclasses import replace

import pytest

import pyanalysis
from pyanalysis.findings import ranking
from pyanalysis.profile.finding import Finding, Line
from tests.findings.faults import PRIME, profile_of


def finding(name, saving_ns=None, line=None, **fields):
    lines = (Line("k.cl", line),) if line else ()
    fields = {"origin": "replay", "evidence": "", "change": ""} | fields
    return Finding(id=name, estimated_saving_ns=saving_ns, line=line, lines=lines, **fields)


def tried(name, saving_ns):
    return finding(name, saving_ns, measured_saving_ns=saving_ns, speed_up=2)


@pytest.mark.parametrize(
    ("found", "savings_ns"),
    [
        pytest.param(
            [finding("a", 750, 1), finding("b", 680, 1)], [750, 170], id="on one line they multiply"
        ),
        pytest.param([finding("a", 750), finding("b", 680, 1)], [750, 250], id="no more than is left"),
        pytest.param([finding("a", 500, 1), finding("b", 400, 2)], [500, 400], id="on two lines they add"),
        pytest.param([finding("a", 900, 1), tried("b", 600)], [360, 600], id="a trial stands"),
        pytest.param([finding("a", 900, is_symptom=True), finding("b", 400)], [None, 400], id="a symptom"),
        pytest.param([finding("a", 900, is_symptom=True), finding("b", 100)], [900, 10], id="a slight cause"),
    ],
)
def test_savings_share_a_kernel_of_a_microsecond(found, savings_ns):
    shared = sorted(ranking.shared(found, 1000), key=lambda one: one.id)
    assert [one.estimated_saving_ns for one in shared] == savings_ns


def test_errors_come_first_and_a_modelled_gpus_advice_last():
    order = [
        finding("error", is_error=True),
        finding("large", 100),
        finding("small", 10),
        finding("untimed"),
        finding("modelled", applies_to="sm_90", weight_ns=1000),
    ]
    assert list(ranking.ranked(reversed(order))) == order


def test_a_lines_saving_also_stands_for_the_shapes_without_a_profile(faults):
    profile = profile_of(faults, "prime", PRIME)
    kernel = faults.kernel(profile.kernel_id)
    shapes = [
        replace(one, percentiles=None, device_ns=1000 if one is profile.shape else 3000)
        for one in kernel.shapes
    ]
    own = next(one for one in shapes if one.device_ns == 1000)
    report = replace(
        faults,
        kernels=(replace(kernel, shapes=tuple(shapes), device_ns=4000),),
        profiles=(replace(profile, shape=own, device_ns=1000),),
    )
    for line, saving_ns in ((1, 2000), (None, 500)):
        (found,) = ranking.within_kernel_times([finding("a", 500, line, kernel_id=kernel.id)], report)
        assert found.estimated_saving_ns == saving_ns


def test_the_first_screen_has_errors_and_nothing_else_under_a_hundredth_of_the_run(faults):
    wall_ns = faults.wall_ns
    found = [
        finding("an-error", is_error=True),
        finding("two-percent", wall_ns // 50, origin="application"),
        finding("half-a-percent", wall_ns // 200, origin="application"),
        finding("most-of-a-short-kernel", faults.device_ns // 2),
        finding("little-of-a-kernel", faults.device_ns // 200),
        finding("no-time", origin="application"),
    ]
    report = replace(faults, findings=ranking.ranked(found), profiles=())
    screen, everything = pyanalysis.to_text(report), pyanalysis.to_text(report, everything=True)
    assert [one.id for one in found if one.id in screen] == [
        "an-error",
        "two-percent",
        "most-of-a-short-kernel",
    ]
    assert all(one.id in everything for one in found)
