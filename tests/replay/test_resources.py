import random
import re
import secrets
import shutil
from pathlib import Path

import pyopencl as cl
import pytest

from pyanalysis.architectures import by_name
from pyanalysis.opencl.program import Program, built, from_source
from pyanalysis.sections.occupancy import collect
from pyanalysis.sections.occupancy.collect import amd, intel, nvidia
from pyanalysis.sections.occupancy.theoretical import as_built, demand_of, occupancy
from pyanalysis.worker.errors import UnreadableError
from tests.support import opencl_device, run

HERE = Path(__file__).parent

AMD_SOURCE = """
#define ID __builtin_amdgcn_workitem_id_x()
__kernel void light(__global float *data) { data[ID] += 1; }
__kernel void heavy(__global float *data) { __asm volatile("" ::: "v64", "s46"); data[ID] += 1; }
__kernel void tiled(__global float *data) {
    __local volatile float tile[1000];
    tile[ID] = data[ID];
    data[ID] = tile[999 - ID];
}
__attribute__((amdgpu_num_vgpr(16))) __kernel void spills(__global volatile float16 *data) {
    float16 a = data[ID], b = data[ID + 64], c = data[ID + 128];
    data[ID] = c; data[ID + 64] = b; data[ID + 128] = a;
}
#if defined(__gfx908__) || defined(__gfx90a__)
__kernel void matrix(__global float *data) { __asm volatile("" ::: "v9", "a39"); data[ID] += 1; }
#endif
"""

SOURCE = """
__kernel void tiled(__global float *data, __local float *extra) {
    __local float tile[1056];
    tile[get_local_id(0)] = extra[get_local_id(0)] = data[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    data[get_global_id(0)] = tile[63 - get_local_id(0)] * extra[get_local_id(0) ^ 1];
}
__kernel void heavy(__global float16 *data, int n) {
    float16 a = data[get_global_id(0)], b = a * a, c = b * a, d = c * a;
    for (int i = 0; i < n; i++) { a += b * c; b += c * d; c += d * a; d += a * b; }
    data[get_global_id(0)] = a + b + c + d;
}
"""

PTXAS_LOG = """
ptxas info    : 0 bytes gmem
ptxas info    : Compiling entry function 'sum_rows' for 'sm_90a'
ptxas info    : Function properties for sum_rows
ptxas         .     96 bytes stack frame, 92 bytes spill stores, 88 bytes spill loads
ptxas info    : Used 32 registers, used 1 barriers, 96 bytes cumulative stack size, 4228 bytes smem
ptxas info    : Function properties for helper
    8 bytes stack frame, 4 bytes spill stores, 4 bytes spill loads
ptxas info    : Compiling entry function 'sum' for 'sm_90a'
ptxas info    : Function properties for sum
    0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads
ptxas info    : Used 8 registers, used 0 barriers
ptxas info    : Compiling entry function 'old' for 'sm_13'
ptxas info    : Used 12 registers, 1024+16 bytes smem, 4 bytes cmem[1]
"""


def tool(name):
    found = (shutil.which(name + suffix) for suffix in ("-15", "", *(f"-{n}" for n in range(22, 13, -1))))
    return next(filter(None, found), None) or pytest.fail(f"{name} is missing. `make test` installs it.")


def clang(output, chip, *flags):
    target = ["-target", "amdgcn-amd-amdhsa", f"-mcpu={chip}", "-nogpulib"]
    run(
        [tool("clang"), "-x", "cl", "-cl-std=CL1.2", *target, "-O2", *flags, "-", "-o", output],
        input=AMD_SOURCE,
    )
    return output.read_bytes()


@pytest.mark.parametrize("chip", ["gfx700", "gfx803", "gfx906", "gfx908", "gfx90a", "gfx1010", "gfx1030"])
def test_amd_code_objects_give_the_counts_and_occupancy_that_clang_reports(tmp_path, chip):
    binary, assembly = clang(tmp_path / "k.o", chip, "-c"), clang(tmp_path / "k.s", chip, "-S").decode()
    assert amd.is_code_object(binary)
    assert amd.read(binary, "heavy").registers == 65
    assert amd.read(binary, "tiled").local_bytes == 4000
    assert amd.read(binary, "light").spill_bytes == 0
    for name in ("light", "heavy", *["matrix"] * (chip in ("gfx908", "gfx90a"))):
        comments = dict(
            re.findall(r"; (\w+): (\d+)", assembly.split(f"\n{name}:")[1].split("WaveLimiter")[0])
        )
        found = amd.read(binary, name)
        assert found.registers == int(comments.get("TotalNumVgprs", comments["NumVgprs"]))
        assert found.scalar_registers == int(comments.get("TotalNumSgprs") or comments["NumSgprs"])
        # Four waves a work-group put one on each SIMD, which is what clang counts.
        arch = as_built(by_name(chip), found)
        assert occupancy(arch, demand_of(arch, found, 4 * found.wave_size)).waves == 4 * int(
            comments["Occupancy"]
        )


