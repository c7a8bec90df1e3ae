"""Run a rewritten kernel twice: once to count everything, once to sample addresses."""

from collections.abc import Sequence
from dataclasses import asdict, fields
from math import prod
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyopencl as cl

from pyanalysis.fastpath.accesses import RECORD_BYTES
from pyanalysis.instrument import runtime
from pyanalysis.instrument.frontend.compiler import Compiler
from pyanalysis.instrument.frontend.errors import RewriteError
from pyanalysis.instrument.frontend.launch import LaunchToInstrument
from pyanalysis.instrument.program import Instrumented, instrument
from pyanalysis.instrument.rewriter.plan import Flow, PlannedSite
from pyanalysis.opencl import queries
from pyanalysis.sections.accesses.collect import consistency, sampling
from pyanalysis.sections.accesses.collect.bitmap import Bitmap, Marks
from pyanalysis.sections.accesses.tables import ACCESSES, FUNCTIONS, INSTRUMENTATION, REGIONS, SITES, SOURCES
from pyanalysis.trace.schema.table import Table
from pyanalysis.trace.storage.writer import table_of

SEED = 0x5EED

_SAMPLING_TRIES = 4
_EXTRA_RECORDS = 1 << 16
_ADDRESS_SHIFT = 48
_PLANNED_COLUMNS = [field.name for field in fields(PlannedSite) if field.name in SITES.schema.names]


def measure(target: LaunchToInstrument, *, strictly: bool = False) -> dict[Table, pa.Table]:
    """The tables to write. A kernel that cannot be rewritten, or whose counts contradict each other, gives
    only the cause, in `instrumentation`. `strictly` builds it as `Compiler.build_strictly` does."""
    compiler, group_items = Compiler(target.queue), prod(target.local_size)
    try:
        program = instrument(
            compiler,
            target.units,
            target.kernel_name,
            group_items,
            strictly=strictly,
            sub_group_size=target.sub_group_size,
        )
        _check_sub_group_size(target, program)
        return _Passes(target, program).tables()
    except RewriteError as error:
        row = {"failure": error.reason, "file": error.file, "line": error.line}
        return {INSTRUMENTATION: table_of(INSTRUMENTATION, [row])}


def _check_sub_group_size(target: LaunchToInstrument, program: Instrumented) -> None:
    """A kernel that calls no sub-group function makes the same accesses at any width."""
    if target.sub_group_size and program.plan.uses_sub_groups:
        built = queries.sub_group_size(program.kernel, target.queue.device, target.local_size)
        if built != target.sub_group_size:
            raise RewriteError(
                f"it uses sub-groups of {target.sub_group_size}, "
                f"and the driver built the instrumented kernel for {built}"
            )


def _site_row(site: PlannedSite, counts: Sequence[int]) -> dict[str, Any]:
    row = {name: getattr(site, name) for name in _PLANNED_COLUMNS}
    totals = {name: flow.total(counts) for name, flow in row.items() if isinstance(flow, Flow)}
    return row | totals | asdict(site.places.place(*site.span))


