"""The rewriter reads what only a vendor's compiler accepts."""

from functools import partial

import numpy as np
import pytest

from pyanalysis.instrument import runtime
from pyanalysis.instrument.frontend.launch import TranslationUnit
from pyanalysis.instrument.frontend.preprocess import preprocess
from pyanalysis.instrument.frontend.source_map import Places
from pyanalysis.instrument.frontend.syntax import Dialect
from pyanalysis.instrument.rewriter.plan import Plan
from pyanalysis.instrument.rewriter.rewrite import Input, dialects, rewrite
from pyanalysis.opencl import queries
from pyanalysis.opencl.build_options import BuildOptions
from tests.instrument.launches import Launch, floats, in_another_process, line, measured
from tests.support import run

LOADS = 70


def rewritten(statement, options=""):
    """With no driver. The statement must keep its one load and one store."""
    source = f"""kernel void k(global const uint *in, global uint *out) {{
        uint x = in[get_global_id(0)], y;
        {statement};
        out[get_global_id(0)] = y;
    }}"""
    given, plan = BuildOptions.of(options), Plan()
    text = preprocess(TranslationUnit(source.encode(), options, "k.cl", None), given, dict.fromkeys)
    tried = partial(dialects, Dialect(given.standard), lambda: True)
    (result,) = rewrite([Input(text, Places(text, str), tried)], "k", plan)
    assert [site.kind for site in plan.sites] == ["load", "store"]
    return runtime.prelude(plan, 64) + result


@pytest.mark.parametrize(
    ("statement", "options"),
    [
        ('__asm__("v_perm_b32 %0, 0, %1, %2;" : "=v"(y) : "v"(x), "v"(0x00010203))', "-cl-std=CL2.0"),
        ("y = sub_group_reduce_add(x) + __builtin_amdgcn_readfirstlane(x)", ""),
    ],
)
def test_amds_dialect_is_rewritten_into_what_clang_compiles_for_amd(statement, options):
    target = ["-target", "amdgcn-amd-amdhsa", "-mcpu=gfx90a", "-nogpulib", "-cl-std=CL2.0"]
    command = ["clang", "-x", "cl", *target, "-w", "-S", "-emit-llvm", "-o", "-", "-"]
    assert b"amdgpu_kernel" in run(command, input=rewritten(statement, options), text=False).stdout


def test_vendors_functions_and_the_newest_language_are_parsed():
    calls = (
        "amd_bitalign(x, x, 3u)",
        "arm_dot(as_uchar4(x), as_uchar4(x))",
        "arm_matrix_multiply(as_uchar4(x), as_uchar4(x), 0u)",
        "qcom_dot8_acc(x, x, 0)",
        "intel_sub_group_i8_i8_matrix_mad_k32((short)x, (int8)(x), 0)",
    )
    statement = f"y = {' + '.join(calls)}"
    assert statement.encode() in rewritten(statement, "-cl-std=CL3.1")


def counts_block_accesses(device):
    source = """__attribute__((intel_reqd_sub_group_size(16)))
    kernel void k(global const uint *in, global uint *out) {
        size_t first = get_global_id(0) / 16 * 16;
        uint2 pair = intel_sub_group_block_read2(in + 2 * first);
        intel_sub_group_block_write(out + first, pair.x + pair.y);
    }"""
    arguments = [np.arange(256, dtype=np.uint32), np.zeros(128, np.uint32)]
    figures = measured(source, arguments, 128, 32, compare=True, device=device)
    totals = figures.totals
    assert (totals.bytes_read, totals.distinct_bytes_read) == (256 * 4, 256 * 4)
    assert (totals.bytes_written, totals.distinct_bytes_written) == (128 * 4, 128 * 4)
    assert not figures.uncounted


def counts_with_a_pinned_size(device):
    # More sites than the runtime inlines by force, so that its functions are left to the compiler.
    loads = " + ".join(f"in[i + {step}]" for step in range(LOADS))
    source = f"""kernel void k(global const float *in, global float *out) {{
        local float tile[64];
        size_t i = get_global_id(0), l = get_local_id(0);
        tile[l] = {loads};
        barrier(CLK_LOCAL_MEM_FENCE);
        out[2 * i] = tile[63 - l];
    }}"""
    launch = Launch(source, [floats(256 + LOADS), floats(512)], 256, 64, device=device)
    launch.sub_group_size = 16
    assert queries.takes_required_sub_group_size(device)
    figures = launch.measure().figures()
    launch.run_plain()
    assert all(output == launch.outputs[-1] for output in launch.outputs)
    totals = figures.totals
    assert (totals.bytes_read, totals.distinct_bytes_read) == (256 * LOADS * 4, (255 + LOADS) * 4)
    assert (totals.bytes_written, totals.distinct_bytes_written) == (256 * 4, 256 * 4)
    assert line(figures, "out[2 * i]").efficiency == 0.5


def test_the_runtime_as_built_for_intels_compiler_runs_and_counts(current_pocl):
    in_another_process(counts_with_a_pinned_size, current_pocl)


def test_intels_block_reads_and_writes_are_counted_for_each_lane(current_pocl):
    in_another_process(counts_block_accesses, current_pocl)
