"""A user's paths on their way through PTX, which escapes all but ASCII, and NVIDIA's assembler."""

import pytest

from pyanalysis.cuda.disassembly import disassemble, disassembler, parse
from pyanalysis.ptx.module import Module
from pyanalysis.rebuild.ptx import decoded, with_encoded_paths
from tests.support import drivers, run

PTX = """.version 8.0
.target sm_90
.address_size 64
.visible .entry k()
{
.loc 1 7 1
ret;
}
.file 1 "%s"
"""
PATHS = {
    r"/home/jos\303\251/k\303\251.cl": "/home/josé/ké.cl",
    r"/my work/50%41\\b.cl": "/my work/50%41\\b.cl",
    "/work/<source>": "/work/<source>",
}
"""By their spelling in PTX from NVIDIA's compiler."""


@pytest.mark.parametrize("spelling", PATHS)
def test_an_instruction_has_the_path_that_the_user_knows(spelling):
    (last,) = [one for one in Module.parse(PTX % spelling).kernel("k").body if one.opcode]
    assert (last.file, last.line) == (PATHS[spelling], 7)


@pytest.mark.parametrize("spelling", PATHS)
def test_a_path_comes_through_the_assembler_whole(spelling, tmp_path):
    (tmp_path / "k.ptx").write_text(with_encoded_paths(PTX % spelling))
    run([drivers.ptxas(), "-lineinfo", "-arch", "sm_90", "-o", tmp_path / "k.cubin", tmp_path / "k.ptx"])
    code = parse(disassemble(disassembler(), (tmp_path / "k.cubin").read_bytes())).instructions
    assert {(decoded(path), line) for one in code for path, line in one.places if line} == {
        (PATHS[spelling], 7)
    }
