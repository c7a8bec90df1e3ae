"""Intel's zebin: an ELF file whose `.ze_info` section describes each kernel in YAML."""

import yaml

from pyanalysis.profile.occupancy import Resources
from pyanalysis.sections.occupancy.collect import elf
from pyanalysis.worker.errors import UnreadableError


def is_zebin(binary: bytes) -> bool:
    return elf.machine(binary) is not None and b".ze_info\0" in binary


def read(binary: bytes, name: str) -> Resources:
    with elf.opened(binary) as file:
        section = file.get_section_by_name(".ze_info")
        if section is None:
            raise UnreadableError("it has no .ze_info section")
        text = elf.contents(binary, section["sh_offset"], section["sh_size"]).rstrip(b"\0")
        # Every scalar stays a string, or a kernel named `on` or `null` would be lost.
        kernels = yaml.load(text, yaml.BaseLoader)["kernels"]
        kernel = next((entry for entry in kernels if entry["name"] == name), None)
        if kernel is None:
            raise UnreadableError(f"it has no kernel {name}")
        fields: dict[str, object] = {"slm_size": 0, "barrier_count": 0, "spill_size": 0, "private_size": 0}
        # Older compilers give the sizes of scratch memory only here.
        for buffer in kernel.get("per_thread_memory_buffers", ()):
            fields["spill_size" if buffer["usage"] == "spill_fill_space" else "private_size"] = int(
                buffer["size"]
            )
        for key in ("grf_count", "simd_size", *fields):
            if key in kernel["execution_env"]:
                fields[key] = int(kernel["execution_env"][key])
        return Resources(
            registers=elf.number(fields, "grf_count"),
            local_bytes=elf.number(fields, "slm_size"),
            private_bytes=elf.number(fields, "private_size"),
            spill_bytes=elf.number(fields, "spill_size"),
            wave_size=elf.number(fields, "simd_size"),
            barriers=elf.number(fields, "barrier_count"),
            source="Intel zebin",
        )
