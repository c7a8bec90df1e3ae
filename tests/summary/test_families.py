"""What a profile stands for beyond its own shape, and what it does not."""

from types import SimpleNamespace

import pytest

import pyanalysis
from pyanalysis.findings.measured import with_trials
from pyanalysis.summary import families
from pyanalysis.summary.totals import ShapeFigures
from pyanalysis.transform.geometry import Geometry
from pyanalysis.tuning import savings
from pyanalysis.tuning.proof import Timing
from pyanalysis.tuning.result import Step, TunedKernel
from tests import icd
from tests.replay.helper import checkpointed, replay_plainly, script
from tests.report.made_up import MadeUpProcess
from tests.support import clprof


def analysed(trace, *launches):
    """Each launch is its work-items, its local size and its time."""
    process = MadeUpProcess(trace)
    kernel = process.kernel("k")
    for items, local, duration_ns in launches:
        process.launch(process.shape(kernel, items, local), duration_ns)
    return pyanalysis.analyse(process.finish())


def sizes(part):
    return sorted(one.global_size[0] for one in part.shapes)


def test_profile_stands_for_no_other_local_size_and_nothing_far_in_size_or_time(trace):
    near = [(256, 16, 250), (1024, 16, 1000), (2048, 16, 1000), (4096, 16, 4000)]
    far = [(240, 16, 1000), (4112, 16, 1000), (1024, 32, 1000), (1040, None, 1000), (1056, 16, 5000)]
    (kernel,) = analysed(trace, *near, *far, (1072, 16, 200)).kernels
    (part,) = families.divide(kernel.shapes, [kernel.shape((1024,), (16,))])
    assert sizes(part) == [256, 1024, 2048, 4096]
    share = pytest.approx(6250 / 15450)
    assert families.family_figures(part) == families.FamilyFigures(8, 8, 1000, 8, 4, share)


def test_no_launch_counts_for_two_profiles(trace):
    (kernel,) = analysed(trace, *((groups, 1, groups * 100) for groups in range(1, 21))).kernels
    parts = families.divide(kernel.shapes, [kernel.shape((groups,), (1,)) for groups in (1, 20, 8, 8)])
    assert list(map(sizes, parts)) == [list(range(2, 20)), [20], [1]]


def test_work_grows_about_as_the_profiled_shapes_do(trace, monkeypatch):
    (kernel,) = analysed(trace, *((groups, 1, groups) for groups in range(1, 501))).kernels
    looks = []
    monkeypatch.setattr(
        ShapeFigures, "work_items", property(lambda shape: looks.append(1) or shape.global_size[0])
    )
    figures = [families.family_figures(one) for one in families.divide(kernel.shapes, kernel.shapes[::2])]
    assert sum(one.represented_launches for one in figures) >= 499
    assert len(looks) < 50 * len(kernel.shapes)


def test_typical_launch_is_near_the_median_unless_slow_ones_take_the_time(trace):
    even = [(64, 16, ns) for ns in (900, 100, 200, 300, 400)]
    uneven = [(32, 16, ns) for ns in (10, 10, 10, 10, 900, 900, 900)]
    (kernel,) = analysed(trace, *even, *uneven).kernels

    def best(items, *times_ns):
        shape = kernel.shape((items,), (16,))
        return min(times_ns, key=lambda ns: families.untypicality(shape, ns, changes_memory=True))

    assert (best(64, 900, 280, 100), best(32, 10, 900)) == (280, 900)


@pytest.mark.parametrize(("resizing", "more_ns"), [(None, 250 + 1000), (object(), 0)])
def test_tuning_extends_to_near_shapes_only_as_an_estimate_and_never_for_other_sizes(
    trace, resizing, more_ns
):
    # In the application, the launch of 2,048 takes three times what replay's time would make it.
    (kernel,) = analysed(trace, (512, 16, 500), (1024, 16, 1000), (2048, 16, 6000), (8192, 16, 8000)).kernels
    timings = [Timing(SimpleNamespace(geometry=Geometry((1024,), (16,))), 1000, 2)]
    subject = SimpleNamespace(figures=kernel)
    assert savings.whole_run(subject, timings) == (2, 500, 1000 / 15500)
    assert savings.family_saving_ns(subject, [SimpleNamespace(resizing=resizing)], timings) == more_ns


def test_finding_does_not_call_a_familys_saving_measured(trace):
    analysis = analysed(trace, (1024, 16, 1000))
    step = Step("possible-aliasing", "Add `restrict`", 2, "They may overlap.", None, True, False, None, None)
    known = {"device": "Some CPU", "speed_up": 2, "changes": (step,), "saving_ns": 50}
    tuned = TunedKernel("k", analysis.kernels[0].id, (1024,), (16,), estimated_saving_ns=400, **known)
    (finding,) = with_trials([], analysis, [tuned])
    assert (finding.estimated_saving_ns, finding.measured_saving_ns) == (400, None)


def test_report_tells_what_was_profiled_from_what_that_stands_for(trace):
    host = script("""
        program = build("kernel void k(global uint *a, uint item_us) { a[get_global_id(0)] += item_us; }")
        data = buffer(np.zeros(1024, np.uint32))
        for groups in (8, 7, 9, 8, 7, 9, 8, 7, 9):
            launch(program, "k", (16 * groups,), (16,), data, np.uint32(10))
    """)
    stated = icd.environment("stated-times")
    checkpointed(trace, host, env=stated)
    replay_plainly(trace, "--sections", "timing", env=stated)
    report = pyanalysis.to_dict(pyanalysis.analyse(trace))
    (kernel,), (profile,) = report["kernels"], report["profiles"]
    assert kernel["profiled_fraction"] == profile["shape_device_ns"] / kernel["device_ns"] < 1
    assert kernel["represented_fraction"] == pytest.approx(1)
    assert (profile["family"]["shapes"], profile["family"]["represented_launches"]) == (3, 9)
    assert report["suggestions"] == []
    assert "9 of the 9 launches with this local size" in " ".join(clprof("report", trace).stdout.split())


def test_report_calls_a_familys_figures_estimates_where_launches_went_untimed(trace):
    host = script("""
        program = build("kernel void k(global int *a) { a[get_global_id(0)] += 1; }")
        kernel, data = cl.Kernel(program, "k"), buffer(np.zeros(1024, np.int32))
        kernel.set_arg(0, data)
        for groups in range(16, 8, -1):
            cl.enqueue_nd_range_kernel(queue, kernel, (16 * groups,), (16,))
        queue.finish()
    """)
    checkpointed(trace, host, "--time-every", "1000000000")
    replay_plainly(trace, "--sections", "timing")
    shown = " ".join(clprof("report", trace).stdout.split())
    assert "8 of the 8 launches" in shown
    assert "These are estimates, from the 1 with a time." in shown
