"""`clprof tune`, and the experiments of `clprof run`, on kernels whose gains are far beyond any noise."""

import io
import json
import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

import pyanalysis
from pyanalysis.analysis.analyser import Analyser
from pyanalysis.analysis.trace import analyse
from pyanalysis.experiment.bench import Bench
from pyanalysis.experiment.check import Error
from pyanalysis.experiment.jobs import connect
from pyanalysis.findings.measured import with_trials
from pyanalysis.profile.finding import Finding
from pyanalysis.report import html
from pyanalysis.sections.section import Modelling
from pyanalysis.trace.reader import TraceReader
from pyanalysis.tuning import account, session, tuner
from pyanalysis.tuning.result import LaunchChange, Offer, Step, TunedKernel
from pyanalysis.tuning.subject import subjects
from pyanalysis.worker.errors import ReplaySkipped
from tests.replay.helper import checkpointed, script
from tests.support import clprof, run

SOURCE = """kernel void sums(global int *y, global const int *a, int n, int unused) {
\tint i = get_global_id(0);
\tfor (int j = 0; j < n; j++)
\t\ty[i] += a[j] + (a[0] * 7 + 1) / (a[1] + 3) % (a[2] + 5) / (a[3] + 1); // <b>\u00e9
}

kernel void cubes(global float *y, global const float *a) {
\ty[get_global_id(0)] = pow(a[get_global_id(0)], 3.0f);
}

kernel void lonely(global int *y) { y[get_global_id(0)] += 1; }

kernel void idle(global int *y, global int *a) { if (*a) y[get_global_id(0)] += 1; }

// It counts its runs past the end of a buffer, which no pass restores. A race may come out alike each time.
kernel void overruns(global int *y, global int *one, global int *runs) {
\tfor (int j = 0; j < 4; j++) y[get_global_id(0)] += j;
\tif (get_global_id(0) == 0) *runs = ++one[1];
}

kernel void late(global int *y, int uses_groups) {
\ty[get_global_id(0)] += uses_groups ? get_local_size(0) : 1;
}

kernel void flags(global int *y, global int *bad) {
\ty[get_global_id(0)] += get_local_size(0) > 0;
\tif (get_local_id(0) == 0) bad[get_group_id(0)] = y[get_global_id(0)] == -1;
}""".replace("\n", "\r\n")
HOST = """
    program = build(open("k.cl", encoding="utf-8").read())
    y, a = buffer(np.zeros(1 << 18, np.int32)), buffer(np.arange(1 << 18, dtype=np.int32))
    for step in range(3):
        second = y if sys.argv[1] == "overlapping" and step == 1 else a
        launch(program, "sums", (64,), (8,), y, second, np.int32(4096), np.int32(step))
    if sys.argv[1] == "all":
        floats = np.linspace(1, 2, 1 << 14, dtype=np.float32)
        launch(program, "cubes", floats.shape, (256,), buffer(floats), buffer(floats))
        launch(program, "lonely", (1 << 18,), (1,), y)
        launch(program, "lonely", (1 << 10,), (1,), y)
        launch(program, "idle", (1 << 18,), (1,), y, a)
        one = cl.Buffer(context, cl.mem_flags.USE_HOST_PTR, hostbuf=np.zeros(64, np.int32)[:1])
        launch(program, "overruns", (1 << 18,), (1,), y, one, buffer(np.zeros(1, np.int32)))
        launch(program, "late", (1 << 18,), (1,), y, np.int32(0))
        launch(program, "late", (1 << 10,), (1,), y, np.int32(1))
        launch(program, "flags", (1 << 12,), (1,), y, buffer(np.zeros(1 << 12, np.int32)))
    result = np.empty(64, np.int32)
    cl.enqueue_copy(queue, result, y)
    print(result.tolist())
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("tune") / "a folder"
    path.mkdir()
    (path / "k.cl").write_bytes(SOURCE.encode())
    checkpointed("trace", [*script(HOST), "all"], cwd=path)
    return path


def tuned(folder, kernel, *flags, trace="trace"):
    """No load on the machine uses up its time, so each search is whole."""
    words = ("tune", trace, "-k", kernel, "--time", "150", "--format", "json", *flags)
    [found] = json.loads(clprof(*words, cwd=folder).stdout)["kernels"]
    return found


def ids(changes):
    return {one["id"] for one in changes}


@pytest.fixture(scope="module")
def sums(folder):
    return tuned(folder, "sums", "-o", "out")


def test_the_patch_applies_to_the_users_file_and_the_application_gives_the_same(folder, sums, tmp_path):
    assert "possible-aliasing" in ids(sums["changes"])
    assert (sums["output"], sums["patch"]) == ("identical", "out/sums.patch")
    assert "never overlap, as in all 3 recorded launches" in (folder / sums["patch"]).read_text()
    shutil.copy(folder / "k.cl", tmp_path)
    run(["patch", "-p1", "-i", folder / sums["patch"]], cwd=tmp_path)
    patched = (tmp_path / "k.cl").read_bytes()
    assert patched.count(b"\n") == patched.count(b"\r\n")
    assert patched.partition(b"kernel void cubes")[2] == SOURCE.encode().partition(b"kernel void cubes")[2]
    [whole] = (folder / "out").glob("sources/*/tuned.cl")
    assert whole.read_bytes() == patched.replace(b"\r", b"") != whole.with_name("original.cl").read_bytes()
    assert (
        run([*script(HOST), "sums"], cwd=tmp_path).stdout == run([*script(HOST), "sums"], cwd=folder).stdout
    )


def test_reports_carry_the_gain_and_the_patch_without_a_device(folder, sums):
    printed = clprof(
        "report", "trace", "--format", "json", cwd=folder, env={"OCL_ICD_VENDORS": "/nonexistent"}
    )
    [finding] = [one for one in json.loads(printed.stdout)["findings"] if one["id"] == "possible-aliasing"]
    assert (finding["file"], finding["kernel"]) == ("k.cl", "sums")
    assert finding["speed_up"] > 1
    assert finding["measured_saving_ns"] > 0
    assert (folder / finding["patch"]).read_bytes() == (folder / sums["patch"]).read_bytes()
    html.write(pyanalysis.analyse(folder / "trace"), page := io.StringIO())
    assert '<span class="added">+' in page.getvalue()
    assert "// &lt;b&gt;&#233;" in page.getvalue()


def test_one_overlapping_launch_without_a_checkpoint_rules_out_restrict(folder):
    checkpointed("overlap", [*script(HOST), "overlapping"], "--launch-count", "1", cwd=folder)
    found = tuned(folder, "sums", trace="overlap")
    assert found["tried"]
    assert "possible-aliasing" not in ids(found["tried"])
    assert "Arguments 0 and 1 overlap in a recorded launch" in found["notes"][0]


def test_pow_is_offered_with_its_error_and_taken_only_under_a_tolerance(folder):
    exact = tuned(folder, "cubes")
    assert exact["output"] == "identical"
    assert "costly-operation" not in ids(exact["changes"])
    [offer] = [one for one in exact["offers"] if one["id"] == "costly-operation"]
    assert 0 < offer["error"]["relative"] < 1e-6
    rounded = tuned(folder, "cubes", *offer["tolerance"].split())
    assert rounded["output"] == "within-tolerance"
    assert "a[get_global_id(0)] * a[get_global_id(0)] * a[get_global_id(0)]" in rounded["diff"]


def test_a_faster_patch_is_kept_when_a_slower_result_takes_its_place(folder, tmp_path):
    shutil.copytree(folder / "trace", trace := tmp_path / "trace", ignore=shutil.ignore_patterns("tuning"))
    fast = tuned(folder, "cubes", "--rtol", "1e-5", trace=trace)
    patch = Path(fast["patch"]).read_text()
    result = clprof("tune", trace, "-k", "cubes", "--time", "150", cwd=folder)
    (kept,) = trace.glob("tuning/earlier/cubes-*/cubes.patch")
    assert kept.read_text() == patch
    assert str(kept.parent) in result.stderr


def test_results_that_differ_only_in_their_sizes_are_told_apart():
    def resized(speed_up, items):
        step = Step("parameters", "Change its sizes", speed_up, "", None, False, True, None, None)
        launch = LaunchChange((1024,), (1,), (1024,), (items,), {})
        return TunedKernel(
            "k", "id", (1024,), (items,), speed_up=speed_up, changes=(step,), launches=(launch,)
        )

    assert resized(50, 256).outdoes(resized(4, 4))
    assert not resized(4, 4).outdoes(resized(50, 256))
    assert not resized(50, 256).outdoes(resized(49, 256))


def test_a_local_size_of_one_is_cured_on_the_host_for_every_shape(folder):
    found = tuned(folder, "lonely")
    assert (ids(found["changes"]), found["patch"], found["checkpoints"]) == ({"work-group-size"}, None, 2)
    assert found["local_size"][0] >= 8
    assert found["launches"][0]["new_local_size"] == found["local_size"]


def test_a_launch_that_leaves_memory_unchanged_proves_no_edit(folder):
    found = tuned(folder, "idle")
    assert ids(found["tried"]) == {"work-group-size"}
    assert "leaves its memory as it found it" in found["notes"][0]
    [stored] = [one for one in pyanalysis.analyse(folder / "trace").tuned if one.kernel == "idle"]
    assert "too-few-work-groups" in stored.settled_advice


def test_of_a_kernel_that_is_not_repeatable_the_result_says_what_was_compared(folder):
    found = tuned(folder, "overruns")
    assert (found["output"], ids(found["tried"])) == ("not-repeatable", {"work-group-size"})
    assert "All its memory was compared, except that of argument 2." in " ".join(found["notes"])


def test_a_winner_that_fails_on_another_checkpoint_is_dropped(folder):
    found = tuned(folder, "late")
    assert (found["changes"], found["speed_up"], found["local_size"]) == ([], 1, [1])
    assert any(note.startswith("Dropped, since it fails on launch 1") for note in found["notes"])


def test_zeros_do_not_prove_another_local_size_for_a_result_of_each_group(folder):
    found = tuned(folder, "flags")
    assert "work-group-size" not in ids(found["tried"])
    assert "writes one value at most to `bad`" in found["notes"][0]


def test_a_tile_keeps_its_size_if_another_program_has_the_same_macro(tmp_path):
    host = script("""
        common = "#define SIDE 8\\n"
        tiled = "kernel void %s(global int *y) { local int t[SIDE]; *t = 1; y[get_global_id(0)] += *t; }"
        for name in ("first", "second"):
            launch(build(common + tiled % name), name, (64,), (8,), buffer(np.arange(64, dtype=np.int32)))
    """)
    checkpointed("trace", host, cwd=tmp_path)
    assert "work-group-size" not in ids(tuned(tmp_path, "first")["tried"])


def test_run_tries_changes_unless_it_is_given_no_time_for_them(tmp_path):
    host = script("""
        program = build("kernel void few(global int *y) { y[get_global_id(0)] += 1; }")
        kernel, y = cl.Kernel(program, "few"), buffer(np.zeros(1 << 18, np.int32))
        kernel.set_arg(0, y)
        # With one launch, a delay in it would leave the gain too small a share to be shown.
        for _ in range(100):
            cl.enqueue_nd_range_kernel(queue, kernel, (1 << 18,), (1,))
        queue.finish()
    """)
    report = clprof("run", "-o", "trace", "--tune-time", "150", "--", *host, cwd=tmp_path).stderr
    assert "as fast, identical output" in " ".join(report.split())
    findings = pyanalysis.analyse(tmp_path / "trace").findings
    assert [(one.id, one.applies_to) for one in findings if one.speed_up] == [("work-group-size", "device")]
    assert [one.applies_to for one in findings if one.id == "partial-wave"] == ["sm_90"]
    clprof("run", "-o", "untuned", "--tune-time", "0", "--", *host, cwd=tmp_path)
    assert not (tmp_path / "untuned/tuning").exists()
    assert "work-group-size" not in clprof("diff", "trace", "untuned", cwd=tmp_path).stdout


def test_advice_that_was_tried_is_dropped_if_it_is_about_this_device(folder):
    report = pyanalysis.analyse(folder / "trace")
    kernel = report.kernels[0]
    advice = [
        Finding(id=rule, kernel_id=kernel.id, evidence="", change="", origin="model")
        for rule in ("too-few-work-groups", "register-limited", "divergent-branch")
    ]
    tried = TunedKernel(
        kernel.name,
        kernel.id,
        (1,),
        None,
        kernel.device,
        settled_advice=("too-few-work-groups", "register-limited"),
    )
    modelled = [replace(one, applies_to="sm_90") for one in advice]
    assert with_trials(advice, report, [tried]) == advice[2:]
    assert with_trials(modelled, report, [tried]) == modelled
    assert with_trials(advice, report, [replace(tried, device="another")]) == advice


def test_an_offer_claims_only_what_the_taken_changes_leave_of_the_replayed_time(folder):
    report = pyanalysis.analyse(folder / "trace")
    kernel = report.kernels[0]
    offer = Offer("fast-math", "Relax it", 2, "", Error(), "--rtol 1e-6")
    # In replay it went from 400 ns to 100, however much longer a busy application took.
    tried = TunedKernel(kernel.name, kernel.id, (1,), None, kernel.device, speed_up=4, saving_ns=300)
    [found] = with_trials([], report, [replace(tried, offers=(offer,))])
    assert found.estimated_saving_ns == 50


def test_making_a_gpus_context_takes_nothing_from_any_kernels_time(folder, tmp_path, monkeypatch):
    clock, given_s = SimpleNamespace(now_s=0), []

    def call(_bench, job, *_):
        """The first context takes a second, as on an H100."""
        if job is not connect:
            return SimpleNamespace(same_device=True, device="H100")
        taken_s = 0 if given_s else 1
        clock.now_s += taken_s
        return taken_s

    def within(_bench, seconds):
        given_s.append(seconds)
        clock.now_s += seconds
        raise ReplaySkipped("its time is up")

    for module in (session, tuner):
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: clock.now_s))
    monkeypatch.setattr(Bench, "call", call)
    monkeypatch.setattr(Bench, "within", within)
    trace = TraceReader(shutil.copytree(folder / "trace", tmp_path / "trace"))
    analysis = analyse(Analyser(trace), Modelling())
    list(session.tune(trace, analysis, subjects(trace, analysis, "sums") * 2, tuner.Plan(), 5))
    assert given_s == [3, 2]


def test_a_damaged_result_is_left_out_with_a_note(folder, sums, tmp_path):
    trace = shutil.copytree(folder / "trace", tmp_path / "trace")
    path = trace / "tuning" / f"{sums['kernel_id']}.json"
    stored = json.loads(path.read_text())
    del stored["checksum"]
    for damage in ({"file_stem": "../x"}, {"speed_up": 0}, {"changes": [{}]}, {"notes": 3}):
        path.write_text(json.dumps(stored | damage))
        report = pyanalysis.analyse(trace)
        assert "sums" not in {one.kernel for one in report.tuned}
        assert any(path.name in note.message for note in report.notes)
    path.unlink()
    path.mkdir()
    assert any(path.name in note.message for note in pyanalysis.analyse(trace).notes)
    shutil.rmtree(path.parent)
    path.parent.touch()
    assert any("all tuning is left out" in note.message for note in pyanalysis.analyse(trace).notes)
    assert "no folder that it can write" in clprof("tune", trace, status=1).stderr


def test_an_original_that_is_far_slower_than_in_the_application_gets_a_note():
    (note,) = account.slower_than_recorded(4_130_000, 1_550_000)
    assert "takes 4.13 ms here, and took 1.55 ms in the application" in note
    for replay_ns, recorded_ns in ((1_600_000, 1_550_000), (9000, 5000), (4_130_000, None)):
        assert not list(account.slower_than_recorded(replay_ns, recorded_ns))


@pytest.mark.parametrize(
    ("old", "new", "warns"), [(None, (64,), True), ((32,), (64,), True), ((64,), (8,), False)]
)
def test_a_host_change_says_where_it_could_break_another_run(old, new, warns):
    subject = SimpleNamespace(shares_program=False, geometries=[None], namesakes=())
    choice = SimpleNamespace(options="-cl-nv-maxrregcount=255", changes=())
    option, size = account._host_changes(subject, choice, [LaunchChange((256,), old, (256,), new, {})])
    assert "on NVIDIA alone" in option
    assert ("must stay a multiple" in size) == warns
