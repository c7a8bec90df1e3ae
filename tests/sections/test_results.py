"""Each section's results stand until that section does as well again."""

import csv
import json
import re
import shutil
from dataclasses import replace

import pytest

import pyanalysis
from pyanalysis.device.request import Settings
from pyanalysis.replay.results import save
from pyanalysis.sections.counters.analysis import raw_counters
from pyanalysis.sections.counters.collect import Rows
from pyanalysis.sections.section import Collected
from pyanalysis.trace import results
from pyanalysis.trace.schema.replay import PASS_KINDS
from pyanalysis.trace.storage.streams import TableFolder
from pyanalysis.trace.storage.writer import write_table
from tests.replay.helper import by_name, checkpointed, script
from tests.support import DATA, ROOT, clprof, json_report, run

HOST = """
    program = build('''kernel void spread(global float *a) {
        for (volatile int i = 0; i < 3000; i++);
        #ifdef HANGS
        while (*(volatile global float *)a >= 0);
        #endif
        a[2 * get_global_id(0)] += 1;
    }''')
    launch(program, "spread", (4096,), (64,), buffer(np.zeros(8192, np.float32)))
"""
ALL = ["occupancy", "timing", "accesses", "compiled", "counters", "roofline", "samples"]
DRAM = {"dram__bytes_read.sum": 32768, "dram__bytes_write.sum": 32768}


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    path = tmp_path_factory.mktemp("sections") / "trace"
    checkpointed(path, script(HOST))
    return path


@pytest.fixture(scope="module")
def replayed(recorded, tmp_path_factory):
    """With counters, as a GPU would have left them. No device here can read any."""
    path = shutil.copytree(recorded, tmp_path_factory.mktemp("replayed") / "trace")
    clprof("replay", path)
    replay = by_name(path)["spread"].replay
    values = [{"name": name, "value": value, "pass_index": 0} for name, value in DRAM.items()]
    for spec, table in Rows(values, [{"pass_index": 0, "device_ns": 1000}]).tables().items():
        write_table(replay.path, spec, table)
    statuses = results.read_statuses(replay)
    statuses["counters"] = replace(statuses["counters"], status="measured", reason=None)
    results.write(replay.path, statuses, results.read_runs(replay))
    return path


@pytest.fixture
def trace(replayed, tmp_path):
    return shutil.copytree(replayed, tmp_path / "trace")


def profile_of(trace):
    (profile,) = json_report(trace)["profiles"]
    return profile


def by_section(profile, key):
    return {one["name"]: one[key] for one in profile["sections"]}


def test_sections_can_be_run_one_at_a_time(recorded, tmp_path):
    trace = shutil.copytree(recorded, tmp_path / "trace")
    clprof("replay", trace, "--sections", "timing")
    timed = profile_of(trace)
    assert by_section(timed, "status") == dict.fromkeys(ALL, "pending") | {"timing": "identical"}
    assert (timed["device_ns"] > 0, timed["lines"], timed["throughput"]["peak_bytes_per_second"]) == (
        True,
        [],
        None,
    )
    clprof("replay", trace, "--sections", "Accesses, roofline")
    whole = profile_of(trace)
    assert (whole["device_ns"], whole["coalescing"]["load_efficiency"]) == (timed["device_ns"], 0.5)
    assert whole["throughput"]["fraction_of_peak"] > 0
    (row,) = pyanalysis.open(trace).table("verdicts").to_pylist()
    assert (row["status"], row["instrumented_status"]) == ("identical", "identical")


def test_launch_that_was_never_checked_is_timed_whatever_is_asked_for(recorded, tmp_path):
    trace = shutil.copytree(recorded, tmp_path / "trace")
    clprof("replay", trace, "--sections", "accesses")
    assert profile_of(trace)["replay"]["status"] == "identical"


@pytest.mark.parametrize(
    "flags",
    [["--no-instrument"], ["--sections", "timing"], ["--counters", "none"], ["--counters", "basic"], []],
)
def test_replay_of_fewer_sections_keeps_the_others(trace, flags):
    before = profile_of(trace)
    clprof("replay", trace, *flags)
    after = profile_of(trace)
    assert (after["lines"], after["counters"]) == (before["lines"], DRAM)
    passes = pyanalysis.open(trace).passes
    assert passes["index"].to_pylist() == list(range(len(passes)))
    assert passes["kind"].to_pylist().count("instrumented") == 2


def test_replay_that_times_out_keeps_everything_and_says_so(trace):
    before = profile_of(trace)
    words = ("replay", trace, "--sections", "timing,accesses", "--time-limit", "0.01")
    shown = clprof(*words, env={"POCL_EXTRA_BUILD_FLAGS": "-DHANGS"}, status=1).stdout
    assert "did not end within" in shown
    assert "keeps the earlier results of timing" in shown
    assert profile_of(trace) == before