def test_amd_spills_are_seen(tmp_path):
    found = amd.read(clang(tmp_path / "k.o", "gfx906", "-c"), "spills")
    assert 0 < found.spill_bytes <= found.private_bytes


@pytest.mark.parametrize(
    ("flags", "wave_size", "half_unit"), [((), 32, False), (("-mcumode", "-mwavefrontsize64"), 64, True)]
)
def test_rdna_modes_are_read_before_and_after_linking(tmp_path, flags, wave_size, half_unit):
    relocatable = clang(tmp_path / "k.o", "gfx1030", "-c", *flags)
    run([tool("ld.lld"), "-shared", tmp_path / "k.o", "-o", tmp_path / "k.so"])
    for binary in (relocatable, (tmp_path / "k.so").read_bytes()):
        found = amd.read(binary, "heavy")
        assert (found.target, found.wave_size, found.half_unit) == ("gfx1030", wave_size, half_unit)


@pytest.mark.parametrize(("file", "registers"), [("tgllp.zebin", 128), ("pvc.zebin", 256)])
def test_intel_binaries_give_what_their_source_asked_for(file, registers):
    binary = (HERE / "zebin" / file).read_bytes()
    assert intel.is_zebin(binary)
    plain, tiled = intel.read(binary, "on"), intel.read(binary, "reverse")
    assert (plain.registers, plain.wave_size, plain.local_bytes, plain.barriers) == (registers, 32, 0, 0)
    assert (tiled.registers, tiled.wave_size, tiled.local_bytes, tiled.barriers) == (registers, 16, 3072, 1)
    with pytest.raises(UnreadableError, match="no kernel absent"):
        intel.read(binary, "absent")


def test_damaged_binaries_are_refused_or_give_counts_that_fit_the_table(tmp_path):
    rng = random.Random(7)
    samples = [
        (amd, clang(tmp_path / "k.o", "gfx1030", "-c"), "heavy", 400),
        (intel, (HERE / "zebin" / "pvc.zebin").read_bytes(), "reverse", 120),
    ]
    for reader, binary, name, tries in samples:
        outcomes = set()
        for _ in range(tries):
            damaged = bytearray(binary[: rng.choice([len(binary)] * 5 + [rng.randrange(1, len(binary))])])
            for _ in range(rng.choice([1, 4, 32])):
                damaged[rng.randrange(len(damaged))] = rng.choice([0, 0xFF, rng.randrange(256)])
            try:
                found = reader.read(bytes(damaged), name)
            except UnreadableError:
                outcomes.add("refused")
            else:
                outcomes.add("read")
                assert all(0 <= value < 1 << 32 for value in vars(found).values() if isinstance(value, int))
        assert outcomes == {"refused", "read"}


def test_the_assemblers_log_is_read_kernel_by_kernel():
    rows, plain, old = (nvidia.parse_log(PTXAS_LOG, name) for name in ("sum_rows", "sum", "old"))
    assert (rows.registers, rows.local_bytes, rows.spill_bytes, rows.private_bytes) == (32, 4228, 92, 96)
    assert (plain.registers, plain.local_bytes, plain.spill_bytes, plain.target) == (8, 0, 0, "sm_90")
    assert (old.registers, old.local_bytes, old.spill_bytes) == (12, 1040, None)
    assert nvidia.parse_log(PTXAS_LOG, "helper") is None
    assert nvidia.parse_log("", "sum") is None


def test_local_memory_includes_arguments(each_platform, device):
    program = from_source(cl.Context([device]), SOURCE.encode())
    kernel = cl.Kernel(program, "tiled")
    kernel.set_arg(1, cl.LocalMemory(1000))
    found = collect.read(program, kernel, device)
    assert 0 <= found.local_bytes - (4224 + 1000) <= 16
    assert (found.registers is None) == (found.reason is not None) == (each_platform == "pocl")
    assert collect.read(program, cl.Kernel(program, "heavy"), device).local_bytes == 0


@pytest.mark.gpu
@pytest.mark.parametrize("options", ["", "-cl-nv-maxrregcount=32"])
def test_nvidia_registers_are_found_when_the_cache_hits_and_from_a_binary(options):
    device = opencl_device()
    context, source = cl.Context([device]), f"{SOURCE}// {secrets.token_hex(8)}".encode()
    first = from_source(context, source, options + " -cl-nv-verbose")
    log = first.get_build_info(device, cl.program_build_info.LOG)
    expected = int(re.search(r"'heavy'.*?Used (\d+) registers", log, re.DOTALL)[1])
    assert expected <= 32 if options else expected > 64

    from_source(context, source, options)
    cached = from_source(context, source, options)
    (ptx,) = cached.get_info(cl.program_info.BINARIES)
    from_binary = built(Program(context, [device], [ptx]), options)
    for program in (cached, from_binary):
        found = collect.read(program, cl.Kernel(program, "heavy"), device)
        assert (found.registers, bool(found.spill_bytes)) == (expected, bool(options))
