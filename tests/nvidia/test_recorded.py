"""What a GPU's counts, samples and counters say of the kernels of bottlenecks.cl.

The saved recording is an H100's.
"""

from dataclasses import replace

import pytest

import pyanalysis
from pyanalysis.sections.compiled.sectors import in_place_of_model
from pyanalysis.sections.compiled.tables import ACCESSES
from pyanalysis.sections.counters.tables import COUNTER_PASSES, COUNTERS
from pyanalysis.sections.samples import bottleneck
from pyanalysis.trace.storage.writer import table_of, write_table
from tests.nvidia.recording import line_with, record_and_replay, unpack
from tests.support import clprof, json_report

WAVES = 2**18 // 32


@pytest.fixture(
    scope="module", params=["saved", pytest.param("fresh", marks=[pytest.mark.gpu, pytest.mark.idle_gpu])]
)
def recorded(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("nvidia")
    if request.param == "saved":
        return unpack(folder)
    record_and_replay(folder / "trace")
    return folder / "trace"


@pytest.fixture(scope="module")
def report(recorded):
    return json_report(recorded)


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


def profile_of(trace, kernel):
    return next(one for one in pyanalysis.analyse(trace).profiles if one.kernel == kernel)


def test_without_counters_conflicts_that_the_compiler_ended_are_still_no_finding(tmp_path):
    trace = unpack(tmp_path)
    for folder in trace.glob("*/replays/*"):
        for table in (COUNTERS, COUNTER_PASSES):
            write_table(folder, table, table_of(table, []))
    assert profile_of(trace, "widened").banks.conflicts > 0
    assert {one.kernel for one in pyanalysis.analyse(trace).findings if one.id == "bank-conflict"} == {
        "one_bank"
    }


def test_instructions_of_one_wasteful_access_do_not_excuse_each_other(recorded):
    # Were `pairs[2 * i + k]` one access in a loop that is unrolled, each trip would waste half its sectors.
    profile = profile_of(recorded, "fields")
    first = next(one for one in profile.lines if one.argument == "pairs")
    looped = replace(profile, lines=(replace(first, needed_per_request=8, fewest_per_request=4),))
    counted = in_place_of_model(looped, profile.architecture, profile.tables.rows(ACCESSES), by_line=True)
    (access,) = (one for one in counted.lines if one.argument == "pairs")
    assert (access.transactions, access.excess_transactions) == (16 * WAVES, 8 * WAVES)


def test_a_kernel_whose_arithmetic_was_not_counted_is_not_said_to_be_far_from_both_roofs(profiles):
    assert "floating-point rate is not known" in profiles["doubles"]["roofline"]["message"]
    assert "Neither roof" in profiles["one_bank"]["roofline"]["message"]


def test_arithmetic_that_is_spread_over_many_lines_is_not_said_to_be_mostly_on_one(recorded):
    profile = profile_of(recorded, "doubles")
    assert "most of it at" in profile.bottleneck.message
    code = tuple(replace(one, line=1 + index % 5) for index, one in enumerate(profile.machine_code))
    assert "the largest part at" in bottleneck.find(replace(profile, machine_code=code), None).message
