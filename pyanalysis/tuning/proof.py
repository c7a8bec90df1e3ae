"""Confirm a choice on fresh runs, and hold it against every checkpoint of its kernel."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from statistics import median

from pyanalysis.experiment.check import Check, Error
from pyanalysis.experiment.gain import MIN_GAIN, MIN_ROUNDS_TO_CONFIRM, gain, is_confirmed, typical_gain
from pyanalysis.tuning.choice import Choice
from pyanalysis.tuning.rig import Rig
from pyanalysis.worker.errors import ReplayFailed


@dataclass(frozen=True)
class Timing:
    """The original and the choice on one checkpoint."""

    rig: Rig
    original_ns: float
    speed_up: float
    """1 where a gain could be luck. A loss always counts."""


@dataclass
class Proof:
    choice: Choice
    """With the changes to the source first."""
    steps: list[float | None] = field(default_factory=list)
    """What each change gained over those before it."""
    timings: list[Timing] = field(default_factory=list)
    checks: list[tuple[Rig, Check]] = field(default_factory=list)
    unrun: list[tuple[Rig, str]] = field(default_factory=list)
    """The checkpoints on which the original itself fails, and why."""

    @property
    def error(self) -> Error:
        error = Error()
        for _, check in self.checks:
            error = error.joined(check.error)
        return error


@dataclass(frozen=True)
class Refuted:
    rig: Rig
    check: Check | None
    """None if it is right, and its gain did not show again."""


def _ladder(choice: Choice) -> list[Choice]:
    """From the original to the whole choice, one change at a time."""
    ordered = sorted(choice.changes, key=lambda one: one.is_on_host)
    return [Choice(tuple(ordered[:count])) for count in range(len(ordered) + 1)]


def confirm(rig: Rig, choice: Choice, seconds: float) -> Proof | Refuted:
    """On the checkpoint that chose it. Each change is timed on top of those before it."""
    ladder = _ladder(choice)
    rig.build(ladder)
    checks = [rig.check(one) for one in ladder[1:]]
    if not checks[-1].is_right:
        return Refuted(rig, checks[-1])
    running = [ladder[0], *(one for one, check in zip(ladder[1:], checks, strict=True) if check.is_right)]
    timed = dict(zip(running, rig.confirm(running, seconds), strict=True))
    times = [timed[one][1] if one in timed else [] for one in ladder]
    if not (check := timed[ladder[-1]][0]).is_right:
        return Refuted(rig, check)
    if not is_confirmed(times[0], times[-1]):
        return Refuted(rig, None)
    return Proof(
        ladder[-1],
        [gain(before, after) for before, after in pairwise(times)],
        [Timing(rig, median(times[0]), gain(times[0], times[-1]) or 1)],
        [(rig, checks[-1] if check.output == "identical" else check)],
    )


def leanest(rig: Rig, proof: Proof, seconds: float) -> Proof:
    """Without the changes that fresh runs show no gain for, unless a later change needs them."""
    steps = zip(proof.choice.changes, proof.steps, strict=True)
    leaner = proof.choice.minus(change for change, gained in steps if gained and gained < MIN_GAIN)
    if leaner and leaner != proof.choice and isinstance(again := confirm(rig, leaner, seconds), Proof):
        return max(again, proof, key=lambda one: one.timings[0].speed_up * (MIN_GAIN if one is again else 1))
    return proof


def extend(proof: Proof, rigs: Sequence[Rig], timed: Sequence[Rig], seconds: float) -> Proof | Refuted:
    """Check it on each of `rigs`, and time it on those that are also in `timed`, each for about so long."""
    for rig in rigs:
        try:
            pass_s = rig.baseline.pass_s
        except ReplayFailed as error:
            proof.unrun.append((rig, str(error)))
            continue
        if not (check := rig.check(proof.choice)).is_right:
            return Refuted(rig, check)
        proof.checks.append((rig, check))
        if rig in timed and pass_s * MIN_ROUNDS_TO_CONFIRM <= seconds * len(timed):
            (_, before), (check, after) = rig.confirm([Choice(), proof.choice], seconds)
            if not check.is_right:
                return Refuted(rig, check)
            if speed_up := gain(before, after):
                # The estimate of a gain leans low, so a loss is estimated from the other side.
                loss = max(gain(after, before) or 1, 1)
                proof.timings.append(
                    Timing(rig, median(before), speed_up if is_confirmed(before, after) else 1 / loss)
                )
    return proof


def repeat(proof: Proof, seconds: float) -> Proof | Refuted:
    """The same choice timed again, unpinned, for about so long in all.

    These times are noisier, so they can take a change's own gain away, but not add to it or make it a loss.
    """
    ladder, again = _ladder(proof.choice), replace(proof, timings=[])
    for timing in proof.timings:
        rig, has_steps = timing.rig, timing is proof.timings[0] and all(proof.steps)
        choices = ladder if has_steps else [ladder[0], ladder[-1]]
        checks, times = zip(*rig.confirm(choices, seconds / len(proof.timings), may_pin=False), strict=True)
        if not (check := checks[-1]).is_right:
            return Refuted(rig, check)
        if check.output != "identical":
            again.checks = [(one, check if one is rig else old) for one, old in again.checks]
        speed_up = typical_gain(times[0], times[-1])
        again.timings.append(Timing(rig, median(times[0]), speed_up) if speed_up else timing)
        if has_steps:
            steps = zip(proof.steps, (typical_gain(*pair) or 1 for pair in pairwise(times)), strict=True)
            again.steps = [old and min(old, max(new, 1)) for old, new in steps]
    return again


def part_that_holds(rig: Rig, choice: Choice) -> Choice:
    """Fewer changes, which give the right output on a checkpoint where all of them do not."""
    kept = Choice()
    for change in choice.changes:
        if (more := kept.plus(change)) != choice and rig.check(more).is_right:
            kept = more
    return kept
