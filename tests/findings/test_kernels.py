"""Each rule fires on a real launch that has its fault, and not on the same launch fixed."""

import csv
import io
import shutil
from dataclasses import fields, replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pytest

import pyanalysis
from pyanalysis import findings
from pyanalysis.analysis.profiles import with_figures
from pyanalysis.profile.counters import HardwareFigures
from pyanalysis.report import csv as csv_report
from pyanalysis.report.html import tiles
from pyanalysis.sections.counters.analysis import compare
from pyanalysis.sections.occupancy.tail_effect import tail_effect
from pyanalysis.sections.roofline.bounds import size_warning
from pyanalysis.sections.roofline.tables import Peaks
from pyanalysis.trace.kernels import Device
from pyanalysis.trace.schema.checkpoint import CHECKPOINTS
from pyanalysis.trace.storage.writer import write_table
from tests.support import ROOT, clprof, python, record, run

KERNELS = Path(__file__).with_name("kernels.cl")
ITEMS = 256 * 256

# Each case has a range of its own, since findings are merged within a kernel and shape.
HOST = f"""
import numpy as np, pyopencl as cl
context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
program = cl.Program(context, open({str(KERNELS)!r}).read()).build()
kernels = {{kernel.function_name: kernel for kernel in program.all_kernels()}}
data = np.ones({ITEMS} + 256, np.float32)
out, source, fixed = (
    cl.Buffer(context, flags | cl.mem_flags.COPY_HOST_PTR, hostbuf=data)
    for flags in (cl.mem_flags.READ_WRITE, cl.mem_flags.READ_WRITE, cl.mem_flags.READ_ONLY)
)
for name in ("uncoalesced", "banks", "banks_fixed"):
    kernels[name](queue, (256, 256), (16, 16), out, source)
for items, local, offset in (({ITEMS}, 256, 1), ({ITEMS}, 256, 0), (48 * 64, 48, 0), (256, 256, 0)):
    kernels["copy"](queue, (items,), (local,), out, source, np.int32(offset))
for run in (1, 64):
    kernels["divergent"](queue, ({ITEMS},), (256,), out, source, np.int32(run))
for local, local_bytes in ((64, 1024), (256, 48 * 1024)):
    kernels["innocent"](queue, ({ITEMS},), (local,), out, source, cl.LocalMemory(local_bytes))
for target in (fixed, source):
    kernels["scribble"](queue, ({ITEMS},), (256,), out, target)
queue.finish()
"""

BY_SIZE = {"too-small-to-measure", "too-few-work-groups"}
BY_THE_MACHINE = {*BY_SIZE, "cache-stride", "not-vectorised", "costly-operation"}
"""Whether these fire depends on the cores, caches and clock of the machine that runs the test."""


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    path = tmp_path_factory.mktemp("findings") / "trace"
    record(path, python(HOST), "--launch-count", "100")
    clprof("replay", path, "--all", "--sections", "occupancy,timing,accesses,roofline")
    return path


@pytest.fixture(scope="module")
def report(trace):
    return pyanalysis.analyse(trace, arch="sm_90")


def launch(report, kernel, index):
    (profile,) = (one for one in report.profiles if (one.kernel, one.launch_index) == (kernel, index))
    assert (profile.replay.status, bool(profile.lines)) == ("identical", True)
    return profile


def found(profile, ignoring=BY_THE_MACHINE):
    return {one.id: one for rule in findings.KERNEL_RULES for one in rule(profile) if one.id not in ignoring}


def marked_line(rule):
    return next(
        number for number, line in enumerate(KERNELS.read_text().splitlines(), 1) if line.endswith(rule)
    )


@pytest.mark.parametrize(
    ("rule", "faulty", "fixed", "words"),
    [
        ("uncoalesced-access", ("uncoalesced", 0), ("banks_fixed", 0), ["`out` 1,024 bytes apart", "tile"]),
        ("bank-conflict", ("banks", 0), ("banks_fixed", 0), ["`tile`", "8-way", "from 16 to 17"]),
        ("misaligned-access", ("copy", 0), ("copy", 1), ["`in` from 4 bytes", "5 sectors a request where 4"]),
        ("divergent-branch", ("divergent", 0), ("divergent", 1), ["100% of the time", "50% of its lanes"]),
        ("write-to-read-only", ("scribble", 0), ("scribble", 1), ["`in` (argument 1)"]),
    ],
)
def test_a_fault_in_a_line_is_found_there_and_gone_once_fixed(report, rule, faulty, fixed, words):
    about_faulty = found(launch(report, *faulty))
    assert about_faulty.keys() == {rule}
    assert about_faulty[rule].line == marked_line(rule)
    assert all(word in about_faulty[rule].message for word in words), about_faulty[rule].message
    assert found(launch(report, *fixed)) == {}


def test_a_stencil_a_broadcast_and_a_tree_reduction_get_no_advice(report):
    assert found(launch(report, "innocent", 0)) == {}


