"""Build for an Intel GPU with ocloc, and read the listings that its compiler writes on request."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from pyanalysis.offline.installed import Tool
from pyanalysis.offline.results import CompiledKernel, CompiledProgram, Listed
from pyanalysis.offline.running import SourceWithOptions, accepted_options, resolved_labels, run, written
from pyanalysis.profile.occupancy import Resources
from pyanalysis.sections.occupancy.collect import intel
from pyanalysis.text import decode

_DEVICES = {
    "gen9": "skl",
    "gen11": "icllp",
    "xe-lp": "tgllp",
    "xe-hpg": "dg2",
    "xe-lpg": "mtl",
    "xe-hpc": "pvc",
    "xe2": "bmg",
    "xe3": "ptl",
}
"""For each target, a chip by ocloc's name."""
_OWN_OPTIONS = r"-(cl-intel|ze)-[\w=-]+"
_STATEMENT = re.compile(
    r"""^//\ File:\ (?P<file>.*)
    |^//\ Line\ (?P<line>\d+)
    |^(?P<label>\w+):
    |^(?P<text>[( ][^/\n]*[^/\s])(?P<comment>.*)""",
    re.MULTILINE | re.VERBOSE,
)
_SPILL = re.compile(r"(?:scratch space|//) +(?:spill|fill)\b")


def build(tool: Tool, target: str, units: Sequence[SourceWithOptions], scratch: Path) -> CompiledProgram:
    assert tool.path
    common: list[str | Path] = ["-device", _DEVICES[target], "-out_dir", scratch, "-output_no_suffix"]
    parts: list[list[str | Path]] = []
    for number, (source, options) in enumerate(units):
        (path := scratch / f"{number}.cl").write_bytes(source)
        words = [*accepted_options(options, _OWN_OPTIONS), "-gline-tables-only"]
        parts.append(["-file", path, "-options", " ".join(words)])
    whole = parts[0]
    if len(parts) > 1:
        for number, part in enumerate(parts):
            run([tool.path, "compile", *part, *common, "-spv_only", "-output", str(number)])
        files = (word for number in range(len(parts)) for word in ("-file", f"{number}.spv"))
        run([tool.path, "link", *files, "-out_format", "LLVM_BC", "-out", "linked"], scratch)
        whole = ["-file", scratch / "linked", "-llvm_input", *parts[0][2:]]
    (dumps := scratch / "dumps").mkdir()
    command = [tool.path, "compile", *whole, *common, "--format", "zebin", "-output", "program"]
    run(command, IGC_ShaderDumpEnable="1", IGC_DumpToCustomDir=str(dumps))
    # Later releases add the suffix even when they are told not to.
    binary = written(next(scratch.glob("program.bin"), scratch / "program"))
    listings = [
        (decode(path.read_bytes()), path.with_suffix(".dat")) for path in sorted(dumps.rglob("*.asm"))
    ]
    kernels = {}
    for name, signature in intel.signatures(binary).items():
        listing = _listing_of(name, intel.machine_code(binary, name), listings)
        resources = _with_scratch(intel.read(binary, name), listing)
        kernels[name] = CompiledKernel(resources, signature, _code(listing), listing)
    return CompiledProgram(_version(tool.path, scratch.parent), kernels)


@cache
def _version(ocloc: Path, folder: Path) -> str:
    run([ocloc, "query", "OCL_DRIVER_VERSION"], folder)
    return f"ocloc {decode(written(folder / 'OCL_DRIVER_VERSION')).strip(chr(0)).strip()}"


def _listing_of(name: str, code: bytes, listings: Sequence[tuple[str, Path]]) -> str:
    """The compiler tries a kernel in several ways and lists each. This is the one whose code it kept."""
    own = ((text, encoded) for text, encoded in listings if text.startswith(f"//.kernel {name}\n"))
    return next((text for text, encoded in own if encoded.exists() and code.startswith(written(encoded))), "")


def _with_scratch(resources: Resources, listing: str) -> Resources:
    """The binary may give only the sum of spills and private arrays, rounded up to a power of two."""
    if not listing:
        return resources
    spill, private = (
        int(found[1]) if (found := re.search(rf"^//\.{what} size (\d+)", listing, re.MULTILINE)) else 0
        for what in ("spill", "private memory")
    )
    return replace(resources, spill_bytes=spill, private_bytes=spill + private or resources.private_bytes)


def _code(listing: str) -> list[Listed]:
    rows: list[Listed] = []
    labels, file, line = {}, None, None
    for found in _STATEMENT.finditer(listing):
        if found["file"]:
            file = found["file"]
        elif found["line"]:
            line = int(found["line"]) or None
        elif found["label"]:
            labels[found["label"]] = len(rows)
        else:
            rows.append(Listed(found["text"], file, line, bool(_SPILL.search(found["comment"]))))
    return [replace(one, text=resolved_labels(one.text, labels)) for one in rows]
