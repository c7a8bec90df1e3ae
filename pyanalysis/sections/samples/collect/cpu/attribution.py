"""Charge samples to the kernel's instructions, and make the section's tables of them."""

import ctypes
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa

from pyanalysis.sections.samples.collect.cpu import mappings
from pyanalysis.sections.samples.collect.cpu.library import (
    MAX_INSTRUCTION_BYTES,
    Function,
    Instruction,
    KernelLibrary,
    disassemble,
)
from pyanalysis.sections.samples.collect.cpu.lines import SourceLines
from pyanalysis.sections.samples.collect.cpu.sampler import Sample
from pyanalysis.sections.samples.tables import CALL_STACKS, MACHINE_CODE, SAMPLED_SOURCES, SAMPLES
from pyanalysis.trace.schema.table import Table
from pyanalysis.trace.storage.writer import table_of


@dataclass(frozen=True)
class Stack:
    addresses: tuple[int, ...] = ()
    """The user's instruction that ran, then the calls that led to it. Empty for PoCL's own work."""
    callee_text: str | None = None
    """The instruction that ran, if that was in a built-in function."""


class Attribution:
    def __init__(
        self, library: KernelLibrary, memory: Sequence[mappings.Mapping], files: Mapping[str, bytes]
    ) -> None:
        self._library, self._files = library, files
        self._code = [one for one in memory if one.is_code]
        self._lines = SourceLines(library, files)

    def _is_users(self, function: Function) -> bool:
        return function.name == self._library.entry_name or self._lines.describes(function)

    def _calls(self, returns: Iterable[int]) -> Iterator[tuple[Function, Instruction]]:
        """The calls that the words of a stack return to, out to the work-group function's."""
        for address in (word - self._library.base for word in returns):
            function = self._library.function_at(address - 1)
            if function and (call := function.call_returning_to(address)):
                yield function, call
                if function.name == self._library.entry_name:
                    return

    def _stack(self, sample: Sample) -> Stack:
        address = sample.address - self._library.base
        function = self._library.function_at(address)
        if function and function.name == self._library.entry_name:
            return Stack((function.running_at(address).address,))
        calls = list(self._calls(sample.returns))
        callers = tuple(call.address for caller, call in calls if self._is_users(caller))
        if function and self._is_users(function):
            return Stack((function.running_at(address).address, *callers))
        if not callers:
            return Stack()
        if function:
            return Stack(callers, str(function.running_at(address)))
        # PoCL's own frames may hold a return address that the latest work-group left behind.
        leaves_library = any(not self._library.function_at(call.target or 0) for _, call in calls)
        mapping = next((one for one in self._code if sample.address in one), None)
        if not leaves_library or not mapping or "/libpocl" in mapping.path:
            return Stack()
        code = ctypes.string_at(sample.address, min(MAX_INSTRUCTION_BYTES, mapping.end - sample.address))
        return Stack(callers, next(map(str, disassemble(code, sample.address)), None))

    def tables(self, samples: Iterable[Sample]) -> dict[Table, pa.Table]:
        stacks: Counter[Stack] = Counter()
        for sample, count in Counter(samples).items():
            stack = self._stack(sample)
            # The calling thread runs clprof's code, and with PoCL's single-threaded device the kernel too.
            if stack.addresses or not sample.on_calling_thread:
                stacks[stack] += count
        paths: Counter[tuple[int, ...]] = Counter()
        counts: Counter[tuple[int | None, str | None]] = Counter()
        for stack, count in stacks.items():
            paths[stack.addresses] += count
            counts[next(iter(stack.addresses), None), stack.callee_text] += count
        code = self._machine_code({address for path in paths for address in path})
        calls = [
            {"stack": number, "address": path[0], "count": count, "file": file, "line": line}
            for number, (path, count) in enumerate(paths.items())
            for file, line in [line for address in path for line in self._lines.inlined_at(address)][1:]
        ]
        named = {row["file"] for row in (*code, *calls)}
        rows: dict[Table, Sequence[Mapping[str, object]]] = {
            MACHINE_CODE: code,
            SAMPLES: [{"address": at, "callee_text": text, "count": n} for (at, text), n in counts.items()],
            CALL_STACKS: calls,
            SAMPLED_SOURCES: [
                {"file": name, "text": text} for name, text in self._files.items() if name in named
            ],
        }
        return {spec: table_of(spec, listed) for spec, listed in rows.items()}

    def _machine_code(self, addresses: Iterable[int]) -> list[dict[str, object]]:
        """The work-group function, and the other functions that hold these addresses."""
        found = {self._library.function(self._library.entry_name), *map(self._library.function_at, addresses)}
        rows = []
        for function in sorted(filter(None, found), key=lambda one: one.start):
            for one in function.instructions:
                file, line = self._lines.innermost(one.address) or (None, None)
                rows.append(
                    {"address": one.address, "text": self._library.text_of(one), "file": file, "line": line}
                )
        return rows
