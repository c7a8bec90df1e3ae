"""AMD code objects, version 3 and later: a MessagePack note, and a descriptor for each kernel."""

import math
import re
from typing import Any

import msgpack
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import NoteSection, SymbolTableSection

from pyanalysis.profile.occupancy import Resources, Signature
from pyanalysis.sections.occupancy.collect import elf
from pyanalysis.worker.errors import UnreadableError

_EM_AMDGPU = 0xE0
_NT_AMDGPU_METADATA = "32"
_RSRC1_OFFSET = 48
_WGP_MODE = 1 << 29


def is_code_object(binary: bytes) -> bool:
    return elf.machine(binary) == _EM_AMDGPU


def read(binary: bytes, name: str) -> Resources:
    with elf.opened(binary) as file:
        metadata = _metadata(file)
        kernel = next((entry for entry in metadata["amdhsa.kernels"] if entry[".name"] == name), None)
        if kernel is None:
            raise UnreadableError(f"it has no kernel {name}")
        chip = re.search(r"gfx[0-9a-f]+(?=:|\+|$)", metadata.get("amdhsa.target", ""))
        is_rdna = chip is not None and len(chip[0]) == len("gfx1030")
        spills = elf.number(kernel, ".vgpr_spill_count")
        return Resources(
            # The compiler has already included the accumulation registers, as this chip counts them.
            registers=elf.number(kernel, ".vgpr_count"),
            scalar_registers=elf.number(kernel, ".sgpr_count"),
            local_bytes=elf.number(kernel, ".group_segment_fixed_size"),
            private_bytes=elf.number(kernel, ".private_segment_fixed_size"),
            spill_bytes=None if spills is None else 4 * spills,
            wave_size=elf.number(kernel, ".wavefront_size"),
            half_unit=_in_cu_mode(binary, file, kernel[".symbol"]) if is_rdna else None,
            target=chip[0] if chip else None,
            source="AMD code object",
        )


def signatures(binary: bytes) -> dict[str, Signature]:
    """Each kernel's, by name."""
    with elf.opened(binary) as file:
        return {
            kernel[".name"]: Signature(
                math.prod(kernel.get(".reqd_workgroup_size", (0,))) or None,
                elf.number(kernel, ".max_flat_workgroup_size"),
                any(one[".value_kind"] == "dynamic_shared_pointer" for one in kernel.get(".args", ())),
            )
            for kernel in _metadata(file)["amdhsa.kernels"]
        }


def undefined_symbols(binary: bytes) -> list[str]:
    """What a relocatable code object still needs from elsewhere."""
    with elf.opened(binary) as file:
        tables = (one for one in file.iter_sections() if isinstance(one, SymbolTableSection))
        symbols = (symbol for table in tables for symbol in table.iter_symbols())
        return [one.name for one in symbols if one.name and one["st_shndx"] == "SHN_UNDEF"]


def _metadata(file: ELFFile) -> Any:
    for section in file.iter_sections():
        if isinstance(section, NoteSection):
            for note in section.iter_notes():
                if note["n_name"] == "AMDGPU" and str(note["n_type"]) == _NT_AMDGPU_METADATA:
                    return msgpack.unpackb(note["n_descdata"])
    raise UnreadableError("it has no metadata of code object version 3 or later")


def _in_cu_mode(binary: bytes, file: ELFFile, descriptor: str) -> bool | None:
    for table in file.iter_sections():
        if isinstance(table, SymbolTableSection):
            for symbol in table.get_symbol_by_name(descriptor) or ():
                section = file.get_section(symbol["st_shndx"])
                start = section["sh_offset"] + symbol["st_value"] - section["sh_addr"]
                settings = int.from_bytes(elf.contents(binary, start + _RSRC1_OFFSET, 4), "little")
                return not settings & _WGP_MODE
    return None
