import csv
import json
import random
from dataclasses import replace

import pytest

from pyanalysis.architectures import ALL, by_device, by_name
from pyanalysis.cli._main import main
from pyanalysis.profile.occupancy import Resources
from pyanalysis.sections.occupancy.advice import advise
from pyanalysis.sections.occupancy.tail_effect import tail_effect
from pyanalysis.sections.occupancy.theoretical import Demand, as_built, demand_of, occupancy
from pyanalysis.trace.kernels import Device
from tests.support import DATA

KNOWN = list(csv.DictReader((DATA / "occupancy.csv").read_text().splitlines()))
FLAGS = ("arch", "work_group_size", "registers", "scalar_registers", "local_bytes", "wave_size")
MODELLED = [arch for arch in ALL.values() if arch.unit]


def calculate(capsys, words, status=0):
    assert main(["occupancy", *words.split()]) == status
    out, err = capsys.readouterr()
    return err if status else out


def random_launches(count):
    rng = random.Random(5)
    for _ in range(count):
        arch = rng.choice(MODELLED)
        size = rng.choice([rng.randint(1, 1100), 2 ** rng.randint(4, 10)])
        local_bytes = rng.choice([0, rng.randint(1, 70_000), rng.randint(1, 9000)])
        yield arch, Demand(size, rng.randint(1, 270), rng.randint(1, 108), local_bytes, rng.random() < 0.5)


@pytest.mark.parametrize("row", KNOWN, ids=lambda row: "-".join(row[flag] for flag in FLAGS))
def test_the_verb_gives_every_known_answer(capsys, row):
    flags = " ".join(f"--{flag.replace('_', '-')} {row[flag]}" for flag in FLAGS if row[flag])
    result = json.loads(calculate(capsys, f"{flags} --format json"))
    assert (result["waves"], result["max_waves"]) == (int(row["waves"]), int(row["max_waves"]))
    assert result["theoretical"] == int(row["waves"]) / int(row["max_waves"])
    assert result["limiters"] == row["limiter"].split()
    assert result["is_upper_bound"] == (not row["registers"])
    assert (result["arch"], result["origin"]) == (row["arch"], "model")


def test_text_names_the_limiter_and_the_nearest_step(capsys):
    text = calculate(capsys, "--arch Turks --work-group-size 256 --registers 8")
    assert "87.5%, limited by registers" in text
    assert "7 registers instead of 8 gives 100%" in text


def test_text_says_when_it_is_an_upper_bound(capsys):
    text = calculate(capsys, "--arch sm_90 --work-group-size 256")
    assert "at most 100%" in text
    assert "upper bound until --registers" in text


def test_unknown_scalar_registers_make_an_upper_bound_only_where_they_could_bind():
    assert occupancy(by_name("tahiti"), Demand(256, registers=13)).is_upper_bound
    assert not occupancy(by_name("tahiti"), Demand(256, registers=128)).is_upper_bound


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--arch sm_90 --work-group-size 2048", "at most 1,024 work-items"),
        ("--arch sm_90 --work-group-size 32 --local-bytes 49153", "at most 49,152 bytes"),
        ("--arch sm_20 --work-group-size 32 --registers 64", "at most 63 registers"),
        ("--arch sm_90 --work-group-size 1024 --registers 65", "do not fit in one SM"),
        ("--arch gfx906 --work-group-size 64 --scalar-registers 999", "do not fit in one CU"),
    ],
)
def test_a_kernel_that_cannot_launch_is_told_why(capsys, words, cause):
    text = " ".join(calculate(capsys, words).split())
    assert ": 0%" in text
    assert cause in text


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--arch sm_91 --work-group-size 64", "unknown architecture 'sm_91': try sm_90"),
        ("--arch gfx1950 --work-group-size 64", "unknown architecture"),
        ("--arch Ampere --work-group-size 64", "Choose from sm_80, sm_86, sm_87, sm_88"),
        ("--arch 9.1 --work-group-size 64", "unknown architecture"),
        ("--arch RX6800M --work-group-size 64", "unknown architecture"),
        ("--arch sm_13 --work-group-size 64", "only coalescing"),
        ("--arch sm_90", "--work-group-size"),
        ("--arch sm_90 --work-group-size 0", "whole number"),
        ("--arch sm_90 --work-group-size 64 --registers -1", "whole number"),
        ("--arch sm_90 --work-group-size 64 --wave-size 64", "only of 32"),
        ("--arch pvc --work-group-size 64 --wave-size 8", "16 or 32"),
        ("--arch gfx906 --work-group-size 64 --cu-mode", "no CU mode"),
    ],
)
def test_a_wrong_request_gets_one_line(capsys, words, cause):
    (line,) = calculate(capsys, words, status=2).splitlines()
    assert cause in line


def test_the_list_has_every_name(capsys):
    assert set(ALL) <= set(calculate(capsys, "--list").split())
    assert [row["name"] for row in json.loads(calculate(capsys, "--list --format json"))] == list(ALL)