def test_a_local_size_that_leaves_lanes_idle_is_a_partial_wave(report):
    assert "25% of the lanes" in found(launch(report, "copy", 2))["partial-wave"].message
    assert "partial-wave" not in found(launch(report, "copy", 1))


def test_much_local_memory_limits_occupancy(report):
    about_large = found(launch(report, "innocent", 1))
    assert about_large.keys() == {"local-memory-limited"}
    assert "Occupancy is 50%" in about_large["local-memory-limited"].message


@pytest.mark.parametrize(("registers", "fires"), [(128, True), (32, False)])
def test_many_registers_limit_occupancy(trace, registers, fires):
    about = found(launch(pyanalysis.analyse(trace, arch="sm_90", registers=registers), "copy", 1))
    assert about.keys() == ({"register-limited"} if fires else set())
    assert not fires or "80 registers instead of 128" in about["register-limited"].message


@pytest.mark.parametrize(("index", "groups", "fires"), [(3, 1, True), (1, 256, False)])
def test_one_work_group_is_too_few_and_too_small_to_measure(report, index, groups, fires):
    profile = launch(report, "copy", index)
    assert profile.rounds.work_groups == groups
    fill = tail_effect(Device(1, "CPU", type=2, compute_units=8), groups, None, None)
    size = size_warning(groups * 256, 100_000, Peaks("CPU", empty_launch_ns=2000), fill)
    assert found(replace(profile, rounds=fill, size=size), ignoring=BY_THE_MACHINE - BY_SIZE).keys() == (
        BY_SIZE if fires else set()
    )


def test_few_work_groups_that_run_for_a_second_are_not_too_small_to_measure(report):
    fill = tail_effect(Device(1, "CPU", type=2, compute_units=8), 1, None, None)
    size = size_warning(256, 10**9, Peaks("CPU", empty_launch_ns=2000), fill)
    profile = with_figures(replace(launch(report, "copy", 3), rounds=fill, size=size))
    assert found(profile, ignoring=BY_THE_MACHINE - BY_SIZE).keys() == {"too-few-work-groups"}
    assert "to mean much" not in pyanalysis.to_text(replace(report, profiles=(profile,), findings=()))


def test_errors_come_first_and_each_rule_has_a_section_in_the_manual(report):
    assert report.findings[0].id == "write-to-read-only"
    assert report.findings[-1].applies_to == "sm_90"
    manual = (ROOT / "docs" / "findings.md").read_text()
    for rule in (*findings.KERNEL_RULES, *findings.HOST_RULES):
        assert f"\n### {rule.__name__.replace('_', '-')}\n" in manual


def test_the_text_gives_three_figures_and_the_worst_line_with_its_source(trace):
    page = " ".join(clprof("report", trace, "-k", "uncoalesced").stdout.split())
    for words in ("throughput", "loads 100%, stores 25%", "occupancy at most 100%", "modelled for sm_90"):
        assert words in page
    assert f":{marked_line('uncoalesced-access')} out[x * N + y] = in[y * N + x];" in page
    assert "clprof annotate" in page


def test_a_profile_in_json_has_the_promised_keys(report):
    document = pyanalysis.to_dict(report)
    profile = next(one for one in document["profiles"] if one["kernel"] == "uncoalesced")
    promised = {
        "replay": "status reason instrumented_status origin",
        "throughput": "bytes_read bytes_written flops bytes_per_second fraction_of_peak origin",
        "coalescing": "arch load_efficiency store_efficiency load_transactions store_transactions origin",
        "occupancy": "arch theoretical waves max_waves limiters is_upper_bound origin",
        "resources": "registers local_bytes origin",
    }
    own = "kernel_id pid launch_index global_size local_size local_size_source device_ns"
    own += " sampled_fraction counters"
    assert set(own.split()) <= profile.keys()
    for name, keys in promised.items():
        assert set(keys.split()) <= profile[name].keys()
    line = "file line column kind space argument efficiency bank_conflict_ways origin"
    assert set(line.split()) <= profile["lines"][0].keys()
    assert {"id", "kernel", "file", "line", "message"} <= document["findings"][0].keys()
    assert (profile["throughput"]["bytes_read"], profile["local_size"]) == (4 * ITEMS, [16, 16])


def example(name, *words, **options):
    return run([*python(ROOT / "examples" / f"{name}.py"), *words], **options).stdout


def test_the_examples_of_the_python_interface_run(trace):
    assert f":{marked_line('uncoalesced-access')}\t25.0%\tout[x * N + y]\n" in example("hottest_lines", trace)
    counts = dict(line.split("\t")[:2] for line in example("launch_times", trace).splitlines())
    assert (counts["copy"], counts["banks"]) == ("4", "1")
    assert example("fail_on_findings", trace, "bank-conflict", status=1).startswith("bank-conflict: banks: ")


