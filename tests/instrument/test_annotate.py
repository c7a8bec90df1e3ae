"""`clprof annotate`, from a real application's run."""

import json
import re
import shutil

import pytest

from tests.support import clprof, python

HOST = r"""
import numpy as np, pyopencl as cl
context = cl.create_some_context()
queue = cl.CommandQueue(context)
program = cl.Program(context, open("kernels.cl", "rb").read()).build(cache_dir=False)
out, a = (cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.ones(4096, "f")) for _ in range(2))
for name in ("columns", "clashing"):
    cl.Kernel(program, name)(queue, (256,), (64,), out, a)
queue.finish()
"""

KERNELS = (
    b"float unrelated(void) { return 0; }\n"
    b"__kernel void columns(__global float *out, __global const float *a) {\n"
    b"\t__local float tile[2048]; // \x1b[2J [bold]red[/bold] \xff\n"
    b"\tint i = get_global_id(0), l = get_local_id(0);\n"
    b"\ttile[32 * l] = a[16 * i] * 2;\n"
    b"\tif (i & 1)\n"
    b"\t\tout[i / 2] = tile[32 * l];\n"
    b"}\n"
    b"__kernel void clashing(__global float *out, __global const float *a) {\n"
    b"\tint __clprof_path = get_global_id(0);\n"
    b"\tout[__clprof_path] = a[0];\n"
    b"}\n"
)


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    folder = tmp_path_factory.mktemp("annotate")
    (folder / "kernels.cl").write_bytes(KERNELS)
    clprof("run", "--tune-time", "0", "-o", "trace", "--", *python(HOST), cwd=folder)
    return folder / "trace"


def test_each_line_has_its_figures_in_the_margin_and_its_notes_below(trace):
    shown = clprof("annotate", trace, "-k", "col*", "--arch", "sm_90").stdout
    assert re.search(r"2\.00 KiB +12\.5% +256 +5 +tile\[32 \* l\] = a\[16 \* i\] \* 2;", shown)
    words = " ".join(shown.split())
    assert "load of a: stride 64 bytes, 32 sectors where 4 would do" in words
    assert "local store of tile: stride 128 bytes, 32-way bank conflict" in words
    assert "if (i & 1): diverges in 100% of waves, 50% of lanes idle" in words
    assert "kernels.cl" in words
    assert "unrelated" not in words


def test_another_architecture_is_modelled_from_the_same_trace(trace):
    words = " ".join(clprof("annotate", trace, "-k", "columns", "--arch", "tahiti").stdout.split())
    assert "64 cache lines where 4 would do" in words


def test_source_stays_text(trace):
    assert r"// \x1b[2J [bold]red[/bold] \xff" in clprof("annotate", trace, "-k", "columns").stdout


def test_a_kernel_that_cannot_be_rewritten_keeps_its_timing_and_occupancy(trace):
    profiles = json.loads(clprof("report", trace, "--format", "json").stdout)["profiles"]
    [profile] = [one for one in profiles if one["kernel"] == "clashing"]
    assert profile["device_ns"] > 0
    assert profile["occupancy"]["theoretical"] == 1
    assert (profile["lines"], profile["failure"]["line"]) == ([], 10)
    assert profile["coalescing"]["load_efficiency"] is None
    message = clprof("annotate", trace, "-k", "clashing", status=1).stderr
    assert re.fullmatch(
        r"clprof: clashing has no per-line figures: kernels.cl:10: .*redefinition.*\n", message
    )


def test_a_cut_sample_gives_no_figures_rather_than_wrong_ones(trace, tmp_path):
    copy = shutil.copytree(trace, tmp_path / "trace")
    for path in copy.glob("*/replays/*/accesses.arrows"):
        path.write_bytes(path.read_bytes()[:-100])
    assert "damaged" in clprof("annotate", copy, "-k", "columns", status=1).stderr
