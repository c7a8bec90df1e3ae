"""Findings about a launch's sizes and resources: what keeps it from filling the device."""

import math
from collections.abc import Iterator

from pyanalysis.profile.finding import Finding, about
from pyanalysis.profile.profile import Profile
from pyanalysis.profile.time_spent import cpu_samples, headroom
from pyanalysis.rounding import round_up
from pyanalysis.sections.occupancy.tail_effect import WORTH_SAYING, last_round_waste
from pyanalysis.sections.occupancy.theoretical import LOCAL_MEMORY, REGISTERS, SCALAR_REGISTERS
from pyanalysis.text import count, percent

_ENOUGH_OCCUPANCY = 0.8
_MIN_IDLE_LANES = 0.05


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
    if fields_by_limiter.keys().isdisjoint(occupancy.limiters) or _is_at_its_roof(profile):
        return
    if profile.models_own_device and profile.rounds and profile.rounds.rounds == 1 and occupancy.waves:
        # Every work-group is resident already.
        return
    steps = [step for step in advice.steps if not step.changes.keys().isdisjoint(fields_by_limiter.values())]
    if not steps and len(occupancy.limiters) > 1:
        # It ties with a limit that no saving of this resource would lift.
        return
    step = next(iter(steps or ([] if profile.resources.has_required_size else advice.steps)), None)
    evidence = f"Occupancy is {percent(occupancy.theoretical)} ({occupancy.arch} model). {advice.explanation}"
    if rule == "register-limited" and profile.resources.spill_bytes:
        evidence += f" The compiler already spills {profile.resources.spill_bytes:,} bytes."
    change = f"{step.message}. {step.remedy}" if step else "Split the kernel into smaller ones."
    # Whether more waves make up for what they cost, as in spills, only a trial can tell.
    raised = 1 - occupancy.theoretical / (step.theoretical if step else 1)
    yield about(profile, rule, evidence, change, None, weight=raised * _room(profile))


def _is_at_its_roof(profile: Profile) -> bool:
    """More waves only hide latency. A CPU's roof says nothing of a modelled GPU, or of its own idle cores."""
    return bool(profile.models_own_device and profile.roofline and profile.roofline.bound != "latency")


def _room(profile: Profile) -> float:
    return headroom(profile) if profile.models_own_device else 1


def partial_wave(profile: Profile) -> Iterator[Finding]:
    occupancy, local_size = profile.occupancy, profile.local_size
    chosen_elsewhere = profile.local_size_source == "probed" and not profile.models_own_device
    if not (occupancy and local_size) or chosen_elsewhere or profile.resources.has_required_size:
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
        if any(one.space == "local" for one in profile.lines):
            change += " Its __local arrays and their indices must suit the new size."
        yield about(profile, "partial-wave", evidence, change, min(idle, _room(profile)), weight=idle)


def too_few_work_groups(profile: Profile) -> Iterator[Finding]:
    rounds = profile.rounds
    if not (rounds and rounds.loss) or _is_at_its_roof(profile):
        return
    if rounds.rounds == 1:
        evidence = rounds.message or ""
    else:
        evidence = last_round_waste(
            rounds.rounds, rounds.last_round_groups, rounds.capacity, rounds.efficiency
        )
    # Smaller groups add no work-items. They only spread the same ones more evenly over the units.
    is_even = rounds.work_groups >= WORTH_SAYING * round_up(rounds.work_groups, rounds.units)
    if profile.resources.has_required_size or is_even:
        smaller = ""
    elif profile.local_size_source == "application":
        smaller = "make them smaller, "
    else:
        smaller = "pass a smaller local size than the driver chooses, "
    change = (
        f"Launch a multiple of {count(rounds.capacity, 'work-group')}, or many more: "
        f"{smaller}give each work-item less to do, or batch several problems."
    )
    # A core is busy or idle. A GPU's unit runs few waves faster than many, by how much is not known.
    idle, is_on_cores = 1 - rounds.efficiency, cpu_samples(profile) is not None
    yield about(
        profile,
        "too-few-work-groups",
        evidence,
        change,
        idle if is_on_cores else None,
        weight=idle * _room(profile),
        is_of_device=True,
        is_symptom=not is_on_cores and rounds.work_groups > 1,
    )


RULES = (register_limited, local_memory_limited, partial_wave, too_few_work_groups)