def test_the_code_in_the_manual_of_the_python_interface_runs(trace, monkeypatch, capsys):
    monkeypatch.chdir(trace.parent)
    exec((ROOT / "docs" / "python.md").read_text().split("```python")[1].split("```")[0], {})
    assert "stride 1,024 bytes" in capsys.readouterr().out


def test_the_report_says_what_share_was_profiled_and_how_to_get_the_rest(trace, report, tmp_path):
    copy = shutil.copytree(trace, tmp_path / "trace")
    missing = launch(report, "copy", 2)
    shutil.rmtree(next(copy.glob(f"*/replays/{missing.checkpoint}")))
    partial = pyanalysis.analyse(copy)
    kernel = partial.kernel(missing.kernel_id)
    assert report.kernel(missing.kernel_id).profiled_fraction == 1
    assert kernel.profiled_fraction == pytest.approx(1 - missing.application_ns / kernel.device_ns)
    assert [one.command for one in partial.suggestions] == [f"clprof replay {copy} -k copy"]

    (pending,) = (
        one for one in pyanalysis.to_dict(partial)["profiles"] if one["replay"]["status"] == "pending"
    )
    assert (pending["device_ns"], pending["throughput"]["bytes_read"], pending["coalescing"]["arch"]) == (
        None,
    ) * 3

    (path,) = copy.glob("*/checkpoints*.arrows")
    taken = pa.ipc.open_stream(path.read_bytes()).read_all()
    path.unlink()
    write_table(path.parent, CHECKPOINTS, taken.filter(pc.field("id") != missing.checkpoint))
    (suggestion,) = pyanalysis.analyse(copy).suggestions
    assert suggestion.command.startswith("clprof run -k copy --launch-skip 2 --launch-count 1 -- ")


def with_hardware(report, counters=(), **figures):
    profile = launch(report, "uncoalesced", 0)
    unknown = dict.fromkeys(field.name for field in fields(HardwareFigures))
    hardware = HardwareFigures(
        **unknown | {"pipes": {}, "stalls": {}, "l2_hit_rate_corrected": False, **figures}
    )
    comparisons = compare(hardware, profile)
    profile = replace(profile, hardware=hardware, comparisons=comparisons, counters=dict(counters))
    return replace(report, profiles=(with_figures(profile),))


def test_hardware_figures_stand_beside_the_model_and_a_disagreement_is_flagged(report):
    shown = with_hardware(report, global_sectors=2 * 40_960, achieved_occupancy=0.78)
    page = " ".join(pyanalysis.to_text(shown).split())
    assert "overall coalescing 20% (model 40%), achieved occupancy 78%" in page
    assert "disagrees The hardware moved 40,960 more sectors" in page
    sheet = io.StringIO()
    csv_report.write(shown, sheet, table="comparisons")
    sectors, coalescing = csv.DictReader(sheet.getvalue().splitlines())
    assert (sectors["model"], sectors["hardware"], sectors["agrees"]) == ("40960", "81920", "false")
    assert float(coalescing["hardware"]) == pytest.approx(0.2)


def test_a_counter_that_was_asked_for_by_name_is_shown_beside_the_derived_figures(report):
    counters = {"sm__inst_executed.sum": 5, "sm__warps_launched.sum": 4096}
    beside, alone = (
        " ".join(pyanalysis.to_text(with_hardware(report, counters, achieved_occupancy=share)).split())
        for share in (0.78, None)
    )
    assert "achieved occupancy 78% counters sm__warps_launched.sum 4,096" in beside
    assert "hardware sm__inst_executed.sum 5, sm__warps_launched.sum 4,096" in alone


@pytest.mark.parametrize("corrected", [True, False])
def test_a_hit_rate_that_is_not_the_counters_own_says_so(report, corrected):
    shown = with_hardware(report, l2_hit_rate=0.5, l2_hit_rate_corrected=corrected)
    (tile,) = tiles.of_profile(shown.profiles[0], from_hardware=True).values()
    assert ("corrected" in pyanalysis.to_text(shown), "corrected" in tile.caption) == (corrected, corrected)


def test_source_line_with_several_wasteful_accesses_is_shown_once(tmp_path):
    host = """
import pyopencl as cl
context = cl.create_some_context(interactive=False)
queue, data = cl.CommandQueue(context), cl.Buffer(context, cl.mem_flags.READ_WRITE, 4096 * 64 * 4)
source = "kernel void drift(global int *p) { size_t i = 64 * get_global_id(0); p[i] += p[i + 32]; }"
cl.Program(context, source).build().drift(queue, (4096,), (64,), data).wait()
"""
    record(tmp_path / "trace", python(host), "--checkpoint")
    clprof("replay", tmp_path / "trace")
    text = clprof("report", tmp_path / "trace", "--all", "--arch", "sm_90").stdout.partition("Findings")[0]
    assert [
        text.count(words) for words in ("p[i] += p[i + 32]", "load of p: stride", "store of p: stride")
    ] == [1] * 3
