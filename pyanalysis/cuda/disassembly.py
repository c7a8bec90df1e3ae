"""A cubin's instructions, as `nvdisasm` lists them."""

import os
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass, field

from pyanalysis.cuda import toolkits
from pyanalysis.worker.errors import ReplayFailed, ReplaySkipped

_LISTING = re.compile(
    r"""^\s*\.section\s+\.text\.(?P<section>[^,]+),
    |^(?P<label>[\w$.]+):
    |^\s*//\#\#\ File\ "(?P<path>.*?)",\ line\ (?P<line>\d+)
    |^\s*/\*[0-9a-f]{4,}\*/\s*(?P<text>.*?)\s*;\s*/\*\ 0x\w+\ \*/\s*/\*\ (?P<upper>0x\w+)""",
    re.MULTILINE | re.VERBOSE,
)
_TARGET = re.compile(r"`\(([\w$.]+)\)")
INSTRUCTION_BYTES = 16
_FIRST_CONTROL_BIT = 41
"""Its place among an instruction's upper 64 bits, from Volta on."""


@dataclass
class Disassembled:
    address: int
    section: str
    text: str
    control: int
    places: list[tuple[str, int]]
    """Its path and line, and then those of the calls that it was inlined through."""


@dataclass
class Listing:
    """Its sections follow each other, so no two instructions have one address."""

    instructions: list[Disassembled] = field(default_factory=list)
    labels: dict[str, int] = field(default_factory=dict)


def disassembler() -> str:
    path = os.pathsep.join([*map(str, toolkits.folders("bin")), *os.get_exec_path()])
    if found := shutil.which("nvdisasm", path=path):
        return found
    raise ReplaySkipped("nvdisasm was not found. Run `pip install 'clprof[nvidia]'`.")


def disassemble(program: str, cubin: bytes) -> str:
    """The text for `parse`."""
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(cubin)
        file.flush()
        done = subprocess.run(
            [program, "-c", "-gi", "-hex", file.name], capture_output=True, errors="replace", check=False
        )
    if done.returncode:
        raise ReplayFailed(f"{program} could not read its machine code: {' '.join(done.stderr.split())}")
    return done.stdout


def parse(text: str) -> Listing:
    listing, section, is_new = Listing(), "", True
    places: list[tuple[str, int]] = []
    for found in _LISTING.finditer(text):
        address = INSTRUCTION_BYTES * len(listing.instructions)
        if found["section"]:
            section, places = found["section"], []
        elif found["label"]:
            listing.labels[found["label"]] = address
        elif found["line"]:
            places, is_new = [*([] if is_new else places), (found["path"], int(found["line"]))], False
        else:
            control, is_new = int(found["upper"], 16) >> _FIRST_CONTROL_BIT, True
            listing.instructions.append(Disassembled(address, section, found["text"], control, places))
    for one in listing.instructions:
        one.text = _TARGET.sub(
            lambda target: hex(listing.labels[target[1]]) if target[1] in listing.labels else target[1],
            one.text,
        )
    return listing