def test_replay_that_loses_the_counters_says_why_it_keeps_the_earlier_ones(trace):
    shown = clprof("replay", trace, "--sections", "timing,counters").stdout
    assert "counters: skipped: they can be read only on NVIDIA's GPUs" in shown
    assert "keeps the earlier results of counters" in shown


def test_replay_whose_output_differs_keeps_the_one_that_was_identical(trace):
    before = profile_of(trace)
    miscompiling = {"POCL_EXTRA_BUILD_FLAGS": "-Dfloat=int"}
    shown = clprof("replay", trace, "--sections", "timing,accesses", env=miscompiling).stdout
    assert "(4096): differs" in shown
    assert "keeps the earlier results of timing, accesses" in shown
    assert profile_of(trace) == before


GPU = results.SectionStatus("timing", device="GPU", same_device=True)
CPU = results.SectionStatus("timing", device="CPU", same_device=False)


@pytest.mark.parametrize(
    ("old", "new", "where", "left"),
    [
        ("identical", "differs", GPU, "identical"),
        ("not-repeatable", "differs", GPU, "not-repeatable"),
        ("differs", "identical", GPU, "identical"),
        ("differs", "failed", GPU, "differs"),
        # One pass that shows a race outweighs any number that did not.
        ("identical", "not-repeatable", GPU, "not-repeatable"),
        # Another device may round differently, and it was asked for.
        ("identical", "differs", CPU, "differs"),
        ("identical", "failed", CPU, "identical"),
    ],
)
def test_worse_output_replaces_a_better_one_only_from_another_device(tmp_path, old, new, where, left):
    folder = TableFolder(tmp_path / "replays" / "1")
    save(folder, GPU, {"accesses": Collected(status=old)}, Settings())
    save(folder, where, {"accesses": Collected(status=new)}, Settings(device=where.device))
    assert results.read_statuses(folder)["accesses"].status == left


@pytest.mark.parametrize(
    ("first", "option", "left"),
    [
        (["dram", "stalls"], None, {"dram": 1, "stalls": 1}),
        (["named"], None, {"named": 1}),
        (["dram"], None, {"dram": 2}),
        (["dram", "stalls"], "basic", {"dram": 2}),
    ],
)
def test_replay_drops_counters_only_when_told_which_to_read(tmp_path, first, option, left):
    folder = TableFolder(tmp_path / "replays" / "1")
    for value, names, counters in ((1, first, "full"), (2, ["dram"], option)):
        tables = Rows([{"name": name, "value": value, "pass_index": 0} for name in names]).tables()
        save(folder, GPU, {"counters": Collected(tables)}, Settings(counters=counters))
    assert raw_counters(folder) == left


@pytest.mark.parametrize("content", [b"not Arrow", b"", None], ids=["damaged", "empty", "missing"])
def test_sections_whose_device_is_lost_are_not_given_another(trace, current_pocl, content):
    before = profile_of(trace)
    clprof("replay", trace, "--device", "cpu", "--sections", "timing", env=current_pocl)
    (path,) = trace.glob("*/replays/*/sections.arrows")
    path.unlink() if content is None else path.write_bytes(content)
    clprof("replay", trace, "--sections", "timing,accesses", env=current_pocl)
    profile = profile_of(trace)
    assert by_section(profile, "device") == dict.fromkeys(ALL) | {"timing": profile["replay"]["device"]}
    assert (profile["lines"], profile["throughput"]["fraction_of_peak"]) == (before["lines"], None)
    assert "roofline on an unknown device" in " ".join(clprof("report", trace).stdout.split())


def test_diff_names_the_sections_that_were_replayed_on_different_devices(replayed, trace, current_pocl):
    assert "figures of" not in clprof("diff", replayed, trace).stdout
    clprof("replay", trace, "--device", "cpu", "--sections", "timing", env=current_pocl)
    old, new = (profile_of(one)["replay"]["device"] for one in (replayed, trace))
    (kernel,) = json.loads(clprof("diff", replayed, trace, "--format", "json").stdout)["kernels"]
    assert kernel["replay_devices"] == {"timing": [old, new]}
    shown = " ".join(clprof("diff", replayed, trace).stdout.split())
    assert f"The timing figures of spread are from {old} in the old trace and {new} in the new." in shown


