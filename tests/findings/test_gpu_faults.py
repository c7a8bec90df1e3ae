"""NVIDIA's rules, on real counts of faults.cl, with short pieces of machine code and chosen samples."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from pyanalysis import findings
from pyanalysis.profile.instructions import InstructionCounts
from pyanalysis.profile.roofline import Roofline, SizeWarning
from pyanalysis.ptx.opcodes import KINDS
from pyanalysis.sections.accesses.findings.aliasing import possible_aliasing
from pyanalysis.sections.samples import analysis, tables
from pyanalysis.sections.samples.bottleneck import gpu
from pyanalysis.trace.storage.streams import TableFolder
from pyanalysis.trace.storage.writer import table_of, write_table
from tests.findings.faults import FIXED_ITEMS, ITEMS, line_of, profile_of

NO_SCOREBOARDS = 7 << 5 | 7 << 8
SHAPE_NS = 1000


def on_gpu(faults, kernel, items=ITEMS, *, of_roof=0.0, **fields):
    """As if an sm_90 had run it once, for `SHAPE_NS`, and given no samples."""
    profile = profile_of(faults, kernel, items)
    return replace(
        profile,
        **{"sampling": None, "time_by_line": (), "machine_code": (), "bottleneck": None, "rounds": None},
        **{"shape": None, "device_ns": SHAPE_NS, "models_own_device": True, "ran_on_cpu": False},
        sections=tuple(replace(one, same_device=True) for one in profile.sections),
        roofline=Roofline("latency", "memory", of_roof, None, None, None, 1, None, "", "hardware"),
        **fields,
    )


def sampled(profile, folder, *code):
    """Each row is an instruction's line, its text and its samples. There are 100 in all."""
    file = profile.lines[0].file
    rows = {
        tables.SAMPLING: [{"method": "pc-sampling", "instruction_set": "sass", "launches": 1}],
        tables.MACHINE_CODE: [
            {"address": 16 * at, "text": text, "file": file, "line": line, "control": NO_SCOREBOARDS}
            for at, (line, text, _) in enumerate(code)
        ],
        tables.SAMPLES: [
            {"address": 16 * at, "reason": reason, "count": count}
            for at, (*_, samples) in enumerate(code)
            for reason, count in samples.items()
        ],
        tables.SAMPLED_SOURCES: [{"file": file, "text": "\n".join(profile.sources[file]).encode()}],
    }
    for spec, own in rows.items():
        write_table(folder, spec, table_of(spec, own))
    return analysis.with_samples(replace(profile, tables=TableFolder(folder)))


def found(profile):
    return {one.id: one for rule in findings.KERNEL_RULES for one in rule(profile)}


def counted(profile, line, lanes=32, **by_kind):
    counts = InstructionCounts(dict.fromkeys(KINDS, 0) | by_kind, lanes, profile.lines[0].file, line)
    return replace(profile, instructions=counts, instructions_by_line=(counts,))


@pytest.mark.parametrize(
    ("kernel", "text", "stall", "rule", "saving_ns"),
    [
        ("counts", "RED.E.ADD [R2.64], R4", "lg_throttle", "atomic-contention", 800),
        ("counts", "LDG.E R2, [R2.64]", "long_scoreboard", "atomic-contention", 800),
        ("table", "LDL R2, [R2]", "lg_throttle", "private-memory", 800),
        ("rates", "DFMA R2, R2, R4, R6", "math_pipe_throttle", "double-precision", 400),
        ("cubes", "MUFU.RCP R2, R2", "wait", "costly-operation", 800),
        ("modulo", "I2F.U32.RP R2, R3", "not_selected", "costly-operation", 800),
        ("filter", "LDG.E R2, [R2.64]", "long_scoreboard", "possible-aliasing", 800),
    ],
)
def test_a_saving_is_a_part_of_its_lines_sampled_time(faults, tmp_path, kernel, text, stall, rule, saving_ns):
    code = (line_of(kernel), text, {stall: 80}), (1, "EXIT", {"selected": 20})
    finding = found(sampled(on_gpu(faults, kernel), tmp_path, *code))[rule]
    assert (finding.line, finding.applies_to) == (line_of(kernel), "device")
    assert finding.estimated_saving_ns == saving_ns


@pytest.mark.parametrize(
    ("kernel", "text", "stall"),
    [("cubes", "FMUL R2, R2, R2", "wait"), ("modulo", "IMAD R2, R2, R3, RZ", "wait")],
)
def test_an_operation_that_the_compiler_has_made_cheap_gets_no_finding(faults, tmp_path, kernel, text, stall):
    assert found(sampled(on_gpu(faults, kernel), tmp_path, (line_of(kernel), text, {stall: 100}))) == {}


@pytest.mark.parametrize(("groups", "busy", "saving_ns"), [(500, 0.1, 800), (500, 0.9, 100), (10, 0.09, 100)])
def test_restrict_saves_no_more_than_the_time_in_which_no_data_move(
    faults, tmp_path, groups, busy, saving_ns
):
    profile = sampled(
        on_gpu(faults, "filter"),
        tmp_path,
        (line_of("filter"), "LDG.E R2, [R2.64]", {"long_scoreboard": 80}),
        (1, "EXIT", {"selected": 20}),
    )
    hardware = SimpleNamespace(disturbed=False, pipes={"load-store": busy})
    rounds = SimpleNamespace(work_groups=groups, units=100)
    (finding,) = possible_aliasing(replace(profile, hardware=hardware, rounds=rounds))
    assert finding.estimated_saving_ns == saving_ns


