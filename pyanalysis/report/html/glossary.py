"""Every figure on the page: its name, its unit, where it comes from, and one line on what it means."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pyanalysis import text
from pyanalysis.report import wording


def _flops(per_second: float) -> str:
    return text.rate(per_second).replace("B/s", "flop/s")


def _or_unknown(spell: Callable[[Any], str]) -> Callable[[Any], str]:
    return lambda value: wording.UNKNOWN if value is None else spell(value)


_SPELLINGS: dict[str, Callable[[Any], str]] = {
    "time": text.duration,
    "bytes": text.size,
    "rate": text.rate,
    "flops": _flops,
    "percent": lambda fraction: "<0.1%" if 0 < fraction < 0.0005 else text.percent(fraction),
    "number": lambda value: f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}",
    "sizes": wording.sizes,
    "words": str,
}
UNITS = {unit: _or_unknown(spell) for unit, spell in _SPELLINGS.items()}

ORIGINS = {
    "application": "Timed or counted while the application ran.",
    "replay": "Timed or counted when the launch was replayed from its checkpoint.",
    "model": "Worked out for an architecture from what replay counted; not measured.",
    "hardware": "Read from the GPU's own counters.",
}


@dataclass(frozen=True)
class Term:
    label: str
    unit: str
    origin: str
    meaning: str


def _terms(origin: str, /, **terms: tuple[str, str, str]) -> dict[str, Term]:
    return {key: Term(label, unit, origin, meaning) for key, (label, unit, meaning) in terms.items()}


_APPLICATION = _terms(
    "application",
    wall=("Wall time", "time", "From the first OpenCL call to the exit, summed over processes."),
    device=("Device time", "time", "From each command's start to its end; overlaps count in full."),
    busy=("Device busy", "percent", "Time with a command running, from the first to the last."),
    moved=("Transferred", "bytes", "Bytes that commands copied, filled or mapped."),
    own=("Application's own", "time", "No thread was inside an OpenCL call."),
    waiting=("Waiting for the device", "time", "In clFinish, clWaitForEvents and blocking transfers."),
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
_REPLAY = _terms(
    "replay",
    status=("Replay", "words", "Whether the replayed output was the same as the application's."),
    replay_time=("Time", "time", "The median of warmed passes, each from restored inputs."),
    throughput=("Throughput", "rate", "Global bytes that the source reads and writes, over the time."),
    of_peak=("Of memory's peak", "percent", "Distinct bytes (or DRAM's) a second, over the measured peak."),
    arithmetic=("Arithmetic", "flops", "Floating-point operations as the source is written, over the time."),
    bound=("Bound by", "words", "The nearer roof, or latency if it reaches under half of that roof."),
    executions=("Runs", "number", "How often the line's busiest access or branch ran, over all work-items."),
    line_bytes=("Bytes", "bytes", "What the line's accesses ask for, in every address space."),
    line_flops=("Flops", "number", "Floating-point operations on the line."),
)
_MODEL = _terms(
    "model",
    loads=("Load efficiency", "percent", "Bytes that waves read, over the bytes moved for them."),
    stores=(
        "Store efficiency",
        "percent",
        "Bytes that waves write, over the bytes moved for them.",
    ),
    occupancy=("Occupancy", "percent", "Waves that fit in a compute unit at once, over its wave slots."),
    conflicts=("Bank conflicts", "number", "Local-memory cycles lost because lanes met in one bank."),
    divergence=("Divergent branches", "percent", "Of the branches that waves ran, those where lanes parted."),
    fill=("Device filled", "percent", "The share of the device's places for work-groups that hold one."),
    efficiency=("Efficiency", "percent", "The line's worst global access: bytes used over bytes moved."),
    ways=("Bank ways", "number", "Cycles that the line's worst local access takes, over the fewest."),
    parted=("Divergent", "percent", "How often the lanes of a wave disagreed at the line's branch."),
)
_HARDWARE = _terms(
    "hardware",
    dram_bytes_per_second=(
        "DRAM rate",
        "rate",
        "Bytes to and from DRAM a second, from cold caches.",
    ),
    dram_bytes_read=("DRAM read", "bytes", "Bytes that the caches fetched from DRAM."),
    dram_bytes_written=("DRAM written", "bytes", "Bytes that the caches wrote back to DRAM."),
    l1_bytes=("Through L1", "bytes", "Bytes that the first cache was asked for, in whole sectors."),
    l2_bytes=("Through L2", "bytes", "Bytes that the second cache was asked for, in whole sectors."),
    l1_hit_rate=("L1 hits", "percent", "The share of sectors that the first cache already held."),
    l2_hit_rate=(
        "L2 hits",
        "percent",
        "The share of sectors that the second cache already held. On Hopper it is twice the raw counter, "
        "which reads half of what Nsight Compute does.",
    ),
    global_sectors=("Global sectors", "number", "Sectors of 32 bytes that global accesses asked L1 for."),
    bank_conflicts=("Bank conflicts", "number", "Local-memory cycles lost, as the hardware counts them."),
    achieved_occupancy=("Occupancy", "percent", "Achieved: waves that were resident, over the wave slots."),
    instructions=("Instructions", "number", "Executed, counted once for a whole wave."),
    active_lane_fraction=("Active lanes", "percent", "The share of a wave's lanes in each instruction."),
)
HARDWARE_FIELDS = tuple(_HARDWARE)
"""These terms are named after the fields of `HardwareFigures`."""

TERMS = _APPLICATION | _REPLAY | _MODEL | _HARDWARE
