"""A CPU kernel's bottleneck. Its samples give no reasons, so the instructions under them must tell."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from pyanalysis.profile.profile import Profile
from pyanalysis.profile.samples import Bottleneck, Instruction, Sampling
from pyanalysis.sections.samples.bottleneck import totals
from pyanalysis.sections.samples.cpu_strides import step_bytes
from pyanalysis.text import duration, place, share
from pyanalysis.trace.kernels import Device

_KINDS = {
    "atomic": r"lock |xchg .*\[|cas|ldadd|swp|(ld|st)[al]?xr|(call|bl) \w*atom",
    "library call": r"(call|blr?) ",
    "division": r"\w*div",
    "square root": r"v?f?sqrt",
    "stack": r"push|pop |(?!lea).*\[(rsp|rbp -|sp|x29)",
    "access": r"(?!lea|nop).*\[(?!rip)",
}
"""An instruction is of the first kind that it matches."""
_BUILT_IN = re.compile(r"(?:call|bl) (?!0x|r\w\w?$|qword)(?:_cl_|__pocl_)?(\w+)")
_SLEEF = re.compile(r"Sleef_(erf|\w+?)(?:f\d*|d\d+)?_u\d+\w*")
"""PoCL takes some functions from SLEEF, whose names add the type, the width and the accuracy."""
_GATHER = re.compile(r"vp?(gather|scatter)")
_STACK_ADDRESS = re.compile(r"(lea|mov|add) (?!(rsp|rbp, rsp$|sp|x29))\w+, \[?r?sp\b")
_WORTH_NAMING = 0.1
_CLEAR_MAJORITY = 2 / 3
_HIT_NS = 1.5
"""The latency of a first-level cache, which is 4 or 5 cycles at about 3 GHz."""
_MISS_NS = 2 * _HIT_NS

_Where = tuple[str | None, int | None]


@dataclass(frozen=True)
class _Part:
    """Some of a kernel's instructions."""

    code: Sequence[Instruction]

    @property
    def fraction(self) -> float:
        return sum(one.fraction for one in self.code)

    @property
    def is_most(self) -> bool:
        return self.fraction >= totals.MIN_DOMINANT_SHARE

    def by_line(self) -> dict[_Where, "_Part"]:
        lines = defaultdict(list)
        for one in self.code:
            lines[one.file, one.line].append(one)
        return {where: _Part(same) for where, same in lines.items()}

    @property
    def hottest_line(self) -> "_Part":
        return max(self.by_line().values(), key=lambda part: part.fraction)

    def bottleneck(self, cause: str, subject: str, detail: str = "") -> Bottleneck:
        one = (line := self.hottest_line).code[0]
        at = f" at {place(one.file, one.line)}" if one.line else ""
        message = f"{subject}{at}: {totals.shares(line.fraction, self.fraction)}{detail}."
        return Bottleneck(cause, message, "replay", one.file, one.line, self.fraction)


def kind_of(one: Instruction) -> str | None:
    return next((kind for kind, pattern in _KINDS.items() if re.match(pattern, one.text or "")), None)


def find(profile: Profile, sampling: Sampling, device: Device | None) -> Bottleneck:
    """`device` is None if the launch was timed or sampled on another than the application's."""
    if (driver := 1 - sampling.kernel_fraction) > totals.MIN_DOMINANT_SHARE:
        message = (
            f"Too little work in a work-group or a launch: {share(driver, 1)} of the time is the driver's."
        )
        return Bottleneck("too-little-work", message, "replay", fraction=driver)
    found = totals.too_little_work(profile) or _by_instructions(profile, sampling, device)
    return found if found.line else _placed(found, profile, sampling)


