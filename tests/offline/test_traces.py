"""A trace from a CPU gets a GPU's registers, spills and code, and a compiler's failure costs only those."""

import json
import re
import shutil
from pathlib import Path

import pytest

from pyanalysis.cli._main import main
from tests.support import clprof, python, record

KERNELS = Path(__file__).with_name("kernels.cl")
HOST = f"""
import numpy as np, pyopencl as cl
context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
data = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.ones(256 * 16 * 18, np.float32))
options = ["-DVECTORS=18", "-I", {str(KERNELS.parent)!r}]
program = cl.Program(context, open({str(KERNELS)!r}).read()).build(options, cache_dir=False)
program.heavy(queue, (256,), (256,), data)
program.tiled(queue, (256,), (64,), data, cl.LocalMemory(16384))
picky = '''
#if defined(__AMDGPU__) || defined(cl_intel_subgroup_local_block_io)
#error no GPU will do
#endif
__kernel void picky(__global float *data) {{ data[get_global_id(0)] = 1; }}
'''
cl.Program(context, picky).build(cache_dir=False).picky(queue, (256,), (64,), data)
queue.finish()
"""
SMALL_HOST = """
import pyopencl as cl
context = cl.create_some_context(interactive=False)
queue, data = cl.CommandQueue(context), cl.Buffer(context, 0, 1024)
program = cl.Program(context, "__kernel void fill(__global int *a) { a[get_global_id(0)] = 1; }").build()
program.fill(queue, (256,), (64,), data).wait()
picky = "#ifdef __AMDGPU__\\n#error not here\\n#endif\\n__kernel void picky(__global int *a) { *a = 1; }"
cl.Program(context, picky).build().picky(queue, (1,), (1,), data).wait()
"""


@pytest.fixture(scope="module")
def recorded(tmp_path_factory, compilers):
    path = tmp_path_factory.mktemp("offline") / "trace"
    record(path, python(HOST), "--checkpoint")
    clprof("replay", path, "--all", "--sections", "occupancy,timing")
    return path


@pytest.fixture(scope="module")
def compiled(recorded):
    """With what `clprof compile` printed."""
    path = shutil.copytree(recorded, recorded.with_name("compiled"))
    return path, " ".join(clprof("compile", path, "--arch", "RX 7900 XTX").stdout.split())


def output(capsys, *words, status=0):
    assert main([*map(str, words)]) == status
    return " ".join("".join(capsys.readouterr()).split())


def report(capsys, trace, arch):
    found = json.loads(output(capsys, "report", trace, "--arch", arch, "--format", "json"))
    return {one["kernel"]: one for one in found["profiles"]}, found["findings"]


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def test_a_report_gives_true_occupancy_with_no_compiler_at_hand(capsys, recorded, compiled, no_compilers):
    before, after = (report(capsys, trace, "gfx1100")[0] for trace in (recorded, compiled[0]))
    assert before["heavy"]["occupancy"]["is_upper_bound"]
    heavy, tiled = after["heavy"]["occupancy"], after["tiled"]["occupancy"]
    # A SIMD's 1,536 registers hold five such waves, so a WGP holds two whole groups of eight.
    assert (heavy["registers"], heavy["waves"], heavy["limiters"]) == (256, 16, ["registers"])
    # The array and the argument take 16 KiB each, of 128.
    assert (tiled["local_bytes"], tiled["work_groups"], tiled["limiters"]) == (32768, 4, ["local-memory"])
    assert not heavy["is_upper_bound"]
    assert not tiled["is_upper_bound"]


def test_the_register_and_spill_findings_name_the_compiler(capsys, compiled):
    profiles, findings = report(capsys, compiled[0], "gfx1100")
    found = {one["id"]: one for one in findings if one["id"].startswith("register-")}
    assert found.keys() == {"register-limited", "register-spill"}
    for one in found.values():
        assert (one["kernel"], one["applies_to"]) == ("heavy", "gfx1100")
        assert profiles["heavy"]["resources"]["compiler"] in one["evidence"]
    assert "kept[" in found["register-spill"]["source"]


def test_counts_do_not_carry_over_to_another_instruction_set(capsys, compiled):
    profiles, findings = report(capsys, compiled[0], "gfx90a")
    assert profiles["heavy"]["occupancy"]["registers"] is None
    assert not [one for one in findings if one["id"].startswith("register-")]
    text = output(capsys, "report", compiled[0], "--arch", "gfx90a", "-k", "heavy")
    assert "`clprof compile --arch gfx90a` counts the registers." in text


