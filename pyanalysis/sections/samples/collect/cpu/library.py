"""The machine code of the shared library that PoCL has made of a kernel."""

import io
import platform
import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import capstone
from elftools.elf.elffile import ELFFile

from pyanalysis.sections.samples.collect.cpu.mappings import Mapping
from pyanalysis.summary.stacks.symbols import demangled
from pyanalysis.worker.errors import ReplaySkipped

INSTRUCTION_SETS = {
    "x86_64": (capstone.CS_ARCH_X86, capstone.CS_MODE_64),
    "aarch64": (capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM),
}
MAX_INSTRUCTION_BYTES = 15

_CALLS = ("call", "bl", "blr")
_BRANCH = re.compile(r"j\w+|call|bl?|b\.\w+|[ct]bn?z")
_SEVERAL_STEPS = re.compile(r"i?div$|vp?(gather|scatter)|rep")
_TARGET = re.compile(r"(?:^|, )#?(0x[0-9a-f]+)$")
_ENTRY = re.compile(r"_pocl_kernel_.*_workgroup")


@dataclass(frozen=True)
class Instruction:
    address: int
    size: int
    mnemonic: str
    operands: str

    @property
    def is_call(self) -> bool:
        return self.mnemonic in _CALLS

    @property
    def target(self) -> int | None:
        """Where a direct branch or call leads."""
        found = _BRANCH.fullmatch(self.mnemonic) and _TARGET.search(self.operands)
        return int(found[1], 16) if found else None

    def __str__(self) -> str:
        return f"{self.mnemonic} {self.operands}".rstrip()


@cache
def _disassembler() -> Any:
    disassembler = capstone.Cs(*INSTRUCTION_SETS[platform.machine()])
    disassembler.skipdata = True
    return disassembler


def disassemble(code: bytes, address: int) -> list[Instruction]:
    return [Instruction(*row) for row in _disassembler().disasm_lite(code, address)]


class Function:
    def __init__(self, name: str, start: int, code: bytes) -> None:
        self.name, self.start, self.code = name, start, code
        self.instructions = disassemble(code, start)
        self._targets = {one.target for one in self.instructions}

    def index_of(self, address: int) -> int:
        return bisect_right(self.instructions, address, key=lambda one: one.address) - 1

    def running_at(self, address: int) -> Instruction:
        """The instruction to blame for an interrupt there.

        A processor finishes the instruction that holds it up, and reports the next. Which came before a
        branch's target is not known, so that keeps its own samples. So does one that runs in several steps,
        between which it can be interrupted, unless the one before it may be slow too.
        """
        index = self.index_of(address)
        reported, before = self.instructions[index], self.instructions[max(index - 1, 0)]
        may_be_slow = "[" in before.operands or _SEVERAL_STEPS.match(before.mnemonic)
        is_unfinished = _SEVERAL_STEPS.match(reported.mnemonic) and not may_be_slow
        return reported if is_unfinished or address in self._targets else before

    def call_returning_to(self, address: int) -> Instruction | None:
        one = self.instructions[max(0, self.index_of(address - 1))]
        return one if one.is_call and one.address + one.size == address else None


class KernelLibrary:
    """Its addresses are those of the file. `base` is where that is loaded."""

    def __init__(self, mapping: Mapping) -> None:
        try:
            self._content = Path(mapping.path).read_bytes()
        except OSError as error:
            raise ReplaySkipped(f"PoCL's file of the kernel cannot be read ({error.strerror})") from None
        self.elf: Any = ELFFile(io.BytesIO(self._content))
        segment = next(one for one in self.elf.iter_segments("PT_LOAD") if one["p_flags"] & 1)
        self._file_shift = segment["p_offset"] - segment["p_vaddr"]
        self.base = mapping.start - mapping.offset + self._file_shift
        tables: tuple[Any, ...] = (
            *self.elf.iter_sections("SHT_DYNSYM"),
            *self.elf.iter_sections("SHT_SYMTAB"),
        )
        self._symbols: dict[str, range] = {
            one.name: range(one["st_value"], one["st_value"] + one["st_size"])
            for table in tables
            for one in table.iter_symbols()
            if one["st_info"]["type"] == "STT_FUNC" and one["st_size"]
        }
        self._names = {extent.start: name for name, extent in self._symbols.items()}
        self._starts = sorted(self._names)
        self._functions: dict[str, Function] = {}
        self.entry_name = next(filter(_ENTRY.fullmatch, self._symbols), "")
        """The function that PoCL calls for each work-group."""

    @property
    def program(self) -> list[bytes]:
        """Its instructions and constants."""
        return [one.data() for one in self.elf.iter_sections() if one.name in (".text", ".rodata")]

    def function(self, name: str) -> Function | None:
        if name in self._symbols and name not in self._functions:
            extent = self._symbols[name]
            code = self._content[extent.start + self._file_shift : extent.stop + self._file_shift]
            self._functions[name] = Function(name, extent.start, code)
        return self._functions.get(name)

    def function_at(self, address: int) -> Function | None:
        after = bisect_right(self._starts, address)
        name = self._names[self._starts[after - 1]] if after else None
        return self.function(name) if name and address in self._symbols[name] else None

    def text_of(self, one: Instruction) -> str:
        """Its disassembly, with the name of a function that it calls."""
        name = self._names.get(one.target or 0) if one.is_call else None
        return f"{one.mnemonic} {demangled(name).partition('(')[0]}" if name else str(one)
