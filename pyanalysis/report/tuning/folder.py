"""The folder of patches: one for each kernel, the whole texts that they change, and the JSON."""

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from pyanalysis import atomic
from pyanalysis.patches.patch import copy_of
from pyanalysis.rebuild.splices import Splice, spliced
from pyanalysis.report.json import plain
from pyanalysis.report.tuning import wording
from pyanalysis.report.tuning.model import Tuning
from pyanalysis.text import printable, times
from pyanalysis.trace.storage.blobs import BlobStore
from pyanalysis.tuning.result import TunedKernel


def write(tuning: Tuning, blobs: BlobStore, into: Path) -> None:
    """Files of other names that are there already stay."""
    files = {Path("tune.json"): json.dumps(plain(tuning), indent=1).encode() + b"\n"}
    for kernel in tuning.kernels:
        if kernel.diff:
            head = "".join(f"# {printable(line)}\n" for line in _head(kernel))
            files[Path(f"{kernel.file_stem}.patch")] = head.encode() + os.fsencode(kernel.diff)
    for source in tuning.sources:
        blob = source.original.parent.name
        original = blobs.read(blob)
        files[source.original] = original
        files[source.tuned] = spliced(original, _merged(tuning.kernels, blob))
        if any(one.patch_folder == str(tuning.folder) for one in tuning.kernels):
            files[copy_of(original)] = original
    for name, content in files.items():
        (into / name).parent.mkdir(parents=True, exist_ok=True)
        with atomic.replacing_file(into / name, None) as file:
            file.write(content)


def _head(kernel: TunedKernel) -> Iterator[str]:
    gain = times(kernel.speed_up)
    yield f"{kernel.kernel}: {gain} as fast on {kernel.device}, {wording.output(kernel)}."
    yield from (f"{times(one.speed_up):>7}  {one.description}." for one in kernel.changes)
    yield from (f"Assumes: {one}" for one in wording.assumptions(kernel))
    yield from (f"On the host: {one}" for one in wording.host_changes(kernel))


def _merged(kernels: Sequence[TunedKernel], blob: str) -> list[Splice]:
    """Builds of one kernel edit the same function, and two kernels may set one macro. The hottest has it."""
    merged: list[Splice] = []
    names = set()
    for kernel in kernels:
        own = [
            Splice(0, None, one.start, one.end, os.fsencode(one.text), one.order)
            for one in kernel.splices
            if one.blob == blob
        ]
        if (
            own
            and kernel.kernel not in names
            and not any(one.overlaps(other) for one in own for other in merged)
        ):
            merged += own
            names.add(kernel.kernel)
    return merged
