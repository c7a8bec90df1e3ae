"""The user's lines that a kernel's instructions were compiled from."""

import os
from collections.abc import Collection
from functools import cache

from pyanalysis.sections.samples.collect.cpu.library import Function, KernelLibrary
from pyanalysis.sections.samples.collect.cpu.twin import counterparts
from pyanalysis.summary.stacks.dwarf import DebugInfo

Line = tuple[str, int]


class SourceLines:
    def __init__(self, library: KernelLibrary, files: Collection[str]) -> None:
        has_lines = files and library.elf.get_section_by_name(".debug_line")
        self._debug = DebugInfo(library.elf) if has_lines else None
        # The compiler may have run in another folder, on an earlier day.
        folders = self._debug.compilation_folders() if self._debug else ()
        names = {os.path.normpath(f"{folder}/{name}"): name for folder in folders for name in files}
        names |= {name: name for name in files}
        self._name_of = cache(lambda path: names.get(os.path.normpath(path or "")))
        self._entry = range(0)
        self._in_twin: dict[int, int] = {}
        entry = library.function(library.entry_name)
        twin = library.function(library.entry_name.removesuffix("_workgroup"))
        if entry and twin and self.describes(twin) and not self.describes(entry):
            self._entry = range(entry.start, entry.start + len(entry.code))
            self._in_twin = counterparts(entry.instructions, twin.instructions)

    def describes(self, function: Function) -> bool:
        """Whether it was compiled from the user's source, and is not a built-in function."""
        return bool(self._debug and self._debug.line_at(function.start))

    def _described(self, address: int) -> int | None:
        return self._in_twin.get(address) if address in self._entry else address

    def innermost(self, address: int) -> Line | None:
        if self._debug is None or (described := self._described(address)) is None:
            return None
        # Reading the inlined calls is slow, and most instructions do not need them.
        path, line = self._debug.line_at(described) or (None, None)
        if line and (name := self._name_of(path)):
            return name, line
        return next(iter(self.inlined_at(address)), None)

    def inlined_at(self, address: int) -> list[Line]:
        """Its own line and those of the inlined calls that lead to it, from the innermost."""
        if self._debug is None or (described := self._described(address)) is None:
            return []
        # PoCL's wrappers of the kernel claim to call it from its first line.
        places = [
            one for one in self._debug.places(described) if not (one[0] or "").startswith("_pocl_kernel_")
        ]
        return [(name, line) for _, path, line in places if line and (name := self._name_of(path))]
