import itertools
import json

import numpy as np
import pytest

import pyanalysis
from pyanalysis.cli._main import main
from pyanalysis.compare import significance
from pyanalysis.report.diff import model
from tests.report.made_up import GPU, MadeUpProcess
from tests.support import clprof, python

MS = 1_000_000
SCALE = """
import sys, numpy as np, pyopencl as cl
context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
source = "kernel void twice(global float *a) { int x = get_global_id(0), y = get_global_id(1); a[%s] *= 2; }"
kernel = cl.Program(context, source % sys.argv[1]).build(cache_dir=False).twice
buffer = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.ones(256 * 256, "f"))
kernel(queue, (256, 256), (32, 8), buffer).wait()
"""


def around(ns, count=40, spread=0.02, seed=0):
    return (ns * np.random.default_rng(seed).lognormal(0, spread, count)).astype(np.int64)


@pytest.fixture
def made(tmp_path):
    """A GPU's trace from each kernel's `times`, and perhaps its name, source, options and sizes."""
    numbers = itertools.count()

    def make(*kernels, device="Some GPU"):
        process = MadeUpProcess(tmp_path / str(next(numbers)), device=device, device_type=GPU)
        for one in kernels:
            kernel = process.kernel(
                one.get("name", "k"), one.get("source", b"source"), one.get("options", b"")
            )
            shape = process.shape(kernel, one.get("items", 1024))
            process.rows["shapes"][-1] |= dict.fromkeys(("local_x", "local_y", "local_z"), one.get("local"))
            for time in one["times"]:
                process.launch(shape, int(time))
        return process.finish()

    return make


def changes(old, new):
    return model.build(pyanalysis.open(old), pyanalysis.open(new)).kernels


def test_an_edited_kernel_is_matched_and_new_and_gone_ones_are_named(made):
    old = made({"times": around(MS)}, {"name": "gone", "times": around(MS)})
    new = made(
        {"times": around(1.2 * MS, seed=1), "source": b"edited"}, {"name": "come", "times": around(MS)}
    )
    edited, come, gone = changes(old, new)
    assert (edited.verdict, edited.differences) == ("slower", ("source",))
    assert edited.change == pytest.approx(0.2, abs=0.02)
    assert [(come.name, come.verdict), (gone.name, gone.verdict)] == [("come", "added"), ("gone", "removed")]
    assert changes(new, old)[0].verdict == "faster"


@pytest.mark.parametrize("parameter", ["options", "source"])
def test_a_tuners_variants_each_meet_their_own_after_an_edit(made, parameter):
    def variants(body, times):
        for size, ns in times.items():
            defines = {"options": b"-DTILE=%d" % size, "source": b"#define TILE %d\n%s" % (size, body)}
            yield {"source": body, parameter: defines[parameter], "times": around(ns)}

    old = made(*variants(b"old", {8: MS, 16: 2 * MS, 32: 4 * MS}))
    new = made(*variants(b"new", {32: 4 * MS, 16: 5 * MS, 8: MS}))
    assert {one.variant: one.verdict for one in changes(old, new)} == {
        "TILE=8": "same",
        "TILE=16": "slower",
        "TILE=32": "same",
    }


def test_another_device_options_or_local_size_still_match(made):
    new = made({"times": around(MS / 2), "options": b"-cl-mad-enable", "local": 128}, device="Other GPU")
    [one] = changes(made({"times": around(MS), "local": 64}), new)
    assert (one.verdict, one.differences) == ("faster", ("options", "device", "local-size"))


def test_another_mix_of_shapes_or_a_slow_first_launch_is_no_change(made):
    old = made({"times": around(MS, 50)}, {"items": 8192, "times": around(8 * MS, 5)})
    new = made({"times": [40 * MS, *around(MS, 5)]}, {"items": 8192, "times": around(8 * MS, 50)})
    assert changes(old, new)[0].verdict == "same"


