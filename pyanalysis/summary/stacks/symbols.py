"""Names for return addresses, from the files of the modules that ran, if this machine still has them.

A name is given only where a symbol's extent or the debug information covers the address. The nearest
exported name would blame a stripped library's time on a function that never ran.
"""

import ctypes
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from elftools.elf.elffile import ELFFile

from pyanalysis.summary.stacks.dwarf import DebugInfo
from pyanalysis.summary.stacks.totals import INTERPRETER, Frame, Module, ReturnAddress
from pyanalysis.text import decode

_DEBUG_FOLDER = Path("/usr/lib/debug/.build-id")
_KIND = [("info", "u1"), ("other", "u1"), ("section", "<u2")]
_SYMBOLS = {
    64: [("name", "<u4"), *_KIND, ("value", "<u8"), ("size", "<u8")],
    32: [("name", "<u4"), ("value", "<u4"), ("size", "<u4"), *_KIND],
}
_FUNCTION_TYPE = 2


def symbolise(addresses: Iterable[ReturnAddress]) -> dict[ReturnAddress, tuple[Frame, ...]]:
    """Each address's frames from the innermost: it has several where functions were inlined."""
    frames = {one: Frame(decode(one.module.path) if one.module else None, one.offset) for one in addresses}
    named: dict[ReturnAddress, tuple[Frame, ...]] = {address: (frame,) for address, frame in frames.items()}
    for module in {address.module for address in frames if address.module}:
        own = {address: frame for address, frame in frames.items() if address.module == module}
        # A damaged file makes pyelftools raise errors of any type. Its frames then stay as offsets.
        with suppress(Exception), _open(module) as file:
            named.update(_name(ELFFile(file), module, own))
    return named


def _open(module: Module) -> BinaryIO:
    """The path comes from a trace, so it may name a pipe or a device."""
    debug = _DEBUG_FOLDER / f"{module.build_id[:2]}/{module.build_id[2:]}.debug" if module.build_id else None
    path = (
        debug
        if debug and str(module.build_id).isalnum() and debug.is_file()
        else Path(os.fsdecode(module.path))
    )
    status = path.stat()
    if not stat.S_ISREG(status.st_mode) or status.st_mtime_ns > (module.loaded_unix_ns or status.st_mtime_ns):
        raise FileNotFoundError(path)
    return path.open("rb")


def _name(
    elf: Any, module: Module, frames: dict[ReturnAddress, Frame]
) -> Iterator[tuple[ReturnAddress, tuple[Frame, ...]]]:
    if _build_id(elf) != module.build_id:
        return
    # A return address lies after its call, perhaps on the next line or in the next function.
    names = _symbol_names(elf, [address.offset - 1 for address in frames])
    plain = {one: replace(frame, function=names.get(one.offset - 1)) for one, frame in frames.items()}
    yield from ((address, (frame,)) for address, frame in plain.items())
    # An interpreter's lines of C take seconds to read, and say nothing of the script that it runs.
    if elf.get_section_by_name(".debug_line") is None or INTERPRETER.search(module.path):
        return
    debug = DebugInfo(elf)
    for address, frame in plain.items():
        if places := debug.places(address.offset - 1):
            functions = [*(demangled(name) if name else None for name, _, _ in places[:-1]), frame.function]
            functions[-1] = functions[-1] or places[-1][0]
            pairs = zip(functions, places, strict=True)
            yield address, tuple(replace(frame, function=name, file=at[1], line=at[2]) for name, at in pairs)


def _build_id(elf: Any) -> str | None:
    notes = (note for segment in elf.iter_segments("PT_NOTE") for note in segment.iter_notes())
    if section := elf.get_section_by_name(".note.gnu.build-id"):
        notes = section.iter_notes()
    return next((note["n_desc"] for note in notes if note["n_type"] == "NT_GNU_BUILD_ID"), None)


def _symbol_names(elf: Any, offsets: list[int]) -> dict[int, str]:
    """Read with numpy: pyelftools takes seconds over a large library's table."""
    names: dict[int, str] = {}
    for table in (*elf.iter_sections("SHT_SYMTAB"), *elf.iter_sections("SHT_DYNSYM")):
        symbols = np.frombuffer(table.data(), np.dtype(_SYMBOLS[elf.elfclass]))
        symbols = symbols[(symbols["info"] & 15 == _FUNCTION_TYPE) & (symbols["section"] != 0)]
        starts = symbols["value"].astype(np.int64)
        ends = starts + symbols["size"].astype(np.int64)
        for offset in set(offsets) - names.keys():
            for row in np.flatnonzero((starts <= offset) & (offset < ends))[:1]:
                names[offset] = demangled(table.stringtable.get_string(int(symbols["name"][row])))
    return names


@cache
def _cxx_runtime() -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL("libstdc++.so.6")
    except OSError:
        return None


def demangled(name: str) -> str:
    runtime = _cxx_runtime() if name.startswith("_Z") else None
    if runtime is None:
        return name
    demangle = runtime["__cxa_demangle"]
    demangle.restype = ctypes.c_void_p
    text = demangle(name.encode(), None, None, None)
    if not text:
        return name
    readable = decode(ctypes.string_at(text))
    runtime.free(ctypes.c_void_p(text))
    return readable