@pytest.mark.parametrize(
    ("words", "waves", "max_waves"),
    [
        # Half the file in steps of 8: 512 // 72 = 7 waves on each of four SIMDs.
        ("--arch gfx1030 --work-group-size 256 --registers 65 --wave-size 64", 28, 64),
        ("--arch gfx1030 --work-group-size 256 --local-bytes 24576", 40, 64),
        ("--arch gfx1030 --work-group-size 256 --local-bytes 24576 --cu-mode", 16, 32),
        # Work-groups of one wave escape the cap of 16.
        ("--arch gfx906 --work-group-size 64 --registers 8", 40, 40),
        ("--arch ellesmere --work-group-size 256 --registers 8", 32, 32),
        ("--arch gen9 --work-group-size 16", 56, 56),
        ("--arch gen9 --work-group-size 16 --barrier", 32, 56),
        # 17 KiB becomes 32 on DG2 and 24 on PVC.
        ("--arch dg2 --work-group-size 128 --local-bytes 17408", 32, 128),
        ("--arch pvc --work-group-size 128 --local-bytes 17408", 40, 64),
        # An Xe-core has 96 KiB on Meteor Lake and DG2-G11, 128 on Arrow Lake H and 160 on Battlemage.
        ("--arch mtl --work-group-size 128 --local-bytes 32768", 3 * 8, 128),
        ("--arch dg2-g11 --work-group-size 128 --local-bytes 32768", 3 * 8, 128),
        ("--arch arl --work-group-size 128 --local-bytes 32768", 4 * 8, 128),
        ("--arch lnl --work-group-size 128 --local-bytes 32768", 4 * 8, 64),
        ("--arch bmg --work-group-size 128 --local-bytes 32768", 5 * 8, 64),
        # The threads of each of Xe3's eight engines, from Intel's driver.
        *(
            (f"--arch ptl --work-group-size 16 --registers {registers}", 8 * threads, 80)
            for registers, threads in ((64, 10), (96, 10), (128, 8), (160, 6), (192, 5), (256, 4))
        ),
        # The waves of each SIMD, from clang 22.
        ("--arch gfx1250 --work-group-size 128 --registers 65", 4 * 12, 64),
        ("--arch gfx1250 --work-group-size 128 --registers 129", 4 * 7, 64),
        ("--arch gfx1250 --work-group-size 128 --local-bytes 65536", 4 * 5, 64),
    ],
)
def test_each_vendors_own_rules_apply(capsys, words, waves, max_waves):
    result = json.loads(calculate(capsys, f"{words} --format json"))
    assert (result["waves"], result["max_waves"]) == (waves, max_waves)


@pytest.mark.parametrize(
    ("name", "vendor_id", "platform", "compute_units", "capacity"),
    [
        # An RX 6800 has 60 CUs in 30 WGPs, each with room for four tiles.
        ("gfx1030", 0x1002, "AMD Accelerated Parallel Processing", 30, 120),
        ("AMD Radeon RX 6800 (radeonsi, navi21, ACO, DRM 3.49)", 0x1002, "rusticl", 60, 120),
        ("AMD Radeon VII (radeonsi, vega20, ACO, DRM 3.49)", 0x1002, "rusticl", 60, 120),
        # An A770 has 512 engines in 32 Xe-cores.
        ("Intel(R) Graphics [0x56a0]", 0x8086, "Intel(R) OpenCL Graphics", 512, 128),
        ("Mesa Intel(R) Arc(tm) A770 Graphics (DG2)", 0x8086, "rusticl", 32, 128),
    ],
)
def test_a_gpu_holds_as_many_work_groups_whichever_driver_counts_its_units(
    name, vendor_id, platform, compute_units, capacity
):
    device = Device(1, name, platform, vendor_id=vendor_id, type=4, compute_units=compute_units)
    arch = by_device(device)
    resident = occupancy(arch, Demand(256, local_bytes=32768))
    assert tail_effect(device, 1, arch, resident).capacity == capacity


def test_intels_smallest_register_file_is_no_limiter_and_its_larger_one_is_a_waves():
    arch = by_name("pvc")
    assert occupancy(arch, Demand(48, registers=128)).limiters == ("wave-slots",)
    assert occupancy(arch, Demand(256, registers=256)).limiters == ("registers",)
    assert "a wave takes 256 registers" in advise(arch, Demand(256, registers=256)).explanation


def test_limiters_that_tie_are_all_named_and_must_all_give_way():
    arch, demand = by_name("sm_80"), Demand(256, registers=64, local_bytes=40_000)
    assert occupancy(arch, demand).limiters == ("registers", "local-memory")
    # A fifth work-group needs 10 warps in each partition, and a fifth of 164 KiB less the reserved one.
    assert advise(arch, demand).steps[0].changes == {"registers": 48, "local_bytes": 32_512}


def test_every_step_gives_what_it_promises_and_no_smaller_change_would():
    steps = 0
    for arch, demand in random_launches(400):
        before = occupancy(arch, demand).theoretical
        for step in advise(arch, demand).steps:
            steps += 1
            changed = replace(demand, **step.changes)
            assert occupancy(arch, changed).theoretical == step.theoretical > before
            for field in step.changes.keys() - {"work_group_size"}:
                less_change = replace(changed, **{field: step.changes[field] + 1})
                assert occupancy(arch, less_change).theoretical == before
    assert steps > 300


def test_curves_hold_between_their_points():
    rng = random.Random(6)
    for arch, demand in random_launches(200):
        for curve in advise(arch, demand).curves:
            value = rng.randint(1, curve.points[-1][0])
            level = next(level for up_to, level in curve.points if value <= up_to)
            assert occupancy(arch, replace(demand, **{curve.varies: value})).theoretical == level


def test_register_counts_do_not_carry_over_to_another_instruction_set():
    built = Resources(registers=72, local_bytes=4096, wave_size=64, half_unit=True, target="gfx1030")
    own, other = as_built(by_name("navi21"), built), as_built(by_name("gfx1100"), built)
    assert (own.wave_size, own.memory.wave_size, own.unit.wave_slots) == (64, 64, 32)
    assert other == by_name("gfx1100")
    assert demand_of(own, built, 256) == Demand(256, 72, None, 4096)
    assert demand_of(other, built, 256) == Demand(256, None, None, 4096)
    assert demand_of(own, built, 256, registers=40).registers == 40