class _Passes:
    def __init__(self, target: LaunchToInstrument, program: Instrumented) -> None:
        self._target = target
        self._kernel = program.kernel
        self._plan = plan = program.plan
        self._extents = [
            None if one.argument is None else target.extents[one.argument] for one in plan.regions
        ]
        pairs = list(zip(plan.regions, self._extents, strict=True))
        self._bitmap = Bitmap([extent if region.space == "global" else None for region, extent in pairs])
        sizes = [extent.size if extent else region.size for region, extent in pairs]
        self._layout = list(zip(sizes, self._bitmap.first_bits, strict=True))

    def tables(self) -> dict[Table, pa.Table]:
        counts, outside, marks = self._count()
        consistency.check_counts(self._plan, counts, marks, prod(self._target.global_size))
        bases = self._bases()
        outcome = {
            "seed": SEED,
            "distinct_bytes_read": marks.read,
            "distinct_bytes_written": marks.written,
            "distinct_bytes": marks.either,
            "outside_accesses": counts[0],
            "unguards_barriers": self._plan.unguards_barriers,
        }
        regions = [
            {"name": region.name, "argument": region.argument, "space": region.space}
            | {"id": index, "address": bases[index], "written_bytes": marks.written_by_region[index]}
            for index, region in enumerate(self._plan.regions)
        ]
        sites = [site for site in self._plan.sites if site.executions.total(counts)]
        site_rows = (
            _site_row(site, counts) | {"is_out_of_bounds": self._is_out_of_bounds(site, outside[site.id])}
            for site in sites
        )
        files = [{"file": file, "text": text} for file, text in self._plan.files.items()]
        return {
            SITES: table_of(SITES, site_rows),
            ACCESSES: sampling.accesses_table(self._sample(counts), sites, bases),
            REGIONS: table_of(REGIONS, regions),
            FUNCTIONS: table_of(FUNCTIONS, map(asdict, self._plan.functions)),
            SOURCES: table_of(SOURCES, files),
            INSTRUMENTATION: table_of(INSTRUMENTATION, [outcome]),
        }

    def _is_out_of_bounds(self, site: PlannedSite, was_outside: bool) -> bool | None:
        """None where the kernel may rightly reach global memory that no region holds."""
        knows_all = not self._plan.has_global_variables and all(one.is_bound for one in self._extents if one)
        return was_outside if site.space == "global" and (knows_all or not was_outside) else None

    def _bases(self) -> list[int]:
        """Each whole buffer starts aligned, as on a GPU, wherever this device happened to put it."""
        slots: dict[object, int] = {}
        bases = []
        for index, extent in enumerate(self._extents):
            slot = slots.setdefault(extent.memory if extent else ("own", index), len(slots) + 1)
            bases.append((slot << _ADDRESS_SHIFT) + (extent.offset % (1 << _ADDRESS_SHIFT) if extent else 0))
        return bases

    def _count(self) -> tuple[list[int], list[bool], Marks]:
        """The counters, whether each site reached outside every region, and the bytes touched."""
        queue = self._target.queue
        marks = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, self._bitmap.size)
        cl.enqueue_fill_buffer(queue, marks, np.zeros(1, np.uint32), 0, self._bitmap.size).wait()
        counts, outside = self._read_totals(self._run(runtime.settings(self._layout), marks))
        return counts, outside, self._bitmap.count(queue, marks)

    def _read_totals(self, words: npt.NDArray[np.uint32]) -> tuple[list[int], list[bool]]:
        halves, flags = np.split(words.astype(np.uint64), [len(words) - len(self._plan.sites)])
        totals = (halves[::2] | halves[1::2] << np.uint64(32)).reshape(runtime.STRIPES, -1).sum(axis=0)
        return totals.tolist(), flags.astype(bool).tolist()

    def _sample(self, counts: Sequence[int]) -> npt.NDArray[np.uint8]:
        queue = self._target.queue
        executions = [site.executions.total(counts) if site.is_sampled else 0 for site in self._plan.sites]
        quota = sampling.quota(executions)
        expected = sum(min(count, quota) for count in executions)
        room = expected + expected // 2 + _EXTRA_RECORDS
        out = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, room * RECORD_BYTES)
        shares = [sampling.share(count, quota) for count in executions]
        recounts = False
        for _ in range(_SAMPLING_TRIES if expected else 0):
            words = self._run(runtime.settings(self._layout, SEED, room, shares, also_counts=recounts), out)
            if (made := int(words[0])) > room:
                # A racing kernel may do far more than when counted, and a cut sample has partial requests.
                shares = [share // 8 for share in shares]
                continue
            records = np.empty(made * RECORD_BYTES, np.uint8)
            if made:
                cl.enqueue_copy(queue, records, out)
            latest = self._read_totals(words)[0] if recounts else counts
            try:
                consistency.check_sample(self._plan, latest, records, shares)
                return records
            except RewriteError:
                if recounts:
                    raise
            # Races and atomics change counts from pass to pass, so compare with those of the same pass.
            recounts = True
        return np.empty(0, np.uint8)

    def _run(self, settings: npt.NDArray[np.uint64], out: cl.Buffer) -> npt.NDArray[np.uint32]:
        """Gives the counters, and after them each site's flag."""
        queue = self._target.queue
        totals = np.zeros(
            2 * runtime.STRIPES * runtime.stripe_length(self._plan) + len(self._plan.sites), np.uint32
        )
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
        buffers = [cl.Buffer(queue.context, flags, hostbuf=values) for values in (settings, totals)]
        self._target.run(self._kernel, [*buffers, out])
        cl.enqueue_copy(queue, totals, buffers[1])
        return totals