def test_without_that_counter_restrict_saves_little_beside_wasted_sectors(faults, tmp_path):
    code = line_of("filter"), "LDG.E R2, [R2.64]", {"long_scoreboard": 100}
    profile = sampled(on_gpu(faults, "filter"), tmp_path, code)
    lines = [
        replace(one, efficiency=0.125, needed_per_request=32, fewest_per_request=4, excess_transactions=28)
        if one.kind == "load"
        else one
        for one in profile.lines
    ]
    (finding,) = possible_aliasing(replace(profile, lines=lines))
    assert finding.estimated_saving_ns == 125


def test_no_change_to_a_kernel_saves_what_an_empty_launch_takes(faults, tmp_path):
    profile = on_gpu(faults, "table", size=SizeWarning("too-short", 0, "", launching_fraction=0.75))
    code = line_of("table"), "LDL R2, [R2]", {"lg_throttle": 100}
    assert found(sampled(profile, tmp_path, code))["private-memory"].estimated_saving_ns == 250


@pytest.mark.parametrize(("issue", "pipe"), [(0.95, "Single-precision"), (0.3, "Integer")])
def test_waves_that_queue_name_the_pipe_only_if_some_cycles_issue_nothing(faults, tmp_path, issue, pipe):
    line = line_of("series")
    code = (
        (line, "IMAD R0, R0, R4, R3", {"math_pipe_throttle": 60}),
        (line, "FMUL R2, R2, R2", {"selected": 40}),
    )
    profile = sampled(on_gpu(faults, "series", size=None), tmp_path, *code)
    profile = replace(profile, hardware=SimpleNamespace(pipes={"issue": issue}))
    assert gpu.find(profile, profile.sampling).message.startswith(f"{pipe} arithmetic")


def test_a_fault_on_a_line_that_takes_little_time_gets_no_finding(faults, tmp_path):
    code = (line_of("rates"), "DFMA R2, R2, R4, R6", {"wait": 3}), (1, "EXIT", {"selected": 97})
    assert found(sampled(on_gpu(faults, "rates"), tmp_path, *code)) == {}


def test_a_histogram_that_counts_in_local_memory_first_gets_no_finding(faults, tmp_path):
    profile = on_gpu(faults, "counts", FIXED_ITEMS)
    line = next(one.line for one in profile.lines if (one.kind, one.space) == ("atomic", "global"))
    assert found(sampled(profile, tmp_path, (line, "RED.E.ADD [R2.64], R4", {"lg_throttle": 100}))) == {}


def test_spills_are_told_from_a_private_array(faults, tmp_path):
    profile = on_gpu(faults, "series")
    profile = replace(profile, resources=replace(profile.resources, spill_bytes=96))
    code = (line_of("series"), "STL [R1+0x4], R2", {"lg_throttle": 100})
    assert "spills 96 bytes" in found(sampled(profile, tmp_path, code))["private-memory"].evidence


@pytest.mark.parametrize(("lanes", "fires"), [(1, True), (32, False)])
def test_a_loop_behind_a_barrier_is_serial_if_one_work_item_runs_it(faults, tmp_path, lanes, fires):
    loop, barrier = line_of("leader"), line_of("waits")
    code = [
        (loop, "IADD3 R2, R2, R3, RZ", {"wait": 9}),
        (loop, "@P2 BRA 0x0", {"selected": 1}),
        (barrier, "BAR.SYNC 0x0", {}),
        (barrier + 1, "EXIT", {"barrier": 90}),
    ]
    profile = sampled(counted(on_gpu(faults, "leader"), loop, lanes, integer=1), tmp_path, *code)
    finding = found(profile).get("serial-section")
    assert bool(finding) == fires
    assert not fires or (finding.line, finding.estimated_saving_ns) == (loop, 900)
    assert not fires or f":{barrier}: 90% of" in finding.evidence


@pytest.mark.parametrize(
    ("kernel", "by_kind", "rule", "words"),
    [
        ("counts", {"memory": 1}, "atomic-contention", "50% of the kernel's global accesses"),
        ("table", {"private": 1, "integer": 3}, "private-memory", "25% of the kernel's instructions"),
        ("rates", {"double": 3, "integer": 1}, "double-precision", "75% of the kernel's instructions"),
    ],
)
def test_without_samples_counts_name_the_fault_and_promise_no_time(faults, kernel, by_kind, rule, words):
    finding = found(counted(on_gpu(faults, kernel), line_of(kernel), **by_kind))[rule]
    assert (finding.line, finding.estimated_saving_ns) == (line_of(kernel), None)
    assert words in finding.evidence
    assert rule not in found(counted(on_gpu(faults, kernel, of_roof=0.9), line_of(kernel), **by_kind))
