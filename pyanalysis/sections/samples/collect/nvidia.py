"""Sample a launch on an NVIDIA GPU. CUPTI sees only CUDA's kernels, so its PTX is launched through CUDA."""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache, lru_cache

import pyarrow as pa

from pyanalysis.counters.nvidia.pc_sampling import Counts, PcSampler, SamplesLost
from pyanalysis.counters.source import CountersUnavailable
from pyanalysis.counters.vendors import source_or_reason
from pyanalysis.cuda.disassembly import INSTRUCTION_BYTES, Listing, disassemble, disassembler, parse
from pyanalysis.cuda.runner import CudaRunner
from pyanalysis.device import output_check
from pyanalysis.device.batch import LaunchBatch
from pyanalysis.device.launch import Launch
from pyanalysis.opencl.nvidia import drives
from pyanalysis.rebuild.ptx import decoded, file_name, require_volta
from pyanalysis.rebuild.rebuilt import KEPT_PROGRAMS
from pyanalysis.sections.samples.tables import MACHINE_CODE, SAMPLED_SOURCES, SAMPLES, SAMPLING
from pyanalysis.sections.section import Collected
from pyanalysis.text import count
from pyanalysis.trace.schema.table import Table
from pyanalysis.trace.storage.writer import table_of
from pyanalysis.worker.errors import ReplayFailed, ReplaySkipped, WrongOutput
from pyanalysis.worker.pool import spare_cores

_ENOUGH_NS = 4_000_000
_MAX_LAUNCHES = 200
"""Short launches are repeated, which also leaves the first one's cold instruction cache a small share."""
_SAMPLES_PER_UNIT = 4000
"""A kernel may keep only one compute unit busy."""
_MIN_LOG2_CYCLES = 7
_LOG2_SLOWDOWNS = (0, 3, 6)
"""The copies that restore memory between launches fill the buffer too, and can far outlast the kernel."""
_MIN_SAMPLES = 20
_LOG2_SHARED = 2
"""A launch may be sampled up to four times as often as it needs, to share another's set-up."""
_DISASSEMBLING = ThreadPoolExecutor(max(spare_cores(), 2))


@lru_cache(KEPT_PROGRAMS)
def _listing(program: str, cubin: bytes) -> Future[str]:
    """`nvdisasm` takes half a second to start, which is longer than most passes.

    The thread only waits for it. Parsing there would hold up the short windows of counter passes.
    """
    return _DISASSEMBLING.submit(disassemble, program, cubin)


def start_early(launch: Launch) -> None:
    require_volta(launch.device)
    _listing(disassembler(), CudaRunner(launch).cubin)


