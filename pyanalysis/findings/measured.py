"""Findings from what `tune` tried. They take the place of the estimates that advise the same."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from pyanalysis.analysis.trace import Analysis
from pyanalysis.experiment.gain import MIN_GAIN
from pyanalysis.profile.finding import Finding, Line
from pyanalysis.text import count, times
from pyanalysis.transform.change import FAST_MATH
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
    kept, replaced = [], {}
    for one in estimates:
        if one.is_modelled or (one.kernel_id, one.advice or one.id) not in settled:
            kept.append(one)
        elif one.line:
            replaced[one.kernel_id, one.id] = one
    tried = (found for one in own for found in (*_taken(one), *_offered(one, analysis)))
    return [*(_placed(one, replaced.pop((one.kernel_id, one.id), None)) for one in tried), *kept]


def _placed(tried: Finding, estimate: Finding | None) -> Finding:
    """The estimate knows the lines that lose the time, where the trial knows at most those that it edited."""
    if estimate is None:
        return tried
    return replace(
        tried, file=estimate.file, line=estimate.line, source=estimate.source, lines=estimate.lines
    )


def _taken(kernel: TunedKernel) -> Iterator[Finding]:
    """One for each kind of change. They share the saving by the time that each took off."""
    by_id: dict[str, list[Step]] = {}
    drops: dict[str, float] = {}
    left = 1.0
    for step in kernel.changes:
        by_id.setdefault(step.id, []).append(step)
        drop = left - left / max(step.speed_up or 1, 1)
        drops[step.id], left = drops.get(step.id, 0) + drop, left - drop
    resizing = {one.id for one in kernel.changes if one.resizes}
    estimated = (resizing or set(by_id)) if kernel.estimated_saving_ns else set()
    measured = set(by_id) - estimated
    measured_ns = (kernel.saving_ns or 0) if measured else 0
    shares_ns = _shared(measured_ns, measured, drops) | _shared(
        kernel.whole_saving_ns - measured_ns, estimated, drops
    )
    for rule, steps in by_id.items():
        speed_up = kernel.speed_up if len(by_id) == 1 else math.prod(one.speed_up or 1 for one in steps)
        if speed_up and speed_up >= MIN_GAIN:
            saving_ns = round(shares_ns[rule]) or None
            yield Finding(
                id=rule,
                kernel=kernel.kernel,
                kernel_id=kernel.kernel_id,
                file=steps[0].file,
                line=steps[0].line,
                lines=tuple(sorted({Line(one.file, one.line) for one in steps if one.file and one.line})),
                evidence=" ".join(dict.fromkeys(one.cause for one in steps)),
                change=" ".join(_advice(kernel, steps, speed_up)),
                estimated_saving_ns=saving_ns,
                measured_saving_ns=saving_ns if rule in measured else None,
                speed_up=speed_up,
                patch=kernel.patch,
                origin="replay",
            )


def _shared(saving_ns: int, rules: set[str], drops: Mapping[str, float]) -> dict[str, float]:
    whole = sum(drops[one] for one in rules)
    return {one: saving_ns * (drops[one] / whole if whole else 1 / len(rules)) for one in rules}


def _advice(kernel: TunedKernel, steps: Sequence[Step], speed_up: float) -> Iterator[str]:
    yield from (f"{one.description}." for one in steps[:-1])
    yield f"{steps[-1].description}: {times(speed_up)} as fast, {kernel.compared}."
    if any(one.is_on_host for one in steps) and kernel.options and not kernel.patch_needs_host:
        yield from kernel.host_changes[:1]
    if kernel.doubt_on_sizes and any(one.resizes for one in steps):
        yield kernel.doubt_on_sizes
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
    """They were timed apart and may cure the same, so each claims only what it gains over those before it.

    Those that edit the cause go before build options, which change all the kernel's arithmetic.
    """
    figures = analysis.kernel(kernel.kernel_id)
    shapes = figures.shapes if figures else ()
    left_ns = max(sum(one.steady_ns or one.device_ns or 0 for one in shapes) - kernel.whole_saving_ns, 0)
    if kernel.whole_saving_ns and kernel.speed_up and kernel.speed_up > 1:
        # That saving counts no more than the replay's time, so neither does what is left of the kernel.
        left_ns = min(left_ns, round(kernel.whole_saving_ns / (kernel.speed_up - 1)))
    best = 1.0
    for offer in sorted(kernel.offers, key=lambda one: (one.id == FAST_MATH, -one.speed_up)):
        gain, best = max(1 / best - 1 / offer.speed_up, 0), max(best, offer.speed_up)
        yield Finding(
            id=offer.id,
            kernel=kernel.kernel,
            kernel_id=kernel.kernel_id,
            evidence=offer.cause,
            change=f"{offer.description}: {times(offer.speed_up)} as fast, but it may round differently. "
            f"`clprof tune {offer.tolerance}` takes it.",
            estimated_saving_ns=round(left_ns * gain) or None,
            speed_up=offer.speed_up,
            origin="replay",
        )
