"""Counters on real hardware."""

import csv
import json
import shutil
import sys
from pathlib import Path

import pytest

from pyanalysis.counters.names import L2_HIT_PERCENT
from tests.support import clprof, python, record, run, started

pytestmark = [pytest.mark.gpu, pytest.mark.idle_gpu]
HERE = Path(__file__).parent

SECTORS = [4_194_304, 5_242_880, 8_388_608, 18_874_368, 4_194_304, 4_194_304]
DRAM_READ = [67.3e6, 67.3e6, 265.5e6, 71.2e6, 67.3e6, 67.3e6]

IN_PLACE = """
import sys, numpy as np, pyopencl as cl
items, rounds, forever = map(int, sys.argv[1:])
context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
kernel = cl.Program(context, '''__kernel void grow(__global uint *data, int rounds) {
    uint x = data[get_global_id(0)];
    if (x & 1) return;
    for (int i = 0; i < rounds; i++) x = x * x + 2;
    data[get_global_id(0)] = x + 1;
}''').build().grow
data = cl.Buffer(context, cl.mem_flags.READ_WRITE, 4 * items)
while True:
    cl.enqueue_fill_buffer(queue, data, np.uint32(0), 0, 4 * items)
    kernel(queue, (items,), (256,), data, np.int32(rounds)).wait()
    if not forever: break
    if forever == 1: print("running", flush=True)
    forever = 2
"""


def profiles(trace, *flags, **options):
    clprof("replay", trace, "--all", *flags, **options)
    report = json.loads(clprof("report", trace, "--format", "json").stdout)
    return sorted(report["profiles"], key=lambda profile: profile["checkpoint"])


def nsight_compute(program, metric):
    """The program flushes the cache itself, and is run again whole if the metric takes several passes."""
    flags = (
        "--clock-control none --cache-control none --replay-mode application -k regex:copy|transpose --csv"
    )
    lines = run(["ncu", *flags.split(), "--metrics", metric, program]).stdout.splitlines()
    rows = csv.DictReader(line for line in lines if line.startswith('"'))
    return [float(row["Metric Value"].replace(",", "")) for row in rows][1:]


def in_place(trace, items=1 << 20, rounds=1):
    record(trace, [*python(IN_PLACE), items, rounds, 0], "--checkpoint")
    return trace


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    trace = tmp_path_factory.mktemp("known") / "trace"
    record(trace, python(HERE / "known.py"), "--checkpoint", "--launch-count", "6")
    return profiles(trace)


def test_known_kernels_give_their_known_counts_by_default(known):
    hardware = [profile["hardware"] for profile in known]
    assert [profile["counter_notes"] for profile in known] == [[]] * 6
    assert [profile["counters"]["l1tex__t_sectors.sum"] for profile in known] == SECTORS
    reads = [one["dram_bytes_read"] for one in hardware]
    assert min(reads) > 0.95 * 4 * 2**24
    # What is read beyond the input depends on the chip's cache and memory.
    if "H100" in known[0]["replay"]["device"]:
        assert reads == pytest.approx(DRAM_READ, rel=0.05)
    assert hardware[4]["bank_conflicts"] == pytest.approx(31 * 2**19, rel=0.02)
    assert all(pair["agrees"] for profile in known for pair in profile["comparisons"])
    assert {profile["throughput"]["memory_bytes_basis"] for profile in known} == {"dram"}


def test_writes_occupancy_and_hit_rates_agree_with_nsight_compute_on_cuda_twins(known, tmp_path):
    if not (shutil.which("nvcc") and shutil.which("ncu")):
        pytest.skip("needs the CUDA toolkit and Nsight Compute")
    run(["nvcc", "-arch=native", "-w", HERE / "twins.cu", "-o", tmp_path / "twins"])
    for figure, metric, scale, tolerance in (
        ("dram_bytes_written", "dram__bytes_write.sum", 1, {"rel": 0.05}),
        ("achieved_occupancy", "sm__warps_active.avg.pct_of_peak_sustained_active", 100, {"abs": 5}),
        ("l2_hit_rate", "lts__t_sector_hit_rate.pct", 100, {"abs": 5}),
    ):
        if figure == "l2_hit_rate" and not set(L2_HIT_PERCENT) & set(known[0]["counters"]):
            continue
        ours = [profile["hardware"][figure] * scale for profile in known]
        theirs = nsight_compute(tmp_path / "twins", metric)
        print(f"{figure}\n  clprof {ours}\n  ncu    {theirs}")
        assert ours == pytest.approx(theirs, **tolerance)


@pytest.mark.parametrize(("items", "rounds"), [(256, 1), (1 << 20, 1), (1 << 20, 10_000_000)])
def test_an_in_place_kernel_of_any_length_counts_the_same_on_every_pass(tmp_path, items, rounds):
    # A pass that began from the one before would find odd numbers, and store nothing.
    trace = in_place(tmp_path / "trace", items, rounds)
    selection = "l1tex__t_sectors.sum,sm__inst_executed.sum" if rounds > 1 else "full"
    first, second = (
        profiles(trace, "--sections", "occupancy,timing,counters,roofline", "--counters", selection)[0]
        for _ in range(2)
    )
    lacks_stalls = selection == "full" and not first["hardware"]["stalls"]
    assert first["counter_notes"] == second["counter_notes"]
    assert [note.partition(":")[0] for note in first["counter_notes"]] == ["No stall reasons"] * lacks_stalls
    assert (
        first["counters"]["l1tex__t_sectors.sum"] == second["counters"]["l1tex__t_sectors.sum"] == items // 4
    )
    assert first["hardware"]["instructions"] == second["hardware"]["instructions"] > rounds * items // 32


def test_other_work_on_the_gpu_is_reported(tmp_path):
    trace = in_place(tmp_path / "trace")
    with started([sys.executable, "-c", IN_PLACE, 1 << 20, 1_000_000, 1]) as other:
        assert other.stdout.readline().strip() == "running"
        (profile,) = profiles(
            trace,
            "--sections",
            "occupancy,timing,counters,roofline",
            "--counters",
            "dram__bytes_read,dram__bytes_write",
        )
    assert profile["hardware"]["disturbed"]
    assert "Other work" in profile["counter_notes"][0]
    assert profile["throughput"]["memory_bytes_basis"] != "dram"


def test_without_cupti_everything_else_works_and_one_sentence_says_so(tmp_path):
    (profile,) = profiles(in_place(tmp_path / "trace"), env={"CLPROF_CUPTI": "/absent.so"})
    (note,) = profile["counter_notes"]
    assert "CUPTI" in note
    assert (profile["replay"]["status"], profile["coalescing"]["load_efficiency"]) == ("identical", 1)


def test_the_counters_can_be_listed():
    assert "l1tex__t_sectors.sum" in clprof("replay", "--list-counters").stdout
