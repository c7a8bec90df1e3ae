"""Add probes to a kernel's PTX that count its instructions, requests and sectors exactly.

The kernel gets one more parameter, a zeroed buffer of 64-bit words. That holds the kernel's own pointers,
a stripe of counters for each compute unit, so that no two contend for one, and then example requests.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from importlib import resources

import numpy as np
from numpy.typing import NDArray

from pyanalysis.ptx.module import Function, Module, Statement
from pyanalysis.ptx.opcodes import WAVE_SIZE, Access, access_of

BLOCK_COUNTERS = ("waves", "idle_lanes")
ACCESS_COUNTERS = ("requests", "idle_lanes", "sectors", "excess_sectors", "repeats", "an_address")
_STRIPES = 256
_EXAMPLE_WAVES = 32
_EXAMPLE_WORDS = WAVE_SIZE + 1
_ADDRESS = re.compile(r"\[\s*([%\w$]+)\s*(?:\+\s*(-?\w+))?\s*\]")
_ENDS_A_BLOCK = ("bra", "brx", "ret", "exit", "call", "trap")
_JOINS_LANES = ("bar", "barrier")
"""Lanes that entered a block apart go on together from these."""

Words = NDArray[np.uint64]


@dataclass(frozen=True)
class Block:
    """Instructions that always run together."""

    first_counter: int
    instructions: list[Statement] = field(default_factory=list)


@dataclass(frozen=True)
class CountedAccess:
    first_counter: int
    block: int
    statement: Statement
    access: Access


class CountingKernel:
    def __init__(self, module: Module, name: str, groups: int, group_items: int) -> None:
        self.blocks: list[Block] = []
        self.accesses: list[CountedAccess] = []
        self._counters = 0
        self._group_waves = -(-group_items // WAVE_SIZE)
        # An odd step reaches each wave of a work-group in turn.
        self._example_step = groups * self._group_waves // _EXAMPLE_WAVES | 1
        # With such a parameter anywhere, the assembler reads all constant memory through L1.
        self._counts_constant = any(
            ".ptr .const" in one for each in module.functions for one in each.parameters
        )
        functions = module.reached_from(name)
        self._pointers = len(functions[0].parameters)
        bodies = [list(self._probed(function)) for function in functions]
        kernel, *called = (
            one.with_body([*self._prologue(one), *body]) for one, body in zip(functions, bodies, strict=True)
        )
        # The probes need registers, and the kernel must still launch in work-groups of its size.
        bound = "" if "ntid" in kernel.directives else f"\n.maxntid {group_items}, 1, 1\n"
        parameters = (*kernel.parameters, ".param .u64 .ptr .global .align 8 __clprof_words")
        kernel = replace(kernel, parameters=parameters, directives=bound + kernel.directives)
        probes = resources.files(__package__).joinpath("probes.ptx").read_text()
        self.ptx = str(module.edited([kernel, *called], f".global .align 8 .u64 __clprof_buffer;\n{probes}"))

    @property
    def words(self) -> int:
        return self._first_example + _EXAMPLE_WAVES * len(self.accesses) * _EXAMPLE_WORDS

    def split(self, words: Words) -> tuple[Words, Words, Words]:
        """The kernel's pointers, the counters by stripe, and the examples by wave and access.

        An example is each lane's address, and then a word whose low half is the mask of the lanes.
        """
        pointers, counters, examples = np.split(words, [self._pointers, self._first_example])
        return pointers, counters.reshape(_STRIPES, -1), examples.reshape(_EXAMPLE_WAVES, -1, _EXAMPLE_WORDS)

    @property
    def _first_example(self) -> int:
        return self._pointers + _STRIPES * self._counters

    def _take(self, counters: tuple[str, ...]) -> int:
        self._counters += len(counters)
        return self._counters - len(counters)

    def _probed(self, function: Function) -> Iterator[Statement | str]:
        block = None
        for statement in function.body:
            if statement.opcode:
                if block is None:
                    self.blocks.append(block := Block(self._take(BLOCK_COUNTERS)))
                    yield f"add.u64 %clprof_a, %clprof_stripe, {8 * block.first_counter};"
                    yield "activemask.b32 %clprof_lanes; call __clprof_block, (%clprof_lanes, %clprof_a);"
                block.instructions.append(statement)
                yield from self._access_probe(statement)
            yield statement
            if statement.opcode.partition(".")[0] in _JOINS_LANES:
                yield "activemask.b32 %clprof_lanes;"
            if statement.is_label or statement.opcode.partition(".")[0] in _ENDS_A_BLOCK:
                block = None

    def _access_probe(self, statement: Statement) -> Iterator[str]:
        access, address = access_of(statement.opcode), _ADDRESS.search(statement.operands)
        if not (access and address) or access.space not in ("global", "generic", "const"):
            return
        if access.space == "const" and not (self._counts_constant and address[1].startswith("%")):
            return
        yield f"mov.u64 %clprof_c, {address[1]};"
        yield f"add.s64 %clprof_c, %clprof_c, {address[2] or 0};"
        if access.space == "generic":
            yield "isspacep.global %clprof_p, %clprof_c; @!%clprof_p mov.u64 %clprof_c, 0;"
        if guard := statement.guard:
            yield f"@{guard[1:] if guard[0] == '!' else '!' + guard} mov.u64 %clprof_c, 0;"
        counted = CountedAccess(self._take(ACCESS_COUNTERS), len(self.blocks), statement, access)
        yield f"add.u64 %clprof_a, %clprof_stripe, {8 * counted.first_counter};"
        example = 8 * _EXAMPLE_WORDS * len(self.accesses)
        yield f"mad.wide.u32 %clprof_b, %clprof_keeps, {example}, %clprof_examples;"
        yield f"call __clprof_access, (%clprof_lanes, %clprof_a, %clprof_b, %clprof_c, {access.width_bytes});"
        self.accesses.append(counted)

    def _prologue(self, function: Function) -> Iterator[str]:
        """Finds this compute unit's stripe, and this wave's room for examples if it keeps them."""
        yield ".reg .b64 %clprof_a, %clprof_b, %clprof_c, %clprof_stripe, %clprof_examples;"
        yield ".reg .b32 %clprof_x, %clprof_y, %clprof_z, %clprof_keeps, %clprof_lanes; .reg .pred %clprof_p;"
        if function.is_kernel:
            yield "ld.param.u64 %clprof_c, [__clprof_words]; st.global.u64 [__clprof_buffer], %clprof_c;"
        else:
            yield "ld.global.u64 %clprof_c, [__clprof_buffer];"
        yield f"""
            mov.u32 %clprof_x, %smid; rem.u32 %clprof_x, %clprof_x, {_STRIPES};
            mad.wide.u32 %clprof_stripe, %clprof_x, {8 * self._counters}, %clprof_c;
            add.u64 %clprof_stripe, %clprof_stripe, {8 * self._pointers};
            {_linear("ctaid", "nctaid")} mul.wide.u32 %clprof_a, %clprof_x, {self._group_waves};
            {_linear("tid", "ntid")} shr.u32 %clprof_x, %clprof_x, 5;
            mad.wide.u32 %clprof_a, %clprof_x, 1, %clprof_a;
            rem.u64 %clprof_b, %clprof_a, {self._example_step}; setp.eq.u64 %clprof_p, %clprof_b, 0;
            div.u64 %clprof_a, %clprof_a, {self._example_step};
            setp.lt.and.u64 %clprof_p, %clprof_a, {_EXAMPLE_WAVES}, %clprof_p;
            mad.lo.u64 %clprof_a, %clprof_a, {8 * _EXAMPLE_WORDS * len(self.accesses)}, %clprof_c;
            add.u64 %clprof_a, %clprof_a, {8 * self._first_example};
            selp.u64 %clprof_examples, %clprof_a, 0, %clprof_p; selp.u32 %clprof_keeps, 1, 0, %clprof_p;
        """
        for index, name in enumerate(function.parameter_names if function.is_kernel else ()):
            if re.search(r"\.ptr \.(global|const)", function.parameters[index]):
                yield f"ld.param.u64 %clprof_a, [{name}];"
                yield f"@%clprof_p st.global.u64 [%clprof_c+{8 * index}], %clprof_a;"


def _linear(index: str, size: str) -> str:
    """Leaves the linear form of a three-dimensional index in %clprof_x."""
    steps = (
        f"mov.u32 %clprof_y, %{size}.{axis}; mov.u32 %clprof_z, %{index}.{axis}; "
        "mad.lo.u32 %clprof_x, %clprof_x, %clprof_y, %clprof_z;"
        for axis in "yx"
    )
    return f"mov.u32 %clprof_x, %{index}.z; {' '.join(steps)}"
