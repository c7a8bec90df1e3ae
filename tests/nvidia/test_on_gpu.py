"""PTX with probes, PTX under CUDA, and tuning, on real hardware."""

import csv
import json
import shutil
import sys
from collections import Counter

import pytest

from tests.nvidia.recording import HERE
from tests.replay.helper import checkpointed, script
from tests.support import clprof, json_report, python, record, run

pytestmark = [pytest.mark.gpu, pytest.mark.idle_gpu]

FROM_BINARY = """
import numpy as np, pyopencl as cl
context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
program = cl.Program(context, context.devices, [open("{}", "rb").read()]).build()
program.twice(queue, (1 << 22,), (256,), cl.Buffer(context, 0, 4 << 22)).wait()
"""


def profiles(trace, sections, **options):
    clprof("replay", trace, "--all", "--sections", sections, **options)
    return json.loads(clprof("report", trace, "--format", "json").stdout)["profiles"]


def section(profile, name):
    return next(one for one in profile["sections"] if one["name"] == name)


def test_every_kind_of_argument_and_range_gives_the_same_output_with_probes_and_through_cuda(tmp_path):
    record(tmp_path / "trace", python(HERE / "features.py"), "--checkpoint", "--launch-count", "100")
    found = profiles(tmp_path / "trace", "timing,compiled,samples")
    statuses = [(one["kernel"], section(one, name)) for one in found for name in ("compiled", "samples")]
    assert [one for one in statuses if one[1]["status"] != "identical"] == []
    assert Counter(one["kernel"] for one in found)["image_floats"] == 8
    assert all(one["instructions_by_line"] and one["time_by_line"] for one in found)


def test_launches_of_one_kernel_that_are_sampled_together_keep_their_own_samples(tmp_path):
    host = """
    program = build("kernel void either(global float *a, int first) { float x = a[get_global_id(0)];\\n"
                    "if (first) for (int k = 0; k < 2000; k++) x = x * x + 0.25f;\\n"
                    "else for (int k = 0; k < 2000; k++) x = x * 0.5f + 1.0f;\\n"
                    "a[get_global_id(0)] = x; }")
    for first in (1, 0, 1):
        launch(program, "either", (1 << 20,), (256,), buffer(np.zeros(1 << 20, np.float32)), np.int32(first))
    """
    record(tmp_path / "trace", script(host), "--checkpoint", "--launch-count", "3")
    found = sorted(
        profiles(tmp_path / "trace", "timing,counters,samples"), key=lambda one: one["launch_index"]
    )
    # On an H100, about half of the samples are of waves that wait to begin, on line 1.
    busy = [{one["line"] for one in profile["time_by_line"] if one["fraction"] > 0.02} for profile in found]
    assert [lines & {2, 3} for lines in busy] == [{2}, {3}, {2}]


def test_registers_are_the_same_from_the_kept_log_of_the_assembler(from_binary, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (first,) = profiles(from_binary, "occupancy")
    (kept,) = tmp_path.glob("cache/clprof/assembler/*")
    written = kept.stat().st_ino
    (again,) = profiles(from_binary, "occupancy")
    assert again["resources"]["registers"] == first["resources"]["registers"] > 0
    assert kept.stat().st_ino == written


@pytest.fixture
def from_binary(tmp_path, device):
    import pyopencl as cl

    source = "kernel void twice(global float *a) { a[get_global_id(0)] *= 2; }"
    (binary,) = cl.Program(cl.Context([device]), source).build(cache_dir=False).binaries
    (tmp_path / "twice.ptx").write_bytes(binary)
    record(tmp_path / "trace", python(FROM_BINARY.format(tmp_path / "twice.ptx")), "--checkpoint")
    return tmp_path / "trace"


def test_a_program_that_came_as_a_binary_gets_totals_and_instructions(from_binary):
    (profile,) = profiles(from_binary, "occupancy,timing,compiled,samples")
    coalescing = profile["coalescing"]
    assert (coalescing["basis"], coalescing["load_transactions"]) == ("compiled", 2**19)
    assert profile["instructions"]["by_kind"]["single"] == 2**17
    assert "binary" in profile["sampling"]["why_no_lines"]
    assert profile["bottleneck"]["cause"] != "unknown"


def test_a_short_kernel_whose_restores_take_far_longer_than_itself_loses_no_samples(tmp_path):
    host = """
    program = build("kernel void ends(global int *a)"
                    "{ a[get_group_id(0) % 2 * 60000000 + get_global_id(0)]++; }")
    launch(program, "ends", (1 << 16,), (256,), buffer(np.zeros(1 << 26, np.int32)))
    """
    checkpointed(tmp_path / "trace", script(host))
    (profile,) = profiles(tmp_path / "trace", "timing,samples")
    samples = section(profile, "samples")
    assert samples["status"] == "identical", samples["reason"]
    assert profile["time_by_line"]


def test_without_cupti_only_the_samples_are_missing(from_binary):
    (profile,) = profiles(from_binary, "timing,compiled,samples", env={"CLPROF_CUPTI": "/absent.so"})
    assert section(profile, "compiled")["status"] == "identical"
    assert section(profile, "samples")["status"] == "skipped"
    assert "CLPROF_CUPTI" in profile["bottleneck"]["message"]


def test_nsight_compute_sees_a_launch_through_cuda(from_binary):
    if not shutil.which("ncu"):
        pytest.skip("needs Nsight Compute")
    launch = [sys.executable, "-m", "pyanalysis", "launch", from_binary, "-k", "twice", "--cuda"]
    shown = run(
        ["ncu", "--clock-control", "none", "--csv", "--metrics", "l1tex__t_sectors.sum", *launch]
    ).stdout
    (row,) = csv.DictReader(line for line in shown.splitlines() if line.startswith('"'))
    assert (row["Kernel Name"], int(row["Metric Value"].replace(",", ""))) == ("twice", 2**20)
    assert "its output is the application's" in shown


def test_restrict_is_advised_for_a_sum_in_memory_and_tune_proves_it(trace):
    host = """
        program = build('''kernel void sums(global float *y, global const float *a, int n) {
            for (int i = 0; i < n; i++) y[get_global_id(0)] += a[i * n + get_global_id(0)];
        }''')
        values = np.random.default_rng(1).random(2048 * 2048, np.float32)
        launch(program, "sums", (2048,), (32,), buffer(values[:2048]), buffer(values), np.int32(2048))
    """
    checkpointed(trace, script(host))
    clprof("replay", trace)
    assert json_report(trace)["findings"][0]["id"] == "possible-aliasing"
    (tuned,) = json.loads(clprof("tune", trace, "--format", "json").stdout)["kernels"]
    assert (tuned["changes"][0]["id"], tuned["output"]) == ("possible-aliasing", "identical")


def test_the_two_sides_of_a_branch_are_counted_apart(trace):
    host = """
        program = build('''kernel void sides(global int *y, global const int *a, global const uchar *b) {
            int i = get_global_id(0);
            y[i] = i % 32 < 8 ? a[i] + a[i + 64] : b[i] * b[i + 64] * b[i + 128];
        }''')
        launch(program, "sides", (1 << 20,), (256,), *(buffer(np.ones(2 << 20, np.int32)) for _ in range(3)))
    """
    checkpointed(trace, script(host))
    (profile,) = profiles(trace, "occupancy,timing,accesses,compiled")
    assert profile["coalescing"]["load_transactions"] == 5 * 2**15
    assert sum(one["requests"] for one in profile["lines"] if one["kind"] == "load") == 5 * 2**15
