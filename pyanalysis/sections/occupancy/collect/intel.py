"""Intel's zebin: an ELF file whose `.ze_info` section describes each kernel in YAML."""

import math
from functools import lru_cache
from typing import Any

import yaml
from elftools.elf.elffile import ELFFile

from pyanalysis.profile.occupancy import Resources, Signature
from pyanalysis.sections.occupancy.collect import elf
from pyanalysis.worker.errors import UnreadableError

_NO_KERNEL = "Intel_Symbol_Table_Void_Program"
"""The entry that holds a program's variables and the functions that stay calls."""


def is_zebin(binary: bytes) -> bool:
    return elf.machine(binary) is not None and b".ze_info\0" in binary


def read(binary: bytes, name: str) -> Resources:
    with elf.opened(binary):
        if (kernel := _kernels(binary).get(name)) is None:
            raise UnreadableError(f"it has no kernel {name}")
        environment = kernel["execution_env"]
        fields: dict[str, object] = {"slm_size": 0, "barrier_count": 0, "spill_size": 0, "private_size": 0}
        # Older compilers give the sizes of scratch memory only here.
        for buffer in kernel.get("per_thread_memory_buffers", ()):
            fields["spill_size" if buffer["usage"] == "spill_fill_space" else "private_size"] = int(
                buffer["size"]
            )
            # Such a space holds both spills and private arrays, in shares that it does not give.
            if buffer["usage"] == "single_space" and "private_size" not in environment:
                fields["spill_size"] = None
        for key in ("grf_count", "simd_size", *fields):
            if key in environment:
                fields[key] = int(environment[key])
        return Resources(
            registers=elf.number(fields, "grf_count"),
            local_bytes=elf.number(fields, "slm_size"),
            private_bytes=elf.number(fields, "private_size"),
            spill_bytes=elf.number(fields, "spill_size"),
            wave_size=elf.number(fields, "simd_size"),
            barriers=elf.number(fields, "barrier_count"),
            source="Intel zebin",
        )


def signatures(binary: bytes) -> dict[str, Signature]:
    """Each kernel's, by name. The binary of a program with none has no `.ze_info`."""
    with elf.opened(binary) as file:
        if file.get_section_by_name(".spv") and not file.get_section_by_name(".ze_info"):
            return {}
        return {
            name: Signature(
                math.prod(map(int, kernel["execution_env"].get("required_work_group_size", "0"))) or None,
                None,
                any(one.get("addrspace") == "local" for one in kernel.get("payload_arguments", ())),
            )
            for name, kernel in _kernels(binary).items()
            if name != _NO_KERNEL
        }


def machine_code(binary: bytes, name: str) -> bytes:
    with elf.opened(binary) as file:
        return _section(binary, file, f".text.{name}")


@lru_cache(maxsize=1)
def _kernels(binary: bytes) -> dict[str, Any]:
    with elf.opened(binary) as file:
        # Every scalar stays a string, or a kernel named `on` or `null` would be lost.
        described = yaml.load(_section(binary, file, ".ze_info").rstrip(b"\0"), yaml.BaseLoader)
        return {entry["name"]: entry for entry in described.get("kernels") or ()}


def _section(binary: bytes, file: ELFFile, name: str) -> bytes:
    if (section := file.get_section_by_name(name)) is None:
        raise UnreadableError(f"it has no {name} section")
    return elf.contents(binary, section["sh_offset"], section["sh_size"])
