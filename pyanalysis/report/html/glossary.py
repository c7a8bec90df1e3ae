"""The terms of the page: those of the whole run and of source lines, with the sections' figures."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from pyanalysis.profile.figure import SPELLINGS, Origin, Quantity, Term
from pyanalysis.sections import FIGURES
from pyanalysis.text import UNKNOWN


def _or_unknown(spell: Callable[[Any], str]) -> Callable[[Any], str]:
    return lambda value: UNKNOWN if value is None else spell(value)


UNITS: dict[str, Callable[[Any], str]] = {unit: _or_unknown(spell) for unit, spell in SPELLINGS.items()}

ORIGINS = {
    "application": "Timed or counted while the application ran.",
    "replay": "Timed or counted when the launch was replayed from its checkpoint.",
    "model": "Worked out for an architecture from what replay counted; not measured.",
    "hardware": "Read from the GPU's own counters.",
}


def _terms(origin: Origin, /, **terms: tuple[str, Quantity, str]) -> dict[str, Term]:
    return {key: Term(label, unit, origin, meaning) for key, (label, unit, meaning) in terms.items()}


_APPLICATION = _terms(
    "application",
    wall=("Wall time", "time", "From the first OpenCL call to the exit, summed over processes."),
    device=("Device time", "time", "From each command's start to its end; overlaps count in full."),
    busy=("Device busy", "percent", "Time with a command running, from the first to the last."),
    moved=("Transferred", "bytes", "Bytes copied, filled or mapped, also by CL_MEM_COPY_HOST_PTR."),
    own=("Application's own", "time", "No thread was inside an OpenCL call."),
    waiting=("Waiting for the device", "time", "In clFinish, clWaitForEvents and blocking transfers."),
    compiling=("Waiting for compiling", "time", "Blocked while the driver compiled for a first launch."),
    peak_memory=("Peak device memory", "bytes", "The most that one process held in buffers, images and SVM."),
    building=("Building programs", "time", "In the driver's compiler."),
    overhead=("Other OpenCL calls", "time", "Enqueuing, setting arguments, making objects and so on."),
    checkpoints=("clprof's checkpoints", "time", "The application was held up while snapshots were taken."),
    logging=("clprof's logging", "time", "What writing the log cost, estimated by sampling."),
    paused=("Paused", "time", "The application had switched the log off."),
    span=("Span", "time", "From the first timed command's start to the last one's end."),
    idle=("Idle", "time", "The part of the span in which no timed command ran."),
    median_gap=("Median gap", "time", "Half of the gaps between commands were shorter than this."),
    longest_gap=("Longest gap", "time", "The longest that the device waited for its next command."),
    ranges=("Count", "number", "How often a range of this name was begun."),
    range_total=("Wall", "time", "From each one's beginning to its end, summed."),
    range_device=(
        "Device",
        "time",
        "Device time of the commands enqueued inside them, if all were to be timed.",
    ),
    rank_device=("Device", "time", "Device time of the rank's kernels and transfers."),
    least=("Least", "time", "The least of any rank that ended in order."),
    middle=("Median", "time", "Half of those ranks had less."),
    most=("Most", "time", "The most of any of them."),
    worst_rank=("In rank", "number", "The rank that had the most."),
    imbalance=("Most over mean", "number", "1 is even. Ranks that wait for each other slow by this factor."),
    launches=("Launches", "number", "Enqueued launches, whether or not they were timed."),
    commands=("Commands", "number", "Enqueued commands, whether or not they were timed."),
    total=("Total", "time", "Device time of all of them; ~ marks an estimate from those that were timed."),
    share=("Share", "percent", "Its part of all the device time."),
    min=("Min", "time", "The shortest."),
    median=("Median", "time", "Half took less than this."),
    p90=("p90", "time", "Nine in ten took less than this."),
    p99=("p99", "time", "Ninety-nine in a hundred took less than this."),
    max=("Max", "time", "The longest. A kernel's first launch is often far slower than the rest."),
    global_size=("Global size", "sizes", "Work-items in each dimension."),
    local_size=("Local size", "sizes", "Work-items of a work-group; - if the driver chose."),
    bytes=("Bytes", "bytes", "Copied, filled or mapped by all of them."),
    rate=("Rate", "rate", "Their bytes over their device time."),
    calls=("Calls", "number", "Calls that returned."),
    errors=("Failed", "number", "Calls that gave an error, except to say what the platform lacks."),
    call_total=("Total", "time", "Host time inside the function, summed over threads."),
    blocked=("Blocked", "time", "The part of the total spent building, or waiting for the device."),
)


_LINES = _terms(
    "replay",
    line_time=(
        "Time",
        "percent",
        "The line's share of the samples; blank if it has no machine code of its own.",
    ),
    loop=("Loop", "percent", "The time of the loop that starts here, with all that it contains and calls."),
    vector=("Vector", "percent", "The share of the line's time that goes to vector instructions."),
    instructions=("Instructions", "number", "Those of the compiled PTX that the line ran, once for a wave."),
    executions=("Runs", "number", "How often the line's busiest access or branch ran, over all work-items."),
    line_bytes=("Bytes", "bytes", "What the line's accesses ask for, in every address space."),
    line_flops=("Flops", "number", "Floating-point operations on the line."),
) | _terms(
    "model",
    efficiency=("Efficiency", "percent", "The line's worst global access: bytes used over bytes moved."),
    ways=("Bank ways", "number", "Cycles that the line's worst local access takes, over the fewest."),
    divergent=("Divergent", "percent", "How often the lanes of a wave disagreed at the line's branch."),
)
_LINES |= {
    "line_time:hardware": replace(_LINES["line_time"], origin="hardware"),
    "efficiency:compiled": replace(_LINES["efficiency"], origin="replay"),
    "stall": Term("Stall", "words", "hardware", "What most of the line's time goes to waiting for."),
}

# A prefix keeps a section's keys from clashing with these.
TERMS = _APPLICATION | _LINES | {f"figure:{key}": figure for key, figure in FIGURES.items()}
