"""`clprof occupancy --source` with the real compilers, held against what they say when run by themselves."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from pyanalysis.architectures import by_name
from pyanalysis.cli._main import main
from pyanalysis.doctor.compilers import statuses
from pyanalysis.offline.compiler import compiler_for
from pyanalysis.offline.results import CompileFailed
from pyanalysis.trace.sources import RecordedUnit, Sources
from tests.support import drivers, run

KERNELS = Path(__file__).with_name("kernels.cl")
# 288 floats: more than the 256 registers of RDNA, and fewer than the 512 of CDNA 2.
OPTIONS = "-DVECTORS=18"
SPILLING_LINES = range(8, 16)


@pytest.fixture(scope="module", params=["RX 7900 XTX", "Arc A770"])
def compiler(request):
    with compiler_for(by_name(request.param)) as found:
        yield found


def figures(capsys, *words):
    command = ["occupancy", "--source", str(KERNELS), f"--options={OPTIONS}", "--format", "json", *words]
    assert main(command) == 0
    answer = json.loads(capsys.readouterr().out)
    return answer["compiler"], {one["kernel"]: one for one in answer["kernels"]}


def refusal(capsys, *words):
    assert main(["occupancy", *map(str, words)]) != 0
    return capsys.readouterr().err


def test_only_the_kernel_with_more_values_than_registers_spills_and_its_spill_code_has_lines(compiler):
    kernels = compiler.build_file(KERNELS, KERNELS.read_bytes(), OPTIONS).kernels
    assert {name for name, one in kernels.items() if one.resources.spill_bytes} == {"heavy"}
    assert {name for name, one in kernels.items() if any(row.is_spill for row in one.code)} == {"heavy"}
    assert {row.line for row in kernels["heavy"].code if row.is_spill and row.line} <= set(SPILLING_LINES)
    roots = [row for row in kernels["light"].code if re.search(r"sqr?t", row.text)]
    assert {(Path(row.file).name, row.line) for row in roots} == {("kernels.cl", 4)}
    assert {name: one.resources.local_bytes for name, one in kernels.items()} == {
        "light": 0,
        "heavy": 0,
        "tiled": 4096 * 4,
    }


def test_units_that_the_application_linked_are_compiled_as_one_program(compiler):
    helper = b"float root(float x) { return sqrt(x); }"
    user = b"float root(float x);\n__kernel void user(__global float *a) { a[0] = root(a[1]) * SCALE; }"
    # Another vendor's option would be refused.
    units = (RecordedUnit(helper, b"", {}, {}), RecordedUnit(user, b"-D SCALE=3 -cl-nv-verbose", {}, {}))
    kernels = compiler.build(Sources(units, b"", b""), ()).kernels
    assert list(kernels) == ["user"]
    assert any(re.search(r"sqr?t", row.text) for row in kernels["user"].code)


def test_a_rejected_source_gives_its_first_error_at_its_own_line(compiler, tmp_path):
    source = "__kernel void k(__global int *a) { int error = 1.5;\n  a[0] = one + error;\n  two;\n}"
    (path := tmp_path / "wrong.cl").write_text(source)
    with pytest.raises(CompileFailed, match=r"wrong\.cl:2:10: error: use of undeclared identifier 'one'$"):
        compiler.build_file(path, path.read_bytes())


def test_includes_come_from_beside_the_file_then_from_options_then_from_here(compiler, tmp_path, monkeypatch):
    here, beside = tmp_path / "my wörk", Path("my wörk/sub é")
    for name, text in {
        beside / "a.h": "#define A 100",
        here / "a.h": "#error not the one beside the file",
        here / "more/b.h": "#define B 20",
        here / "c.h": "#define C 3",
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(here)
    source = b"""\xef\xbb\xbf#include "a.h"\r\n#include "b.h"\r\n#include "c.h"\r
    __attribute__((reqd_work_group_size(A + B + C, 1, 1))) __kernel void k(__global int *a) { *a = 1; }"""
    kernel = compiler.build_file(Path("sub é/k.cl"), source, "-I more").kernels["k"]
    assert kernel.signature.required_work_group_size == 123


def test_a_call_to_a_function_that_is_defined_nowhere_gives_no_counts_on_amd(tmp_path):
    (path := tmp_path / "k.cl").write_text(
        "int absent(int);\n__kernel void k(__global int *a) { *a = absent(1); }"
    )
    with compiler_for(by_name("gfx90a")) as found, pytest.raises(CompileFailed, match="absent is defined"):
        found.build_file(path, path.read_bytes())


@pytest.mark.parametrize("find", [drivers.comgr, drivers.zig], ids=["comgr", "clang"])
def test_rdna_builds_for_waves_of_64_and_for_cu_mode_on_request(find):
    source = b"__kernel void k(__global int *a) { if (a[get_global_id(0)]) a[get_global_id(0) + 9] = 1; }"
    with compiler_for(by_name("gfx1100"), find()) as found:
        resources = found.build_file(KERNELS, source, "-mwavefrontsize64 -mcumode").kernels["k"].resources
    assert (resources.wave_size, resources.half_unit) == (64, True)


def test_a_gpu_without_images_leaves_out_guarded_kernels_and_names_the_cause_for_others():
    image = b"__kernel void im(image2d_t i, __global float4 *a) { *a = read_imagef(i, (int2)0); }"
    guarded = b"#ifdef __IMAGE_SUPPORT__\n%s\n#endif\n__kernel void plain() {}" % image
    with compiler_for(by_name("MI300X")) as found:
        assert list(found.build_file(KERNELS, guarded).kernels) == ["plain"]
        with pytest.raises(CompileFailed, match=r"^[^/]*images, which gfx942 lacks"):
            found.build_file(KERNELS, image)


def test_the_extras_clang_finds_the_built_ins_that_take_generic_pointers(tmp_path):
    source = b'__kernel void k(__global float *a) { printf("%f", sincos(vload4(0, a).x, a + 4)); }'
    with compiler_for(by_name("gfx1100"), drivers.zig()) as found:
        kernel = found.build_file(tmp_path / "k.cl", source, "-cl-std=CL2.0").kernels["k"]
    assert any(row.text.startswith("global_store") for row in kernel.code)


def test_with_the_extra_the_counts_and_waves_are_those_of_clangs_own_listing(capsys, monkeypatch, tmp_path):
    zig, libraries = drivers.zig(), drivers.comgr().parent / "amdgcn"
    (tmp_path / "amdgcn").symlink_to(libraries)
    monkeypatch.setenv("ROCM_PATH", str(tmp_path))
    monkeypatch.syspath_prepend(zig.parents[1])
    name, kernels = figures(capsys, "--arch", "MI250X", "--work-group-size", "256")
    header = next(Path("/usr/lib").glob("llvm-*/lib/clang/*/include/opencl-c-base.h"))
    listing = run(
        [
            *(zig, "clang", "-x", "cl", "-O3", "-target", "amdgcn-amd-amdhsa", "-mcpu=gfx90a", OPTIONS),
            *("-isystem", header.parent, "-Xclang", "-fdeclare-opencl-builtins"),
            *(f"--rocm-device-lib-path={libraries}/bitcode", "-mllvm", "-amdgpu-internalize-symbols"),
            *("-S", KERNELS, "-o", "-"),
        ]
    ).stdout
    assert f"clang version {name.removeprefix('clang ')}" in listing
    for kernel in ("light", "heavy"):
        stated = dict(
            reversed(re.findall(r"^; (\w+): (\d+)", listing.split(f"\n{kernel}:")[1], re.MULTILINE))
        )
        resources = kernels[kernel]["resources"]
        assert resources["registers"] == int(stated["TotalNumVgprs"])
        assert resources["scalar_registers"] == int(stated["TotalNumSgprs"])
        assert resources["private_bytes"] == int(stated["ScratchSize"])
        assert kernels[kernel]["waves"] == 4 * int(stated["Occupancy"])
    assert kernels["heavy"]["limiters"] == ["registers"]


def test_intels_width_and_spills_are_those_that_ocloc_warns_of(capsys, tmp_path):
    name, kernels = figures(capsys, "--arch", "dg2", "--local-bytes", "1024")
    command = ["ocloc", "compile", "-device", "dg2", "-file", KERNELS, "-out_dir", tmp_path]
    said = run([*command, "-options", f"{OPTIONS} -I {KERNELS.parent}"], cwd=tmp_path).stdout
    warned = re.search(
        r"kernel (\w+) +compiled SIMD(\d+) allocated (\d+) regs and spilled around (\d+)", said
    )
    assert warned, said
    heavy = kernels[warned[1]]["resources"]
    # A register has 32 bytes.
    assert [heavy["wave_size"], heavy["registers"], heavy["spill_bytes"] // 32] == [
        *map(int, warned.groups()[1:])
    ]
    assert re.fullmatch(r"ocloc \d+\.\d+\S*", name)
    # 16 KiB and the argument's 1 are allocated as 32 of 128, and the kernel requires its size.
    tiled = kernels["tiled"]
    assert (tiled["work_group_size"], tiled["work_groups"], tiled["is_upper_bound"]) == (64, 4, False)
    assert kernels["light"]["local_bytes"] == 0


def test_the_text_names_the_compiler_the_limiters_and_what_it_could_not_count(capsys):
    words = ["--arch", "gfx1100", "--source", str(KERNELS), f"--options={OPTIONS}", "--work-group-size=512"]
    assert main(["occupancy", *words]) == 0
    text = " ".join(capsys.readouterr().out.split())
    assert re.match(r"3 kernels compiled for gfx1100 \(AMD RDNA 3\) by clang [\d.]+ in comgr \d", text)
    assert "tiled 64 at most 25% 16 of 64 local-memory" in text
    assert "heavy: It spills" in text
    assert "tiled: Its `__local` arguments are not counted" in text
    assert "light, heavy: It was compiled for work-groups of up to 256, so it cannot launch with 512." in text


def test_a_program_that_compiles_to_no_kernel_is_not_a_success(capsys, tmp_path):
    (path := tmp_path / "double.cl").write_text("#ifdef cl_khr_fp64\n__kernel void k() {}\n#endif\n")
    assert "has no kernel when it is compiled for dg2" in refusal(capsys, "--arch", "dg2", "--source", path)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--source", KERNELS], "needs --arch"),
        (["--arch", "pvc", "--source", "absent.cl"], "absent.cl"),
        (["--arch", "pvc", "--source", KERNELS, "--registers", "0"], "decides what --registers says"),
        (["--arch", "pvc", "--work-group-size", "64", "--options=-DX"], "needs --source"),
        (["--arch", "pvc", "--work-group-size", "-64"], "'-64'"),
        (["--arch", "pvc", "--source", KERNELS, "--compiler", "absent"], "no compiler at absent"),
        (["--arch", "turks", "--source", KERNELS], "no current compiler builds OpenCL for turks"),
        (["--arch", "K80", "--source", KERNELS], "registers on sm_37 are unknown. Only NVIDIA's driver"),
    ],
)
def test_what_cannot_be_compiled_is_refused_with_the_cause(capsys, words, cause):
    assert cause in refusal(capsys, *words)


def test_a_compiler_that_crashes_gives_way_to_the_next(tmp_path, monkeypatch):
    working = shutil.which("ocloc")
    (tmp_path / "ocloc").write_text("#!/bin/sh\nkill -SEGV $$\n")
    (tmp_path / "ocloc").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    with compiler_for(by_name("pvc")) as found:
        assert str(found.tool) == working


def test_doctor_names_each_compiler_that_works():
    said = dict(statuses())
    assert re.fullmatch(r"clang [\d.]+ in comgr [\d.]+ works \(.*/libamd_comgr\.so.*\)", said["AMD"])
    assert said["Intel"].endswith(f" works ({shutil.which('ocloc')})")


def test_doctor_says_how_to_install_what_is_missing(no_compilers):
    said = dict(statuses())
    assert re.match(r"none\. Install .*comgr.*clprof\[amd\]", said["AMD"])
    assert said["Intel"].startswith("none. Install ocloc")


def test_build_option_may_follow_its_flag_as_a_word_of_its_own(capsys, tmp_path):
    source = tmp_path / "k.cl"
    source.write_text("kernel void NAME(global int *a) { *a = 1; }")
    assert main(["occupancy", "--arch", "gfx1100", "--source", str(source), "--options", "-DNAME=given"]) == 0
    assert "given" in capsys.readouterr().out