def test_shapes_that_each_ran_once_are_compared_in_pairs(made):
    def shrinking(factor, seed):
        return made(*({"items": n, "times": around(factor * n * MS, 1, seed=seed + n)} for n in range(1, 30)))

    assert [changes(shrinking(1, 0), shrinking(factor, 99))[0].verdict for factor in (1, 1.2)] == [
        "same",
        "slower",
    ]


def test_among_shapes_that_ran_once_one_late_launch_is_unsure_and_the_heavy_half_is_slower(made):
    def growing(factors):
        return made(
            *({"items": n, "times": around(factors.get(n, 1) * n * MS, 1, seed=n)} for n in range(1, 30))
        )

    assert changes(growing({}), growing({9: 40}))[0].verdict == "unsure"
    assert changes(growing({}), growing(dict.fromkeys(range(19, 30), 2)))[0].verdict == "slower"


def test_a_single_launch_shows_only_a_gross_change(made):
    old = made({"times": [MS]})
    assert [changes(old, made({"times": [ns]}))[0].verdict for ns in (1.5 * MS, 5 * MS)] == [
        "unsure",
        "slower",
    ]


def test_a_slowing_of_only_the_rare_heavy_launches_is_seen(made):
    def mixed(heavy_ns):
        return made({"times": np.where(np.arange(160) % 5, around(MS, 160), around(heavy_ns, 160))})

    assert changes(mixed(20 * MS), mixed(30 * MS))[0].verdict == "slower"


def test_a_run_that_other_work_mostly_delayed_is_not_called_slower(made):
    delayed = np.where(np.arange(40) % 8 == 3, around(MS), around(3 * MS))
    assert changes(made({"times": around(MS)}), made({"times": delayed}))[0].verdict == "unsure"


@pytest.mark.parametrize(("launches", "spread"), [(4, 0.05), (10, 0.1), (100, 0.3), (5000, 0.3)])
def test_equal_runs_seldom_differ_and_a_doubling_nearly_always_does(launches, spread):
    def rate(factor):
        pairs = (
            (around(MS, launches, spread, n), around(factor * MS, launches, spread, n + 500))
            for n in range(100)
        )
        found = [significance.contrast(old, new, 1) for old, new in pairs]
        return np.mean([abs(one.log_ratio) > max(one.noise, 0.03) for one in found])

    assert rate(1) <= 0.03
    assert rate(2) >= 0.97


def test_fail_above_gates_on_real_slowings_only(made, capsys):
    old, slower = str(made({"times": around(MS)})), str(made({"times": around(1.2 * MS, seed=1)}))
    assert main(["diff", old, slower]) == 0
    assert main(["diff", old, slower, "--fail-above", "25%"]) == 0
    assert main(["diff", slower, old, "--fail-above", "0"]) == 0
    assert main(["diff", old, str(made({"times": around(1.01 * MS)})), "--fail-above", "0"]) == 0
    capsys.readouterr()
    assert main(["diff", old, slower, "--fail-above", "10", "--format", "json"]) == 1
    output = capsys.readouterr()
    document = json.loads(output.out)
    assert document["failing"] == [document["kernels"][0]["new"]["id"]]
    assert "k by +" in output.err
    assert [main(["diff", old, old, "--fail-above", bad]) for bad in ("-1", "nan", "inf", "much")] == [2] * 4


def test_a_gate_with_nothing_to_compare_fails(made, capsys):
    old = str(made({"times": around(MS)}))
    for new in (made({"name": "other", "times": around(MS)}), made({"times": [0, 0]})):
        assert main(["diff", old, str(new), "--fail-above", "5"]) == 1
        assert "nothing to judge" in capsys.readouterr().err


def ramp(factor, seed, count=200):
    """Each launch has less work than the last, and other work on the device delays one in ten."""
    rng = np.random.default_rng(seed)
    work = np.arange(count, 0, -1) ** 2 * around(factor * 1000, count, 0.05, seed)
    return 2000 + work + (rng.random(count) < 0.1) * 300 * MS


