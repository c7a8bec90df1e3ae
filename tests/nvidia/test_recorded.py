"""What a GPU's counts, samples and counters say of the kernels of bottlenecks.cl. The saved ones are an H100's."""

import json

import pytest

from tests.nvidia.recording import line_with, record_and_replay, unpack
from tests.support import clprof

WAVES = 2**18 // 32


@pytest.fixture(scope="module", params=["saved", pytest.param("fresh", marks=pytest.mark.gpu)])
def recorded(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("nvidia")
    if request.param == "saved":
        return unpack(folder)
    record_and_replay(folder / "trace")
    return folder / "trace"


@pytest.fixture(scope="module")
def report(recorded):
    return json.loads(clprof("report", recorded, "--format", "json").stdout)


@pytest.fixture(scope="module")
def profiles(report):
    return {one["kernel"]: one for one in report["profiles"]}


def sectors(profile):
    return sum(profile["coalescing"][f"{kind}_transactions"] for kind in ("load", "store", "other"))


@pytest.mark.parametrize(
    ("kernel", "cause", "line"),
    [
        ("gather", "memory-latency", line_with("// memory-latency")),
        ("stream", "dram-bandwidth", line_with("// dram-bandwidth")),
        ("serial", "barrier", line_with("// barrier")),
        ("tickets", "atomics", line_with("// atomics")),
        ("doubles", "pipe", line_with("0.25 + 1; // pipe")),
        ("integers", "pipe", line_with("| 5); // pipe")),
        ("tiny", "too-little-work", line_with("// too-little-work")),
        ("one_bank", "local-memory", line_with("// local-memory")),
    ],
)
def test_each_kernel_gets_its_planted_bottleneck_and_line(profiles, kernel, cause, line):
    found = profiles[kernel]["bottleneck"]
    assert (found["cause"], found["line"]) == (cause, line)
    assert f":{line}" in found["message"]


@pytest.mark.parametrize(
    ("kernel", "words"),
    [
        ("doubles", "Double-precision arithmetic"),
        ("integers", "Integer arithmetic"),
        ("serial", "for one work-item's loop"),
        ("private_array", "private array"),
    ],
)
def test_the_bottleneck_is_told_in_words(profiles, kernel, words):
    assert words in profiles[kernel]["bottleneck"]["message"]


@pytest.mark.parametrize(
    ("kernel", "marker", "reason"),
    [("gather", "// memory-latency", "global-memory"), ("serial", "// barrier", "barrier")],
)
def test_a_stall_is_charged_to_what_is_waited_for_not_to_the_line_that_waits(
    profiles, kernel, marker, reason
):
    top = profiles[kernel]["time_by_line"][0]
    assert (top["line"], next(iter(top["stalls"]))) == (line_with(marker), reason)
    assert top["fraction"] > 0.7 > top["sampled_fraction"]


def test_charging_stalls_elsewhere_loses_no_sample(profiles):
    for profile in profiles.values():
        for key in ("fraction", "sampled_fraction"):
            assert sum(one[key] for one in profile["time_by_line"]) == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("kernel", ["gather", "stream", "serial", "doubles", "fields", "private_array"])
def test_sectors_of_the_compiled_code_are_the_hardwares(profiles, kernel):
    profile = profiles[kernel]
    assert profile["coalescing"]["basis"] == "compiled"
    assert [one["model"] for one in profile["comparisons"] if one["figure"] == "sectors"] == [
        sectors(profile)
    ]
    assert sectors(profile) == profile["hardware"]["global_sectors"]


def test_each_access_of_a_line_gets_its_own_sectors_and_only_true_waste_a_finding(report, profiles):
    loads = [one for one in profiles["fields"]["lines"] if one["kind"] == "load"]
    by_argument = {name: [one for one in loads if one["argument"] == name] for name in ("pairs", "rows")}
    totals = {
        name: [sum(one[key] or 0 for one in same) for key in ("transactions", "excess_transactions")]
        for name, same in by_argument.items()
    }
    assert totals == {"pairs": [16 * WAVES, 0], "rows": [32 * WAVES, 28 * WAVES]}
    (finding,) = [
        one for one in report["findings"] if (one["kernel"], one["id"]) == ("fields", "uncoalesced-access")
    ]
    assert "rows" in finding["message"]


def test_instructions_are_counted_by_kind(profiles):
    kinds = {name: one["instructions"]["by_kind"] for name, one in profiles.items()}
    assert kinds["doubles"]["double"] == pytest.approx(2 * 2000 * WAVES, rel=0.001)
    assert (kinds["integers"]["single"], kinds["integers"]["double"]) == (0, 0)
    assert kinds["integers"]["integer"] > 3 * 2000 * WAVES
    assert kinds["private_array"]["special"] == 100 * WAVES
    assert kinds["private_array"]["private"] > 100 * WAVES


def test_the_hardware_overrules_a_load_that_the_assembler_keeps_in_a_register(profiles):
    profile = profiles["kept_in_registers"]
    assert sectors(profile) == pytest.approx(profile["hardware"]["global_sectors"], rel=0.001)


def test_bank_conflicts_are_a_finding_only_where_the_hardware_counted_them(report, profiles):
    (modelled,) = [one for one in profiles["widened"]["comparisons"] if one["figure"] == "bank_conflicts"]
    assert modelled["model"] > 10 * modelled["hardware"]
    assert {one["kernel"] for one in report["findings"] if one["id"] == "bank-conflict"} == {"one_bank"}


def test_annotate_sets_stalls_and_machine_code_beside_the_source(recorded):
    shown = clprof("annotate", recorded, "-k", "gather", "--asm", env={"COLUMNS": "200"}).stdout
    after = shown.partition("float value = in[at];")[2].partition("at = (at *")[0]
    assert "LDG" in after
    assert "global-memory" in after
