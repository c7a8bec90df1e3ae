"""Findings about a launch's sizes and resources: what keeps it from filling the device."""

import math
from collections.abc import Iterator

from pyanalysis.profile.finding import Finding, about
from pyanalysis.profile.profile import Profile
from pyanalysis.sections.occupancy.theoretical import LOCAL_MEMORY, REGISTERS, SCALAR_REGISTERS, round_up
from pyanalysis.text import count, percent

_ENOUGH_OCCUPANCY = 0.8
_MIN_IDLE_LANES = 0.05
_GAIN_NEAR_ROOF, _GAIN_BELOW_ROOF = 0.1, 0.5
"""More waves only hide latency, so they do little for a kernel that is near its roof."""


def register_limited(profile: Profile) -> Iterator[Finding]:
    return _limited(
        profile, "register-limited", {REGISTERS: "registers", SCALAR_REGISTERS: "scalar_registers"}
    )


def local_memory_limited(profile: Profile) -> Iterator[Finding]:
    return _limited(profile, "local-memory-limited", {LOCAL_MEMORY: "local_bytes"})


def _limited(profile: Profile, rule: str, fields_by_limiter: dict[str, str]) -> Iterator[Finding]:
    occupancy, advice = profile.occupancy, profile.occupancy_advice
    if not (occupancy and advice) or occupancy.theoretical >= _ENOUGH_OCCUPANCY:
        return
    if fields_by_limiter.keys().isdisjoint(occupancy.limiters):
        return
    if profile.models_own_device and profile.rounds and profile.rounds.rounds == 1 and occupancy.waves:
        # Every work-group is resident already.
        return
    steps = [step for step in advice.steps if not step.changes.keys().isdisjoint(fields_by_limiter.values())]
    if not steps and len(occupancy.limiters) > 1:
        # It ties with a limit that no saving of this resource would lift.
        return
    step = next(iter(steps or advice.steps), None)
    evidence = f"Occupancy is {percent(occupancy.theoretical)} ({occupancy.arch} model). {advice.explanation}"
    if rule == "register-limited" and profile.resources.spill_bytes:
        evidence += f" The compiler already spills {profile.resources.spill_bytes:,} bytes."
    change = f"{step.message}. {step.remedy}" if step else "Split the kernel into smaller ones."
    near_roof = profile.roofline is not None and profile.roofline.bound != "latency"
    gain = (1 - occupancy.theoretical) * (_GAIN_NEAR_ROOF if near_roof else _GAIN_BELOW_ROOF)
    yield about(profile, rule, evidence, change, gain)


def partial_wave(profile: Profile) -> Iterator[Finding]:
    occupancy, local_size = profile.occupancy, profile.local_size
    chosen_elsewhere = profile.local_size_source == "probed" and not profile.models_own_device
    if not (occupancy and local_size) or chosen_elsewhere:
        return
    size, wave = math.prod(local_size), occupancy.wave_size
    lanes = round_up(size, wave)
    if size and (idle := 1 - size / lanes) >= _MIN_IDLE_LANES:
        evidence = (
            f"A work-group of {count(size, 'work-item')} takes {count(lanes // wave, 'wave')} of {wave}, "
            f"so {percent(idle)} of the lanes never work ({occupancy.arch} model)."
        )
        change = (
            f"Use a local size that is a multiple of {wave}, such as {max(lanes, 2 * wave):,}; "
            "round the global size up to it, and test the index in the kernel."
        )
        yield about(profile, "partial-wave", evidence, change, idle)


def too_few_work_groups(profile: Profile) -> Iterator[Finding]:
    rounds = profile.rounds
    # A CPU's caches can put a launch that leaves cores idle above the memory's roof.
    at_its_roof = profile.models_own_device and profile.roofline and profile.roofline.bound != "latency"
    if not (rounds and rounds.loss) or at_its_roof:
        return
    if rounds.rounds == 1:
        evidence = rounds.message or ""
    else:
        evidence = (
            f"The device runs {rounds.capacity:,} work-groups at once, so the last of {rounds.rounds} rounds "
            f"has only {rounds.last_round_groups:,}, which wastes up to {percent(1 - rounds.efficiency)}."
        )
    change = (
        f"Launch a multiple of {count(rounds.capacity, 'work-group')}, or many more: "
        "make them smaller, give each work-item less to do, or batch several problems."
    )
    gain = (1 - rounds.efficiency) * _GAIN_BELOW_ROOF
    yield about(profile, "too-few-work-groups", evidence, change, gain, is_of_device=True)


RULES = (register_limited, local_memory_limited, partial_wave, too_few_work_groups)