def _placed(found: Bottleneck, profile: Profile, sampling: Sampling) -> Bottleneck:
    """Where more time has lost its line than the hottest line has, it may still lie within a loop."""
    unlocated = sampling.kernel_fraction - sampling.located_fraction
    top = next(iter(profile.time_by_line), None)
    if top is None or top.fraction >= unlocated:
        return _at_most_scalar_line(found, profile) or totals.with_hottest_line(found, profile)
    if loop := totals.hot_loop(profile):
        words = f"The loop at {place(loop.file, loop.first_line)} takes {share(loop.fraction, 1)}."
        return replace(found, message=f"{found.message} {words}", file=loop.file, line=loop.first_line)
    words = f"No line has more than {share(top.fraction, 1)}, and {share(unlocated, 1)} has no line."
    return replace(found, message=f"{found.message} {words}")


def _at_most_scalar_line(found: Bottleneck, profile: Profile) -> Bottleneck | None:
    """None unless scalar code is the cause, and another line has more of it than the hottest."""
    worst = max(profile.time_by_line, key=lambda one: one.scalar_fraction, default=None)
    if found.cause != "scalar-code" or worst is None or worst is profile.time_by_line[0]:
        return None
    where = place(worst.file, worst.line)
    words = f"The line with most of it is {where}, with {share(worst.scalar_fraction, 1)}."
    return replace(found, message=f"{found.message} {words}", file=worst.file, line=worst.line)


def _by_instructions(profile: Profile, sampling: Sampling, device: Device | None) -> Bottleneck:
    kinds = [(kind_of(one), one) for one in profile.machine_code if one.fraction]

    def part(*wanted: str) -> _Part:
        return _Part([one for kind, one in kinds if kind in wanted])

    if (atomics := part("atomic")).is_most:
        return atomics.bottleneck("atomics", "Waiting for the atomic")
    if (costly := part("library call", "division", "square root")).is_most:
        return costly.bottleneck("costly-operation", _operations(profile, costly.hottest_line))
    if (stack := part("stack")).is_most:
        detail = "; it holds arrays, spilled registers, and what PoCL keeps for each work-item"
        return stack.bottleneck("private-memory", "Private memory", detail)
    accesses = part("access")
    memory = _memory(profile, sampling, accesses, device) if accesses.is_most else None
    return memory or _arithmetic(sampling)


def _called_function(instruction: str) -> str | None:
    if not (called := _BUILT_IN.match(instruction)):
        return None
    return (_SLEEF.fullmatch(called[1]) or called)[1]


def _operations(profile: Profile, line: _Part) -> str:
    """A function that the source never names is a part of another, such as the range reduction of `sin`."""
    words = {word for lines in profile.sources.values() for word in re.findall(r"\w+", "\n".join(lines))}
    fractions: defaultdict[str, float] = defaultdict(float)
    for one in line.code:
        name = _called_function(one.text or "")
        fractions[f"`{name}`" if name and (name in words or not words) else str(kind_of(one))] += one.fraction
    ranked = sorted(fractions, key=lambda name: -fractions[name])
    first, *others = (name for name in ranked if fractions[name] >= _WORTH_NAMING * fractions[ranked[0]])
    if others:
        return f"Slow operations ({', '.join([first, *others])})"
    return f"The {first}" if first in _KINDS else f"The built-in function {first}"


def _memory(
    profile: Profile, sampling: Sampling, accesses: _Part, device: Device | None
) -> Bottleneck | None:
    """None for scalar accesses that are no slower than cache hits: there are just too many of them."""
    exceeds_cache = (
        device and device.cache_bytes and (profile.throughput.memory_bytes or 0) > device.cache_bytes
    )
    if exceeds_cache and (found := totals.bandwidth(profile)):
        return found
    lines, counted = accesses.by_line(), {(one.file, one.line) for one in profile.lines}
    times_ns = _access_times_ns(profile, sampling, device.compute_units if device else None)
    slow = _too_slow_for_hits(profile, times_ns)
    if (misses := _joined(lines[where] for where in slow)).is_most:
        hottest = max(slow, key=lambda where: lines[where].fraction)
        detail = f"; an access there takes {duration(times_ns[hottest])} or more"
        return misses.bottleneck("memory-latency", "Waiting for memory", detail)
    hits = _joined(
        line for where, line in lines.items() if where in counted and times_ns[where] and where not in slow
    )
    is_scalar = (sampling.vector_fraction or 0) < totals.MIN_DOMINANT_SHARE
    if is_scalar and accesses.fraction - hits.fraction < totals.MIN_DOMINANT_SHARE:
        return None
    gathers = _Part([one for one in accesses.code if _GATHER.match(one.text or "")])
    detail = "; most are gathers and scatters" * (
        gathers.fraction >= totals.MIN_DOMINANT_SHARE * accesses.fraction
    )
    return accesses.bottleneck("loads-and-stores", "Loads and stores", detail)


