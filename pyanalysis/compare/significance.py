"""Whether two sets of launch times differ by more than times vary anyway.

Launches of one run share its clocks, caches and neighbours, so a million of them say little more about the
next run than a hundred do. The noise is therefore how much stretches of a run differ from each other, and it
does not shrink as launches are added.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import numpy.typing as npt

from pyanalysis.summary.statistics.bimodality import find_modes
from pyanalysis.summary.statistics.histogram import Distribution
from pyanalysis.trace.storage.arrays import Ints

MIN_TIMES = 3
ASSUMED_NOISE = math.log(2)
"""With fewer times than that, only a doubling or a halving counts."""

_STRETCHES = 8
_FASTEST_PERCENT = 5
_MIN_PAIRS = 5
_DEVIATIONS = 2
_DEVIATIONS_OF_FEW = 3
_MAD_TO_DEVIATION = 1.4826
_TREND_STRETCHES = 32
_MIN_TREND_TIMES = 6
_MIN_TREND = math.log(1.25)
_MIN_CORRELATION = 0.9
"""Unrelated runs of six launches reach this about once in 140 times, and longer ones far less often."""
_STRETCH_ENDS = np.arange(1, _STRETCHES) / _STRETCHES

_Floats = npt.NDArray[np.float64]


@dataclass(frozen=True)
class Contrast:
    """A typical launch's time in two runs."""

    old_ns: float
    new_ns: float
    noise: float | None
    """The logarithm of the largest ratio that noise would explain; None if the times are too few."""
    weight: int
    """The launches that it stands for."""

    @property
    def log_ratio(self) -> float:
        return math.log(self.new_ns / self.old_ns)

    @property
    def is_beyond_noise(self) -> bool:
        return self.noise is not None and abs(self.log_ratio) > self.noise


def contrast(old: Ints, new: Ints, weight: int) -> Contrast:
    """Each in order of time. Where both follow one trend, a launch is compared with its counterpart."""
    plain = _as_alike(old, new, weight)
    paired = _along_trend(old, new, weight)
    # Pairs go by a median, so they miss a change in rare heavy launches.
    if paired is None or (plain.is_beyond_noise and not paired.is_beyond_noise):
        return plain
    return min(plain, paired, key=lambda one: one.noise or 0)


def _along_trend(old: Ints, new: Ints, weight: int) -> Contrast | None:
    """A factorisation's launches shrink step by step. That is no noise: only their ratios' spread is."""
    count = min(len(old), len(new))
    if count < _MIN_TREND_TIMES:
        return None
    old, new = np.maximum(old[:count], 1), np.maximum(new[:count], 1)
    was, now = _trend(old), _trend(new)
    if min(np.ptp(was), np.ptp(now)) < _MIN_TREND or np.corrcoef(was, now)[0, 1] < _MIN_CORRELATION:
        return None
    # A pair counts by its expected time, since light launches are mostly overhead.
    trend, ratios = np.exp(was), np.log(new / old)
    shares = np.cumsum(trend) / trend.sum()
    stretches = [own for own in np.split(np.arange(count), shares.searchsorted(_STRETCH_ENDS)) if len(own)]
    if len(stretches) < MIN_TIMES:
        return None
    log_ratio = _weighted_median(ratios, trend)
    spread = _deviation(np.array([_weighted_median(ratios[own], trend[own]) for own in stretches]))
    heavy = trend >= _weighted_median(trend, trend)
    levelled_old, levelled_new = (times[heavy] / trend[heavy] * trend.mean() for times in (old, new))
    noise = _deviations(len(stretches)) * spread + _interference(levelled_old, levelled_new, log_ratio)
    return Contrast(float(trend.mean()), float(trend.mean()) * math.exp(log_ratio), noise, weight)


def _weighted_median(values: _Floats, weights: _Floats) -> float:
    order = np.argsort(values)
    return float(values[order[np.cumsum(weights[order]).searchsorted(weights.sum() / 2)]])


def _deviations(stretches: int) -> int:
    return _DEVIATIONS if stretches >= _STRETCHES else _DEVIATIONS_OF_FEW


def _trend(times: Ints) -> _Floats:
    """The logarithm of each launch's expected time, from the medians of short stretches."""
    stretches = np.array_split(np.arange(len(times)), min(len(times), _TREND_STRETCHES))
    medians = [np.median(times[own]) for own in stretches]
    return np.interp(np.arange(len(times)), [own.mean() for own in stretches], np.log(medians))


def _as_alike(old: Ints, new: Ints, weight: int) -> Contrast:
    """Bimodal times go by their mean, since a median sees only one mode."""
    by_mean = all(find_modes(Distribution.of(times)) for times in (old, new))
    (old_ns, old_spread), (new_ns, new_spread) = (_typical(times, by_mean=by_mean) for times in (old, new))
    fewest = min(len(old), len(new))
    noise = _deviations(fewest) * math.hypot(old_spread, new_spread)
    if not by_mean:
        noise += _interference(old, new, math.log(new_ns / old_ns))
    return Contrast(old_ns, new_ns, noise if fewest >= MIN_TIMES else None, weight)


def _interference(old: Ints | _Floats, new: Ints | _Floats, log_ratio: float) -> float:
    """The part of a change that the fastest launches do not share.

    Other work on the device can delay most of a run's launches, but it leaves a few alone.
    """
    was, now = (max(float(np.percentile(times, _FASTEST_PERCENT)), 1) for times in (old, new))
    shared = math.log(now / was) * math.copysign(1, log_ratio)
    return abs(log_ratio) - min(max(shared, 0), abs(log_ratio))


def combined(parts: Sequence[Contrast]) -> Contrast:
    """Several shapes as one mean launch. Many that ran once show their noise by how their ratios vary."""
    thin = [part for part in parts if part.noise is None]
    if len(thin) >= _MIN_PAIRS:
        ratios = np.array([part.log_ratio for part in thin])
        shared = _DEVIATIONS * _deviation(ratios)
        # One launch that was held up can outweigh all the others, so what only it shows is noise.
        usual = _weighted_median(ratios, np.array([min(one.old_ns, one.new_ns) * one.weight for one in thin]))
        parts = [
            replace(part, noise=max(shared, abs(part.log_ratio - usual))) if part.noise is None else part
            for part in parts
        ]
    weight = sum(part.weight for part in parts)
    weights = [max(part.old_ns, part.new_ns) * part.weight for part in parts]
    noises = [ASSUMED_NOISE if part.noise is None else part.noise for part in parts]
    unknown = sum(one for one, part in zip(weights, parts, strict=True) if part.noise is None)
    return Contrast(
        old_ns=sum(part.old_ns * part.weight for part in parts) / weight,
        new_ns=sum(part.new_ns * part.weight for part in parts) / weight,
        noise=None if 2 * unknown > sum(weights) else float(np.average(noises, weights=weights)),
        weight=weight,
    )


def _typical(times: Ints, *, by_mean: bool) -> tuple[float, float]:
    """With the standard deviation of its logarithm between stretches of the run."""

    def middle(values: Ints) -> float:
        return max(float(values.mean() if by_mean else np.median(values)), 1)

    stretches = np.array([middle(part) for part in np.array_split(times, min(len(times), _STRETCHES))])
    typical = float(np.median(stretches)) if by_mean else middle(times)
    return typical, _deviation(np.log(stretches))


def _deviation(values: _Floats) -> float:
    """Estimated so that one wild value does not move it."""
    return _MAD_TO_DEVIATION * float(np.median(np.abs(values - np.median(values))))
