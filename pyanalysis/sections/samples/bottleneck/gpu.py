"""A GPU kernel's bottleneck, from what its waves wait for."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from pyanalysis.profile.profile import Profile
from pyanalysis.profile.samples import Bottleneck, Instruction, Sampling
from pyanalysis.profile.time_spent import ARITHMETIC_STALLS, LOCAL_STALLS
from pyanalysis.sections.samples import sass
from pyanalysis.sections.samples.bottleneck import totals
from pyanalysis.sections.samples.flow import Flow
from pyanalysis.text import place, share

_ISSUING = ("issuing", "ready", "busy-arithmetic")
_REASONS = {
    "memory-latency": (
        "global-memory",
        "busy-global-memory",
        "private-memory",
        "image",
        "constant-memory",
        "fence",
    ),
    "local-memory": LOCAL_STALLS,
    "atomics": ("atomic",),
    "barrier": ("barrier",),
    "pipe": ARITHMETIC_STALLS,
    "instruction-fetch": ("instruction-fetch",),
}
_ACCESSES = {
    "global-memory": "the {}",
    "private-memory": "the {} of a private array or a spilled register",
    "image": "the image {}",
    "constant-memory": "constant memory",
    "local-memory": "the local-memory {}",
    "atomic": "the atomic",
}
_PIPES = {
    "integer": "Integer",
    "single": "Single-precision",
    "double": "Double-precision",
    "special": "Special-function",
}
_PIPE_CYCLES = {"special": 4, "double": 2}
"""How long an instruction keeps its pipe at the least, beside an integer or a `float` one."""
_ONE_LANE = 1.05


@dataclass(frozen=True)
class _Hottest:
    """The line with most of some stalls, and its instruction with most of them."""

    instruction: Instruction
    fraction: float
    whole_fraction: float
    """The share of all lines."""

    @property
    def at(self) -> str:
        return f" at {place(self.instruction.file, self.instruction.line)}" if self.instruction.line else ""

    @property
    def shares(self) -> str:
        return totals.shares(self.fraction, self.whole_fraction)

    def bottleneck(self, cause: str, message: str) -> Bottleneck:
        one = self.instruction
        return Bottleneck(cause, message, "hardware", one.file, one.line, self.whole_fraction)


@dataclass(frozen=True)
class BarrierWait:
    barrier: Instruction
    fraction: float
    """The share of the time that waves stand at its line."""
    late: Instruction
    """Where the waves that they wait for spend most time."""
    is_loop: bool
    is_one_work_item: bool


def _stalled(one: Instruction, reasons: Collection[str]) -> float:
    return one.fraction * sum(one.stalls.get(reason, 0) for reason in reasons)


def _hottest(code: Sequence[Instruction], reasons: Collection[str]) -> _Hottest:
    by_line: dict[tuple[str | None, int | None], list[Instruction]] = {}
    for one in code:
        by_line.setdefault((one.file, one.line), []).append(one)
    sums = {where: sum(_stalled(one, reasons) for one in same) for where, same in by_line.items()}
    where = max(sums, key=sums.__getitem__)
    return _Hottest(
        max(by_line[where], key=lambda one: _stalled(one, reasons)), sums[where], sum(sums.values())
    )


def find(profile: Profile, sampling: Sampling) -> Bottleneck:
    code = profile.machine_code
    shares = {
        cause: sum(sampling.stalls.get(one, 0) for one in reasons) for cause, reasons in _REASONS.items()
    }
    if totals.is_mostly_launching(profile) and (whole := totals.too_little_work(profile)):
        return totals.with_hottest_line(whole, profile)
    if sampling.kernel_fraction < totals.MIN_DOMINANT_SHARE or not any(shares.values()):
        return Bottleneck("unknown", "Unknown, since most samples fell in the driver's own code.", None)
    # With a busy pipe there is always a wave to run, so what the others wait for does not matter.
    cause = "pipe" if totals.busy_share(profile) else max(shares, key=shares.__getitem__)
    hottest = _hottest(code, _REASONS[cause])
    if cause == "barrier":
        found = _barrier(profile, hottest)
    elif cause == "pipe":
        found = _arithmetic(profile, sampling, hottest)
    elif cause == "instruction-fetch":
        found = hottest.bottleneck(
            cause, f"Waiting for instructions to be fetched{hottest.at}: {hottest.shares}."
        )
    else:
        found = hottest.bottleneck(
            cause, f"Waiting for {_access(hottest.instruction)}{hottest.at}: {hottest.shares}."
        )
    if found.cause not in ("barrier", "atomics"):
        whole = totals.too_little_work(profile) or totals.bandwidth(
            profile, totals.SATURATED * (cause != "memory-latency")
        )
        if whole:
            return replace(
                whole, message=f"{whole.message} {found.message}", file=found.file, line=found.line
            )
    return found


def _access(one: Instruction) -> str:
    verb = "store" if sass.is_store(one.text) else "load"
    access = _ACCESSES.get(sass.unit(one.text), "memory").format(verb)
    is_queued = next(iter(one.stalls), "").startswith("busy")
    return f"room in the queue for {access}" if is_queued else access


def _arithmetic(profile: Profile, sampling: Sampling, hottest: _Hottest) -> Bottleneck:
    busy = totals.busy_share(profile)
    if not busy and 2 * sum(sampling.stalls.get(one, 0) for one in _ISSUING) < hottest.whole_fraction:
        return hottest.bottleneck(
            "dependency", f"Waiting for earlier arithmetic{hottest.at}: {hottest.shares}."
        )
    # Where every cycle issues, waves queue at whichever instruction they have reached, so that shows nothing.
    has_free_cycles = not profile.hardware or profile.hardware.pipes.get("issue", 0) < totals.SATURATED
    load: Counter[str] = Counter()
    for one in profile.machine_code:
        if (unit := sass.unit(one.text)) in _PIPES:
            cycles = _stalled(one, ["issuing"]) * _PIPE_CYCLES.get(unit, 1)
            cycles += _stalled(one, ["busy-arithmetic"]) * has_free_cycles
            load[unit] += round(cycles * sampling.samples)
    if not has_free_cycles and (issued := _hottest(profile.machine_code, ["issuing"])).fraction:
        scale = hottest.whole_fraction / issued.whole_fraction
        hottest = _Hottest(issued.instruction, issued.fraction * scale, hottest.whole_fraction)
    pipe = _PIPES[load.most_common(1)[0][0]] + " arithmetic" if load else "Arithmetic"
    usage = f"the pipes are {share(busy, 1)} busy" if busy else hottest.shares
    part = (
        "most of it"
        if hottest.fraction >= totals.MIN_DOMINANT_SHARE * hottest.whole_fraction
        else "the largest part"
    )
    return hottest.bottleneck("pipe", f"{pipe}{f', {part}' * bool(hottest.at)}{hottest.at}: {usage}.")


def _barrier(profile: Profile, hottest: _Hottest) -> Bottleneck:
    reason = ""
    if wait := longest_barrier_wait(profile):
        whose = "one work-item's" if wait.is_one_work_item else "other waves'"
        reason = (
            f" for {whose} {'loop' if wait.is_loop else 'work'} at {place(wait.late.file, wait.late.line)}"
        )
    return hottest.bottleneck("barrier", f"Waiting at the barrier{hottest.at}{reason}: {hottest.shares}.")


def longest_barrier_wait(profile: Profile) -> BarrierWait | None:
    """The waves that do not stand at the barrier show what the others wait for. None if they do not."""
    if not any("barrier" in one.stalls for one in profile.machine_code):
        return None
    hottest, flow = _hottest(profile.machine_code, ["barrier"]), Flow(profile.machine_code)

    def since_barrier(one: Instruction) -> list[Instruction]:
        return flow.back_to(one, lambda each: sass.is_barrier(each.text))

    code = [one for one in since_barrier(hottest.instruction) if not sass.is_barrier(one.text)]
    late = _hottest(code, {reason for one in code for reason in one.stalls} - {"barrier"}) if code else None
    if not (late and late.at and late.fraction):
        return None
    one = late.instruction
    lanes = (
        each.active_lanes
        for each in profile.instructions_by_line
        if (each.file, each.line) == (one.file, one.line)
    )
    return BarrierWait(
        hottest.instruction, hottest.fraction, one, one in since_barrier(one), next(lanes, 2) < _ONE_LANE
    )