def test_launches_that_follow_a_trend_are_compared_in_their_order(made):
    old = made({"times": ramp(1, 0)})
    same, slower, far_slower = (changes(old, made({"times": ramp(by, 1)}))[0] for by in (1, 1.2, 4))
    assert (same.verdict, slower.verdict, far_slower.verdict) == ("same", "slower", "slower")
    assert (slower.change, far_slower.change) == pytest.approx((0.2, 3), rel=0.1)


@pytest.mark.parametrize("count", [12, 40, 1000])
def test_equal_trends_seldom_differ(count):
    found = [significance.contrast(ramp(1, n, count), ramp(1, n + 500, count), 1) for n in range(100)]
    assert np.mean([abs(one.log_ratio) > max(one.noise, 0.03) for one in found]) <= 0.05


def test_namesakes_from_binaries_are_matched_by_the_source_that_made_each(tmp_path):
    def run(name, times):
        process = MadeUpProcess(tmp_path / name, device_type=GPU)
        for source, ns in times.items():
            process.kernel("unlaunched", source)
            made_by = len(process.rows["builds"])
            shape = process.shape(process.kernel("k", name.encode() + b"'s binary of " + source))
            process.rows["builds"][-1]["form"] = "binary"
            process.add("binaries", build=made_by, code=process.rows["builds"][-1]["code"])
            for time in around(ns):
                process.launch(shape, int(time))
        return process.finish()

    old = run("old", {b"add": MS, b"square": 2 * MS, b"exp": 4 * MS})
    new = run("new", {b"exp": 4 * MS, b"add": MS, b"square": 2 * MS})
    assert [(one.verdict, one.differences) for one in changes(old, new)] == [("same", ())] * 3


def test_k_takes_a_kernel_that_only_one_trace_has(made, capsys):
    old = str(made({"times": around(MS)}))
    new = str(made({"times": around(MS)}, {"name": "come", "times": around(MS)}))
    assert main(["diff", old, new, "-k", "come", "--fail-above", "5", "--format", "json"]) == 0
    assert [one["verdict"] for one in json.loads(capsys.readouterr().out)["kernels"]] == ["added"]
    assert main(["diff", new, old, "-k", "come"]) == 0
    assert main(["diff", new, old, "-k", "come", "--fail-above", "5"]) == 1
    assert main(["diff", old, new, "-k", "misspelt"]) != 0


def test_unsure_over_the_limit_is_mentioned_and_fails_on_request(made, capsys):
    gate = ["diff", str(made({"times": [MS]})), str(made({"times": [1.5 * MS]})), "--fail-above"]
    assert main([*gate, "10"]) == 0
    assert "--fail-unsure" in capsys.readouterr().err
    assert [main([*gate, limit, "--fail-unsure"]) for limit in ("10", "60")] == [1, 0]
    assert main([*gate[:3], "--fail-unsure"]) == 2


def test_mending_a_real_kernel_shows_its_figures_and_the_finding_that_went(tmp_path, capsys):
    for name, index in (("old", "x * 256 + y"), ("new", "y * 256 + x")):
        clprof("run", "--tune-time", "0", "-o", tmp_path / name, "--", *python(SCALE), index)
    assert main(["diff", str(tmp_path / "old"), str(tmp_path / "new")]) == 0
    text = " ".join(capsys.readouterr().out.split())
    # A changed source is mentioned unless the time stayed the same, which is for the machine to decide.
    (change,) = model.build(*(pyanalysis.open(tmp_path / name) for name in ("old", "new"))).kernels
    assert change.differences == ("source",)
    opening = "twice: " if change.verdict == "same" else "twice: source changed; "
    assert f"{opening}timed in replay; load efficiency 12.5% -> 100%; store efficiency 12.5% -> 100%" in text
    assert "; time " not in text
    assert "uncoalesced-access in twice" in text.partition("Findings gone:")[2]