class _Pass:
    """One launch's samples. It can be taken once."""

    def __init__(self, launch: Launch) -> None:
        require_volta(launch.device)
        program = disassembler()
        launch.rebuilt.enter()
        # The very first launch may take far longer than the rest.
        while len(launch.outcomes) < 2:
            launch.run("warm-up", thorough=False)
        device_ns = min((one.device_ns for one in launch.outcomes if one.device_ns), default=_ENOUGH_NS)
        self._launches = min(math.ceil(_ENOUGH_NS / device_ns), _MAX_LAUNCHES)
        cycles = self._launches * device_ns * launch.device.max_clock_frequency // 1000
        self.log2_cycles = max((cycles // _SAMPLES_PER_UNIT).bit_length() - 1, _MIN_LOG2_CYCLES)
        self.launch, self.runner = launch, CudaRunner(launch)
        self._listing = _listing(program, self.runner.cubin)

    def take(self, sampler: PcSampler) -> None:
        self.launch.rebuilt.enter()
        with self.runner as runner:
            with sampler.sampling() as self._counts:
                runner.run("samples", self._launches)
            self._status = output_check.status_beside_plain(
                self.launch, runner, runner.outcomes, "through CUDA it"
            )

    def collected(self) -> Collected:
        if self._counts.total() < _MIN_SAMPLES:
            samples = count(self._counts.total(), "sample")
            raise ReplaySkipped(
                f"it is too short to sample: {count(self._launches, 'launch')} gave {samples}"
            )
        how = {
            "method": "pc-sampling",
            "instruction_set": "sass",
            "launches": self._launches,
            "device_ns": self.runner.outcomes[-1].device_ns,
            "why_no_lines": self.runner.why_no_lines,
        }
        self.launch.rebuilt.enter()
        tables = _tables(self.launch, parse(self._listing.result()), self._counts)
        return Collected({SAMPLING: table_of(SAMPLING, [how]), **tables}, *self._status, self.runner.outcomes)


@contextmanager
def _sampler_for(passes: Sequence[_Pass], log2_cycles: int) -> Iterator[PcSampler]:
    sampler = PcSampler(passes[0].runner.context)
    with sampler.enabled(log2_cycles, max(len(one.runner.cubin) for one in passes) // INSTRUCTION_BYTES):
        yield sampler


def collect(launch: Launch) -> Collected:
    for slowdown in _LOG2_SLOWDOWNS[:-1]:
        with suppress(SamplesLost):
            return _alone(_Pass(launch), slowdown)
    return _alone(_Pass(launch), _LOG2_SLOWDOWNS[-1])


def _alone(one: _Pass, log2_slowdown: int) -> Collected:
    try:
        with _sampler_for([one], one.log2_cycles + log2_slowdown) as sampler:
            one.take(sampler)
    except CountersUnavailable as error:
        raise ReplaySkipped(str(error)) from None
    return one.collected()


def collect_together(batch: LaunchBatch) -> Iterator[tuple[Launch, Collected]]:
    """Whatever does not succeed here is left to `collect`, which says why."""
    # Counters need the same library and rights, and asking for them loads no launch.
    if not drives(batch.device) or isinstance(source_or_reason(batch.device), str):
        return
    for one in _taken([launch for launch in batch.launches if launch in batch.started], _LOG2_SHARED):
        with suppress(ReplayFailed):
            yield one.launch, one.collected()


def _taken(launches: Sequence[Launch], log2_shared: int) -> Iterator[_Pass]:
    waiting = []
    for launch in launches:
        with suppress(ReplayFailed):
            waiting.append(_Pass(launch))
    while waiting:
        log2_cycles = min(one.log2_cycles for one in waiting)
        alike = [one for one in waiting if one.log2_cycles <= log2_cycles + log2_shared]
        waiting = [one for one in waiting if one not in alike]
        try:
            yield from _taken_together(alike, log2_cycles)
        except SamplesLost:
            # One that was sampled more often than it needs may be what overflowed.
            if any(one.log2_cycles > log2_cycles for one in alike):
                yield from _taken([one.launch for one in alike], 0)


def _taken_together(passes: Sequence[_Pass], log2_cycles: int) -> list[_Pass]:
    taken = []
    try:
        with _sampler_for(passes, log2_cycles) as sampler:
            for one in passes:
                # Only OpenCL's and CUDA's own errors spoil a context.
                with suppress(ReplaySkipped, WrongOutput):
                    one.take(sampler)
                    taken.append(one)
    except CountersUnavailable:
        return []
    return taken


def _tables(launch: Launch, listing: Listing, counts: Counts) -> dict[Table, pa.Table]:
    samples = [
        {
            "address": listing.labels[function] + offset if function in listing.labels else None,
            "reason": reason,
            "count": found,
        }
        for (function, offset, reason), found in sorted(counts.items())
    ]
    sampled = {row["address"] for row in samples}
    sections = {one.section for one in listing.instructions if one.address in sampled}
    files, name_of = launch.rebuilt.files, cache(lambda path: file_name(launch.rebuilt, decoded(path)))
    code = []
    for one in listing.instructions:
        if one.section in sections:
            places = ((name_of(path), line) for path, line in one.places if line and name_of(path) in files)
            file, line = next(places, (None, None))
            code.append(
                {"address": one.address, "text": one.text, "file": file, "line": line, "control": one.control}
            )
    used = {row["file"] for row in code}
    sources = [{"file": name, "text": text} for name, text in files.items() if name in used]
    return {
        MACHINE_CODE: table_of(MACHINE_CODE, code),
        SAMPLES: table_of(SAMPLES, samples),
        SAMPLED_SOURCES: table_of(SAMPLED_SOURCES, sources),
    }
