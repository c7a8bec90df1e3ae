"""The folder of patches: one for each kernel, the whole texts that they change, and the JSON."""

import json
import os
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

from pyanalysis import atomic
from pyanalysis.patches.patch import SOURCES, copy_of
from pyanalysis.rebuild.splices import Splice, spliced
from pyanalysis.replacing import tuned
from pyanalysis.report.json import plain
from pyanalysis.report.tuning import wording
from pyanalysis.report.tuning.model import Tuning
from pyanalysis.report.tuning.replacements import entries
from pyanalysis.text import printable, times
from pyanalysis.trace.reader import TraceReader
from pyanalysis.transform.change import PARAMETERS
from pyanalysis.tuning.result import TunedKernel


def write(tuning: Tuning, trace: TraceReader, into: Path) -> None:
    """Files of other names that are there already stay."""
    files = {Path("tune.json"): json.dumps(plain(tuning), indent=1).encode() + b"\n"}
    for kernel in tuning.kernels:
        if kernel.diff:
            head = "".join(f"# {printable(line)}\n" for line in _head(kernel))
            files[Path(f"{kernel.file_stem}.patch")] = head.encode() + os.fsencode(kernel.diff)
    merged = _merged(tuning.kernels)
    for source in tuning.sources:
        blob = source.original.parent.name
        original = trace.blobs.read(blob)
        files[source.original] = original
        files[source.tuned] = spliced(original, (one for kernel in merged for one in _own(kernel, blob)))
        for kernel in tuning.kernels:
            if kernel not in merged and (own := _own(kernel, blob)):
                files[_tuned_path(kernel, blob, merged)] = spliced(original, own)
        if any(one.patch_folder == str(tuning.folder) for one in tuning.kernels):
            files[copy_of(original)] = original
    changed = [one for one in tuning.kernels if one.changes]
    files[Path(tuned.FILE)] = tuned.encode(
        entries(trace, changed, lambda kernel, blob: _tuned_path(kernel, blob, merged))
    )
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


def _own(kernel: TunedKernel, blob: str) -> list[Splice]:
    return [
        Splice(0, None, one.start, one.end, os.fsencode(one.text), one.order)
        for one in kernel.splices
        if one.blob == blob
    ]


def _merged(kernels: Sequence[TunedKernel]) -> list[TunedKernel]:
    """The kernels whose edits go into one text. Of kernels that clash, the hottest has it."""
    merged: list[TunedKernel] = []
    for kernel in kernels:
        if kernel.splices and not any(_clash(kernel, other) for other in merged):
            merged.append(kernel)
    return merged


def _clash(first: TunedKernel, second: TunedKernel) -> bool:
    """Builds of one kernel edit the same function, and a macro of the user's space may reach any kernel."""
    shared = {one.blob for one in first.splices} & {one.blob for one in second.splices}
    pairs = (pair for blob in shared for pair in product(_own(first, blob), _own(second, blob)))
    is_wide = first.kernel == second.kernel or any(
        one.id == PARAMETERS for one in (*first.changes, *second.changes)
    )
    return any(is_wide or one.overlaps(other) for one, other in pairs)


def _tuned_path(kernel: TunedKernel, blob: str, merged: Sequence[TunedKernel]) -> Path:
    """A kernel whose changes do not go with the others' has a text of its own."""
    return Path(SOURCES, blob, "tuned.cl" if kernel in merged else f"tuned-{kernel.kernel_id}.cl")