def _access_times_ns(profile: Profile, sampling: Sampling, cores: int | None) -> dict[_Where, float]:
    """For each line, what its slowest access takes at the least."""
    accesses = _Part([one for one in profile.machine_code if one.fraction and kind_of(one) == "access"])
    runs: defaultdict[_Where, list[int]] = defaultdict(list)
    for one in profile.lines:
        runs[one.file, one.line].append(one.executions)
    # An access on a line without counts has lost its own line, or is to a private array, which has none.
    points_at_stack = any(_STACK_ADDRESS.match(one.text or "") for one in profile.machine_code)
    anywhere = [] if points_at_stack else [one.executions for one in profile.lines]
    cpu_ns = _cpu_ns(profile, sampling, cores)
    return {
        where: cpu_ns * _least_share(line, runs.get(where, anywhere))
        for where, line in accesses.by_line().items()
    }


def missing_lines(profile: Profile, sampling: Sampling, cores: int | None) -> set[_Where]:
    """The lines whose accesses take too long to be hits in the first-level cache."""
    return set(_too_slow_for_hits(profile, _access_times_ns(profile, sampling, cores)))


def _too_slow_for_hits(profile: Profile, times_ns: Mapping[_Where, float]) -> list[_Where]:
    """A core overlaps misses, so an access that reaches a new cache line each time needs no margin."""
    doubtful = (one for one in profile.lines if _HIT_NS <= times_ns.get((one.file, one.line), 0) < _MISS_NS)
    strided = {(one.file, one.line) for one in doubtful if step_bytes(profile, one)}
    return [where for where, ns in times_ns.items() if ns >= _MISS_NS or where in strided]


def _joined(parts: Iterable[_Part]) -> _Part:
    return _Part([one for part in parts for one in part.code])


def _cpu_ns(profile: Profile, sampling: Sampling, cores: int | None) -> int:
    """Sampling adds to a short launch's processor time, and a busy machine to the device's time."""
    on_all_cores_ns = (profile.device_ns or 0) * (cores or 0)
    return min(filter(None, (sampling.cpu_ns, on_all_cores_ns)), default=0)


def _least_share(accesses: _Part, runs: Sequence[int]) -> float:
    """A lower bound on what one run of the slowest of them takes. `runs` has the source's count of each."""
    if not any(runs):
        return 0
    # No instruction runs more often than the busiest access.
    return max(accesses.fraction / sum(runs), max(one.fraction for one in accesses.code) / max(runs))


def _arithmetic(sampling: Sampling) -> Bottleneck:
    if (vector := sampling.vector_fraction) is None:
        return Bottleneck("unknown", "Unknown, since its machine code could not be read.", None)
    if vector >= _CLEAR_MAJORITY:
        message = f"Vector code: {share(vector, 1)} of the kernel's time goes to vector instructions."
        return Bottleneck("pipe", message, "replay", fraction=vector * sampling.kernel_fraction)
    subject = "Scalar code" if 1 - vector >= _CLEAR_MAJORITY else "Partly scalar code"
    message = f"{subject}: {share(1 - vector, 1)} of the kernel's time goes to one value at a time."
    return Bottleneck("scalar-code", message, "replay", fraction=(1 - vector) * sampling.kernel_fraction)
