"""What `--replace` needs to know of each tuned kernel."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from pyanalysis.rebuild.splices import Text, text_of
from pyanalysis.replacing.replacement import binaries_of
from pyanalysis.replacing.tuned import Entry, StoredUnit, TunedText
from pyanalysis.trace.checkpoints import checkpoints
from pyanalysis.trace.reader import TraceReader
from pyanalysis.trace.sources import RecordedUnit, sources_of
from pyanalysis.trace.storage.blobs import blob_name
from pyanalysis.trace.storage.replacements import Assumptions
from pyanalysis.transform.change import ALIASING
from pyanalysis.tuning.result import TunedKernel


def entries(
    trace: TraceReader, kernels: Sequence[TunedKernel], path_of: Callable[[TunedKernel, str], Path]
) -> list[Entry]:
    """`path_of` says where the folder has a kernel's new text for a blob."""
    recorded = {one.kernel.id: one for process in trace.processes for one in checkpoints(process)}
    found = []
    for kernel in kernels:
        if (checkpoint := recorded.get(kernel.kernel_id)) and (build := checkpoint.kernel.build):
            sources = sources_of(checkpoint.process, build)
            units, link_options = (sources.units, sources.link_options) if sources else ((), None)
            texts = (TunedText(*text, str(path_of(kernel, blob))) for text, blob in _changed(kernel, units))
            found.append(
                Entry(
                    kernel=kernel.kernel,
                    units=tuple(map(StoredUnit.of, units)),
                    link_options=None if link_options is None else os.fsdecode(link_options),
                    binaries=binaries_of(trace.processes, build),
                    texts=tuple(texts),
                    options=kernel.options,
                    launches=kernel.replaced_launches,
                    assumptions=_assumptions(kernel),
                )
            )
    return found


def _changed(kernel: TunedKernel, units: Sequence[RecordedUnit]) -> Iterator[tuple[Text, str]]:
    blobs = {one.blob for one in kernel.splices}
    for index, unit in enumerate(units):
        for file in (None, *unit.files):
            if (blob := blob_name(text_of(units, (index, file)))) in blobs:
                yield (index, file), blob


def _assumptions(kernel: TunedKernel) -> Assumptions:
    sentences = dict.fromkeys(one.assumption for one in kernel.changes if one.assumption)
    is_disjoint = any(one.id == ALIASING for one in kernel.changes)
    return Assumptions(tuple(sentences), is_disjoint, kernel.constants)