def test_annotate_puts_the_gpus_instructions_under_their_lines(capsys, compiled):
    text = output(capsys, "annotate", compiled[0], "-k", "tiled", "--arch", "gfx1100", "--asm")
    assert re.search(r"instructions for gfx1100, from clang [\d.]+ in comgr", text)
    assert re.search(r"barrier\(CLK_LOCAL_MEM_FENCE\);.* s_barrier .*= tile\[63 - at\].* global_store", text)
    text = output(capsys, "annotate", compiled[0], "-k", "heavy", "--arch", "gfx1100", "--asm", "--all")
    assert re.search(r"scratch_store\w+ [^@]*? spill", text)


def test_a_rejected_program_costs_only_its_own_registers(capsys, compiled):
    assert re.search(r"2 kernels compiled .* picky did not compile: \S+ error: no GPU will do", compiled[1])
    text = output(capsys, "report", compiled[0], "--arch", "gfx1100", "-k", "picky")
    assert "replay identical" in text
    assert re.search(r"at most 100%.* No registers for gfx1100: clang .* error: no GPU will do", text)


def test_a_hang_costs_only_that_program_and_the_next_is_compiled(capsys, recorded, trace, tmp_path):
    shutil.copytree(recorded, trace)
    hanging = script(
        tmp_path / "ocloc",
        f'case "$*" in *VECTORS*) exec sleep 1000;; esac\nexec "{shutil.which("ocloc")}" "$@"',
    )
    text = output(capsys, "compile", trace, "--arch", "gen9", "--compiler", hanging, "--time-limit", "8")
    assert "did not compile: the compiler did not end within 8 s" in text
    profiles, _ = report(capsys, trace, "gen9")
    assert profiles["picky"]["occupancy"]["registers"] == 128
    assert profiles["heavy"]["occupancy"]["registers"] is None
    assert profiles["heavy"]["replay"]["status"] == "identical"


def test_a_later_failure_keeps_the_earlier_figures(capsys, recorded, trace, tmp_path):
    shutil.copytree(recorded, trace)
    output(capsys, "compile", trace, "--arch", "pvc", "-k", "tiled")
    crashing = script(
        tmp_path / "ocloc",
        f'case "$*" in *VECTORS*) kill -SEGV $$;; esac\nexec "{shutil.which("ocloc")}" "$@"',
    )
    text = output(capsys, "compile", trace, "--arch", "pvc", "-k", "tiled", "--compiler", crashing, status=1)
    assert "tiled did not compile: it crashed with SIGSEGV" in text
    assert report(capsys, trace, "pvc")[0]["tiled"]["occupancy"]["registers"] == 128


def test_kernels_of_one_name_are_told_apart_as_in_reports(capsys, trace):
    host = (
        SMALL_HOST.partition("program =")[0]
        + """
for step in (1, 2):
    program = cl.Program(context, "__kernel void fill(__global int *a) { *a = STEP; }")
    program.build(f"-DSTEP={step}", cache_dir=False).fill(queue, (1,), (1,), data).wait()
"""
    )
    record(trace, python(host))
    text = output(capsys, "compile", trace, "--arch", "gfx90a")
    assert sorted(re.findall(r"fill \((\S+)\)", text)) == ["STEP=1", "STEP=2"]


def test_without_a_compiler_the_error_says_what_to_install(capsys, recorded, no_compilers):
    text = output(capsys, "compile", recorded, "--arch", "MI300X", status=1)
    assert "registers on gfx942 are unknown: no compiler for it is installed. Install " in text
    assert "no launched kernel matches 'x'" in output(
        capsys, "compile", recorded, "--arch", "pvc", "-k", "x", status=1
    )


def test_run_compiles_by_itself_and_reports_without_a_compiler_too(trace, tmp_path):
    command = ("run", "-o", trace, "--overwrite", "--tune-time", "0", "--arch", "MI300X", "-k", "*")
    command += ("--", *python(SMALL_HOST))
    text = " ".join(clprof(*command).stderr.split())
    assert re.search(r"1 of 2 replayed kernels did not compile for gfx942\. picky: \S+ error: not here", text)
    assert re.search(r"occupancy 100% \(gfx942 model, \d+ registers from clang", text)
    # The new recording replaces the old one's counts too.
    text = " ".join(clprof(*command, env={"ROCM_PATH": tmp_path}).stderr.split())
    assert "no compiler for it is installed" in text
    assert "occupancy at most 100% (gfx942 model, registers unknown)" in text
