"""Sample a launch on an NVIDIA GPU. CUPTI sees only CUDA's kernels, so its PTX is launched through CUDA."""

import math
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache, lru_cache

import pyarrow as pa

from pyanalysis.counters.nvidia.pc_sampling import PcSampler, SamplesLost
from pyanalysis.counters.source import CountersUnavailable
from pyanalysis.cuda.disassembly import INSTRUCTION_BYTES, Listing, disassemble, disassembler
from pyanalysis.cuda.runner import CudaRunner
from pyanalysis.device import output_check
from pyanalysis.device.launch import Launch
from pyanalysis.rebuild.ptx import decoded, file_name, require_volta
from pyanalysis.rebuild.rebuilt import KEPT_PROGRAMS
from pyanalysis.sections.samples.tables import MACHINE_CODE, SAMPLED_SOURCES, SAMPLES, SAMPLING
from pyanalysis.sections.section import Collected
from pyanalysis.text import count
from pyanalysis.trace.schema.table import Table
from pyanalysis.trace.storage.writer import table_of
from pyanalysis.worker.errors import ReplaySkipped

_ENOUGH_NS = 4_000_000
_MAX_LAUNCHES = 200
"""Short launches are repeated, which also leaves the first one's cold instruction cache a small share."""
_SAMPLES_PER_UNIT = 4000
"""A kernel may keep only one compute unit busy."""
_MIN_LOG2_CYCLES = 7
_LOG2_SLOWDOWNS = (0, 3, 6)
"""The copies that restore memory between launches fill the buffer too, and can far outlast the kernel."""
_MIN_SAMPLES = 20
_DISASSEMBLING = ThreadPoolExecutor(2)


@lru_cache(KEPT_PROGRAMS)
def _listing(program: str, cubin: bytes) -> Future[Listing]:
    """`nvdisasm` takes half a second to start, which is longer than most passes."""
    return _DISASSEMBLING.submit(disassemble, program, cubin)


def start_early(launch: Launch) -> None:
    require_volta(launch.device)
    _listing(disassembler(), CudaRunner(launch).cubin)


def collect(launch: Launch) -> Collected:
    require_volta(launch.device)
    program = disassembler()
    # The very first launch may take far longer than the rest.
    while len(launch.outcomes) < 2:
        launch.run("warm-up", thorough=False)
    device_ns = min((one.device_ns for one in launch.outcomes if one.device_ns), default=_ENOUGH_NS)
    launches = min(math.ceil(_ENOUGH_NS / device_ns), _MAX_LAUNCHES)
    cycles = launches * device_ns * launch.device.max_clock_frequency // 1000
    log2_cycles = max((cycles // _SAMPLES_PER_UNIT).bit_length() - 1, _MIN_LOG2_CYCLES)
    for slowdown in _LOG2_SLOWDOWNS[:-1]:
        with suppress(SamplesLost):
            return _sampled(launch, program, launches, log2_cycles + slowdown)
    return _sampled(launch, program, launches, log2_cycles + _LOG2_SLOWDOWNS[-1])


def _sampled(launch: Launch, program: str, launches: int, log2_cycles: int) -> Collected:
    runner = CudaRunner(launch)
    sampler, listing = PcSampler(runner.context), _listing(program, runner.cubin)
    try:
        with sampler.sampling(log2_cycles, len(runner.cubin) // INSTRUCTION_BYTES), runner:
            outcome = runner.run("samples", launches)
            status = output_check.status_beside_plain(launch, runner, runner.outcomes, "through CUDA it")
    except CountersUnavailable as error:
        raise ReplaySkipped(str(error)) from None
    if sampler.counts.total() < _MIN_SAMPLES:
        samples = count(sampler.counts.total(), "sample")
        raise ReplaySkipped(f"it is too short to sample: {count(launches, 'launch')} gave {samples}")
    how = {
        "method": "pc-sampling",
        "instruction_set": "sass",
        "launches": launches,
        "device_ns": outcome.device_ns,
        "why_no_lines": runner.why_no_lines,
    }
    tables = {SAMPLING: table_of(SAMPLING, [how]), **_tables(launch, listing.result(), sampler)}
    return Collected(tables, *status, runner.outcomes)


def _tables(launch: Launch, listing: Listing, sampler: PcSampler) -> dict[Table, pa.Table]:
    samples = [
        {
            "address": listing.labels[function] + offset if function in listing.labels else None,
            "reason": reason,
            "count": found,
        }
        for (function, offset, reason), found in sorted(sampler.counts.items())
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
