"""What NVIDIA's OpenCL compiler made of our kernels, read, edited, and given to NVIDIA's own assembler."""

import re

import pyopencl as cl
import pytest

from pyanalysis.cuda.disassembly import disassemble, disassembler, parse
from pyanalysis.ptx.counting import CountingKernel
from pyanalysis.ptx.for_cuda import CudaKernel
from pyanalysis.ptx.module import Module
from pyanalysis.ptx.opcodes import access_of, kind_of
from pyanalysis.sections.samples import sass
from pyanalysis.trace.checkpoints import Argument, Image, Sampler
from pyanalysis.worker.errors import ReplayFailed
from tests.nvidia.recording import HERE, line_with, saved_ptx
from tests.support import drivers, run

FEATURES = re.findall(r"kernel void (\w+)", (HERE / "features.cl").read_text())
IMAGE = Image(cl.mem_object_type.IMAGE2D, cl.channel_order.BGRA, cl.channel_type.UNORM_INT8, 8, 8, 0, 0, 0)
SAMPLER = Sampler(False, cl.addressing_mode.CLAMP, cl.filter_mode.LINEAR)


@pytest.fixture(scope="module")
def features():
    return Module.parse(saved_ptx("features"))


@pytest.fixture(scope="module")
def bottlenecks():
    return Module.parse(saved_ptx("bottlenecks"))


@pytest.fixture
def assembled(tmp_path):
    def listing(ptx):
        (tmp_path / "k.ptx").write_text(ptx)
        target = Module.parse(ptx).target
        run([drivers.ptxas(), "-lineinfo", "-arch", target, "-o", tmp_path / "k.cubin", tmp_path / "k.ptx"])
        return parse(disassemble(disassembler(), (tmp_path / "k.cubin").read_bytes())).instructions

    return listing


def arguments_of(kernel):
    for index, text in enumerate(kernel.parameters):
        image = IMAGE if re.search("texref|surfref", text) else None
        yield Argument(index, "value", 8, None, None, 0, 0, image, SAMPLER if "samplerref" in text else None)


def test_ptx_that_is_read_and_written_again_gives_the_same_machine_code(features, assembled):
    original = assembled(saved_ptx("features"))
    assert [one.name for one in features.functions if one.is_kernel] == FEATURES
    assert [one.text for one in assembled(str(features))] == [one.text for one in original]


@pytest.mark.parametrize("kernel", FEATURES)
def test_every_kind_of_kernel_assembles_with_probes_and_for_cuda(features, assembled, kernel):
    probed = assembled(CountingKernel(features, kernel, 4, 64).ptx)
    assert "MATCH" in {sass.opcode(one.text) for one in probed} or kernel.startswith("image")
    for_cuda = CudaKernel(features, kernel, list(arguments_of(features.kernel(kernel)))).ptx
    assert not re.search(r"%envreg|texref|surfref|samplerref|\.ptr \.shared", for_cuda)
    assert kernel in {one.section for one in assembled(for_cuda)}


def test_probes_after_a_barrier_count_the_lanes_that_it_has_joined(bottlenecks, assembled):
    ptx = CountingKernel(bottlenecks, "serial", 4, 64).ptx
    assert re.search(r"bar\.sync[^;]*;\s*activemask\.b32 %clprof_lanes;", ptx)
    assert assembled(ptx)


def test_a_probe_stands_before_each_global_access_and_knows_its_line(bottlenecks, features):
    counted = CountingKernel(bottlenecks, "stream", 4, 64).accesses
    line = line_with("// dram-bandwidth")
    assert [(*one.access, one.statement.line) for one in counted] == [
        ("load", "global", 16, line),
        ("store", "global", 16, line + 1),
    ]
    in_calls = CountingKernel(features, "calls", 4, 64).accesses
    assert {one.access.kind for one in in_calls} == {"load", "store"}


def test_the_listing_gives_instructions_their_lines(bottlenecks, assembled):
    atomics = [one for one in assembled(str(bottlenecks)) if sass.unit(one.text) == "atomic"]
    assert {(one.section, one.places[-1][1]) for one in atomics} == {("tickets", line_with("// atomics"))}


def test_ptx_that_is_cut_short_is_refused():
    text = saved_ptx("features")
    with pytest.raises(ReplayFailed, match="ends inside a function"):
        Module.parse(text[: text.index("ret;")])


@pytest.mark.parametrize(
    ("opcode", "kind", "access"),
    [
        ("ld.global.nc.v4.f32", "memory", ("load", "global", 16)),
        ("ld.global.L1::no_allocate.u8", "memory", ("load", "global", 1)),
        ("st.local.v2.f64", "private", ("store", "local", 16)),
        ("atom.shared::cta.add.noftz.f16x2", "memory", ("atomic", "shared", 4)),
        ("ld.u32", "memory", ("load", "generic", 4)),
        ("ld.param.u64", None, ("load", "param", 8)),
        ("mad.wide.s32", "integer", None),
        ("fma.rn.f32", "single", None),
        ("cvt.f64.f32", "double", None),
        ("ex2.approx.ftz.f32", "special", None),
        ("tex.2d.v4.f32.s32", "memory", None),
        ("bar.sync", "control", None),
    ],
)
def test_an_opcode_tells_its_kind_and_its_access(opcode, kind, access):
    assert (kind_of(opcode), access_of(opcode)) == (kind, access)
