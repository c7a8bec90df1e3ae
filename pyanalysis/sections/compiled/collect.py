"""Launch the kernel's PTX once with probes in it, through OpenCL, and read what they counted."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyopencl as cl

from pyanalysis.device import output_check
from pyanalysis.device.launch import Launch
from pyanalysis.device.restored import Outcome
from pyanalysis.opencl.nvidia import drives
from pyanalysis.opencl.program import Program, built
from pyanalysis.ptx.counting import ACCESS_COUNTERS, BLOCK_COUNTERS, CountingKernel, Words
from pyanalysis.ptx.module import Module, Statement, without_contraction
from pyanalysis.ptx.opcodes import WAVE_SIZE
from pyanalysis.rebuild.ptx import kernel_ptx, require_volta
from pyanalysis.sections.compiled.tables import ACCESSES, COMPILATION, EXAMPLES, INSTRUCTIONS, SOURCES
from pyanalysis.sections.section import Collected
from pyanalysis.trace.storage.writer import table_of
from pyanalysis.worker import heartbeat
from pyanalysis.worker.errors import ReplayFailed, ReplaySkipped, describe

Row = dict[str, Any]


def collect(launch: Launch) -> Collected:
    device, name = launch.device, launch.checkpoint.kernel.name
    if not drives(device):
        raise ReplaySkipped(
            f"compiled code is counted only with NVIDIA's driver, not on {device.name.strip()}"
        )
    require_volta(device)
    module, why_no_lines = kernel_ptx(launch.rebuilt, name)
    local_size, _ = launch.pinned_size
    sizes = zip(launch.checkpoint.shape.global_size, local_size, strict=True)
    groups = math.prod(-(-items // local) for items, local in sizes)
    counting = CountingKernel(module, name, groups, math.prod(local_size))
    outcome, words = _run(launch, counting.ptx, counting.words)
    try:
        status = output_check.status_beside_plain(
            launch, launch.runner, [outcome], "with probes in its PTX, it"
        )
    except ReplayFailed:
        if not _differs_only_in_rounding(launch, module, counting):
            raise
        status = "differs", "with probes, the assembler fuses other multiplications and additions"
    pointers, stripes, examples = counting.split(words)
    instructions = list(_instructions(launch, counting, stripes))
    used = {row["file"] for row in instructions}
    target = f"sm_{device.compute_capability_major_nv}{device.compute_capability_minor_nv}"
    rows = {
        COMPILATION: [{"target": target, "why_no_lines": why_no_lines}],
        INSTRUCTIONS: instructions,
        ACCESSES: list(_accesses(launch, counting, pointers, stripes)),
        EXAMPLES: list(_examples(examples)),
        SOURCES: [
            {"file": file, "text": text} for file, text in launch.rebuilt.files.items() if file in used
        ],
    }
    return Collected({table: table_of(table, found) for table, found in rows.items()}, *status)


def _run(launch: Launch, ptx: str, word_count: int) -> tuple[Outcome, Words]:
    """PTX without probes takes no words."""
    kernel, words = _build(launch, ptx), np.zeros(max(word_count, 1), np.uint64)
    buffer = cl.Buffer(launch.queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=words)
    launch.bind(kernel, [buffer] if word_count else [])
    outcome = launch.runner.run(kernel, "instrumented", launch.pinned_size[0], launch.global_size)
    cl.enqueue_copy(launch.queue, words, buffer)
    return outcome, words


def _differs_only_in_rounding(launch: Launch, module: Module, counting: CountingKernel) -> bool:
    """Whether the probes change nothing once the assembler may fuse nothing."""
    if (unfused := without_contraction(counting.ptx)) == counting.ptx:
        return False
    probed, _ = _run(launch, unfused, counting.words)
    plain, _ = _run(launch, without_contraction(str(module)), 0)
    return probed.state == plain.state


def _build(launch: Launch, ptx: str) -> cl.Kernel:
    heartbeat.stage("assembling its PTX with probes")
    options = [one for one in launch.rebuilt.assembler_options if "maxrregcount" not in one]
    try:
        program = Program(launch.queue.context, [launch.device], [ptx.encode() + b"\0"])
        return cl.Kernel(built(program, " ".join(options)), launch.checkpoint.kernel.name)
    except cl.Error as error:
        raise ReplayFailed(f"the driver did not take its PTX with probes: {describe(error)}") from None


def _place(launch: Launch, statement: Statement) -> tuple[str | None, int | None]:
    return (statement.file, statement.line) if statement.file in launch.rebuilt.files else (None, None)


def _instructions(launch: Launch, counting: CountingKernel, stripes: Words) -> Iterator[Row]:
    totals = stripes.sum(axis=0).tolist()
    waves: Counter[tuple[str | None, int | None, str]] = Counter()
    lanes = waves.copy()
    for block in counting.blocks:
        reached, idle = totals[block.first_counter : block.first_counter + len(BLOCK_COUNTERS)]
        for one in block.instructions if reached else ():
            key = (*_place(launch, one), one.opcode)
            waves[key] += reached
            lanes[key] += reached * WAVE_SIZE - idle
    for key, count in waves.items():
        yield dict(zip(("file", "line", "opcode"), key, strict=True), waves=count, lanes=lanes[key])


def _accesses(launch: Launch, counting: CountingKernel, pointers: Words, stripes: Words) -> Iterator[Row]:
    for index, one in enumerate(counting.accesses):
        *counters, seen = stripes[:, one.first_counter : one.first_counter + len(ACCESS_COUNTERS)].T
        requests, idle, sectors, excess, repeats = (int(counter.sum()) for counter in counters)
        if not requests:
            continue
        file, line = _place(launch, one.statement)
        yield {
            "id": index,
            "file": file,
            "line": line,
            "opcode": one.statement.opcode,
            "block": one.block,
            "arguments": [
                argument.index
                for argument, start in zip(launch.checkpoint.arguments, pointers, strict=False)
                if start and (seen - start < argument.size_bytes).any()
            ],
            "requests": requests,
            "lanes": (lanes := requests * WAVE_SIZE - idle),
            "addresses": lanes - repeats,
            "sectors": sectors,
            "fewest_sectors": sectors - excess,
        }


def _examples(examples: Words) -> Iterator[Row]:
    for access, by_wave in enumerate(examples.swapaxes(0, 1).tolist()):
        for wave, (*addresses, last) in enumerate(by_wave):
            if lanes := last % (1 << WAVE_SIZE):
                taken = [address for lane, address in enumerate(addresses) if lanes >> lane & 1]
                yield {"access": access, "wave": wave, "lanes": lanes, "addresses": taken}
