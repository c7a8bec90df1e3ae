"""Findings from what `tune` tried. They take the place of the estimates that advise the same."""

import math
from collections.abc import Iterable, Iterator, Sequence

from pyanalysis.analysis.trace import Analysis
from pyanalysis.experiment.gain import MIN_GAIN
from pyanalysis.profile.finding import DEVICE, Finding
from pyanalysis.text import count, times
from pyanalysis.tuning.result import Step, TunedKernel


def with_trials(
    estimates: Iterable[Finding], analysis: Analysis, tuned: Sequence[TunedKernel]
) -> list[Finding]:
    """Only trials on the application's own device count, and they say nothing of a modelled one."""
    own = [one for one in tuned if (kernel := analysis.kernel(one.kernel_id)) and one.is_on(kernel.device)]
    settled = {
        (one.kernel_id, rule)
        for one in own
        for rule in (*one.settled_advice, *(step.id for step in one.changes))
    }
    kept = [one for one in estimates if (one.kernel_id, one.id) not in settled or one.applies_to != DEVICE]
    return [*(found for one in own for found in (*_taken(one), *_offered(one, analysis))), *kept]


def _taken(kernel: TunedKernel) -> Iterator[Finding]:
    """One for each kind of change. They share the saving by the time that each took off."""
    by_id: dict[str, list[Step]] = {}
    drops: dict[str, float] = {}
    left = 1.0
    for step in kernel.changes:
        by_id.setdefault(step.id, []).append(step)
        drop = left - left / max(step.speed_up or 1, 1)
        drops[step.id], left = drops.get(step.id, 0) + drop, left - drop
    for rule, steps in by_id.items():
        speed_up = kernel.speed_up if len(by_id) == 1 else math.prod(one.speed_up or 1 for one in steps)
        if speed_up and speed_up >= MIN_GAIN:
            saving_ns = round((kernel.saving_ns or 0) * (drops[rule] / (1 - left) if left < 1 else 1)) or None
            yield Finding(
                id=rule,
                kernel=kernel.kernel,
                kernel_id=kernel.kernel_id,
                file=steps[0].file,
                line=steps[0].line,
                evidence=" ".join(dict.fromkeys(one.cause for one in steps)),
                change=" ".join(_advice(kernel, steps, speed_up)),
                estimated_saving_ns=saving_ns,
                measured_saving_ns=saving_ns,
                speed_up=speed_up,
                patch=kernel.patch,
                origin="replay",
            )


def _advice(kernel: TunedKernel, steps: Sequence[Step], speed_up: float) -> Iterator[str]:
    yield from (f"{one.description}." for one in steps[:-1])
    yield f"{steps[-1].description}: {times(speed_up)} as fast, {kernel.compared}."
    if any(one.is_on_host for one in steps) and kernel.options and not kernel.patch_needs_host:
        yield from kernel.host_changes[:1]
    if others := len(kernel.changes) - len(steps):
        yield f"It was measured with {count(others, 'other change')}, {times(kernel.speed_up)} in all."
    yield from dict.fromkeys(
        f"This assumes that {one.assumption[0].lower()}{one.assumption[1:]}"
        for one in steps
        if one.assumption
    )
    if kernel.patch_needs_host:
        yield f"The patch needs a change to the host too. {' '.join(kernel.host_changes)}"


def _offered(kernel: TunedKernel, analysis: Analysis) -> Iterator[Finding]:
    figures = analysis.kernel(kernel.kernel_id)
    left_ns = (figures.device_ns or 0) - (kernel.saving_ns or 0) if figures else 0
    for offer in kernel.offers:
        yield Finding(
            id=offer.id,
            kernel=kernel.kernel,
            kernel_id=kernel.kernel_id,
            evidence=offer.cause,
            change=f"{offer.description}: {times(offer.speed_up)} as fast, but it may round differently. "
            f"`clprof tune {offer.tolerance}` takes it.",
            estimated_saving_ns=round(left_ns * (1 - 1 / offer.speed_up)) or None,
            speed_up=offer.speed_up,
            origin="replay",
        )