def test_try_measures_the_original_again_on_another_device(trace, current_pocl):
    # With the stored accesses gone, only a new pass can give the figure.
    (path,) = trace.glob("*/replays/*/instrumentation.arrows")
    path.unlink()
    words = ("try", trace, "-k", "spread", "--sections", "accesses", "--arch", "sm_90", "--format", "json")
    assert json.loads(clprof(*words).stdout)["original"]["coalescing"] is None
    elsewhere = json.loads(clprof(*words, env=current_pocl).stdout)
    assert elsewhere["original"]["coalescing"]["load_efficiency"] == 0.5


def test_recipe_for_a_section_gives_a_figure_and_a_sound_trace(trace, tmp_path):
    recipe = (ROOT / "CONTRIBUTING.md").read_text().partition("## Add a section")[2]
    sections = shutil.copytree(ROOT / "pyanalysis", tmp_path / "pyanalysis") / "sections"
    (sections / "cold").mkdir()
    (sections / "cold/__init__.py").write_text(re.search(r"```python\n(.*?)```", recipe, re.S)[1])
    listing = (sections / "__init__.py").read_text().replace("sections import ", "sections import cold, ")
    (sections / "__init__.py").write_text(listing.replace(".SECTION,\n)", ".SECTION, cold.SECTION)"))
    there = {"env": {"PYTHONPATH": tmp_path}, "cwd": tmp_path}
    clprof("replay", trace, "--sections", "cold", **there)
    report = json.loads(clprof("report", trace, "--format", "json", **there).stdout)
    assert report["profiles"][0]["figures"]["cold_ns"]["value"] > 0
    opened = pyanalysis.open(trace)
    assert set(opened.passes["kind"].to_pylist()) <= set(PASS_KINDS)
    assert not opened.problems


def test_released_trace_has_no_more_sections_than_it_measured(tmp_path):
    run(["tar", "-xf", DATA / "formats/1.tar.xz", "-C", tmp_path])
    # The released replay left an empty table where it could read no counters.
    (folder,) = (tmp_path / "1").glob("*/replays/*")
    for spec, table in Rows([], [{"reason": "No hardware counters: CUPTI is missing."}]).tables().items():
        write_table(folder, spec, table)
    profile = profile_of(tmp_path / "1")
    statuses = by_section(profile, "status")
    assert (statuses["occupancy"], statuses["counters"], statuses["roofline"]) == (
        "partial",
        "pending",
        "measured",
    )
    assert profile["counter_notes"] == ["No hardware counters: CUPTI is missing."]


def test_replay_on_a_machine_without_the_device_replaces_nothing(trace, current_pocl):
    before = profile_of(trace)
    shown = clprof("replay", trace, env=current_pocl).stdout
    assert f"from {before['replay']['device']}" in shown
    assert profile_of(trace) == before


def test_report_says_which_device_each_section_came_from(trace, current_pocl):
    first = profile_of(trace)
    assert first["throughput"]["memory_bytes_basis"] == "dram"
    clprof("replay", trace, "--device", "cpu", "--sections", "timing", env=current_pocl)
    profile = profile_of(trace)
    old, new = first["replay"]["device"], profile["replay"]["device"]
    assert old != new
    assert by_section(profile, "device") == dict.fromkeys(ALL, old) | {"timing": new}
    # One device's time is not held against another's peaks or counters.
    assert (profile["throughput"]["fraction_of_peak"], profile["throughput"]["memory_bytes_basis"]) == (
        None,
        "distinct",
    )
    assert profile["counters"] == DRAM
    for words in (["report"], ["report", "--format", "html"]):
        assert f"counters, roofline, samples on {old}; timing on {new}" in " ".join(
            clprof(*words, trace).stdout.split()
        )
    rows = csv.DictReader(
        clprof("report", trace, "--format", "csv", "--table", "sections").stdout.splitlines()
    )
    assert {row["name"]: row["device"] for row in rows} == by_section(profile, "device")


def test_results_of_a_released_trace_outlive_a_lesser_replay(tmp_path):
    run(["tar", "-xf", DATA / "formats/1.tar.xz", "-C", tmp_path])
    before = profile_of(tmp_path / "1")
    clprof("replay", tmp_path / "1", "--device", "cpu", "--sections", "timing")
    after = profile_of(tmp_path / "1")
    assert after["lines"] == before["lines"] != []
    assert by_section(after, "device")["accesses"] == before["replay"]["device"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--sections", "timing,speed"], f"there is no section 'speed'. Choose from {', '.join(ALL)}."),
        (["--sections", ""], "there is no section ''"),
        (["--sections", "accesses", "--no-instrument"], "leave out all of --sections accesses"),
    ],
)
def test_bad_choice_of_sections_gets_one_sentence(recorded, flags, message):
    assert message in clprof("replay", recorded, *flags, status=2).stderr
