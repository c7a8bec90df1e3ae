"""How much faster a variant is, from times that were taken by turns, and whether that could be luck."""

import math
from collections.abc import Sequence
from statistics import median

MIN_GAIN = 1.03
"""Two builds of one source differ by a percent or two, with where their code lies."""
MIN_ROUNDS_TO_CONFIRM = 9
"""The fewest with which winning every round is rarer than `_MAX_CHANCE`."""

_MAX_CHANCE = 0.002
_WINNING_RATIO = 1.02
_FASTEST_PART = 8


def gain(base_ns: Sequence[int], variant_ns: Sequence[int]) -> float | None:
    """The lower of two estimates: the median over the rounds, and the ratio of the fastest passes.

    Other work on the machine can delay most passes of one variant, but it never speeds one up.
    """
    if (typical := typical_gain(base_ns, variant_ns)) is None:
        return None
    rounds = min(len(base_ns), len(variant_ns))
    before, after = (sorted(ns[:rounds])[rounds // _FASTEST_PART] for ns in (base_ns, variant_ns))
    return min(typical, before / after)


def typical_gain(base_ns: Sequence[int], variant_ns: Sequence[int]) -> float | None:
    """The median over the rounds alone, for when the delays are part of what is measured."""
    return median(ratios) if (ratios := _ratios(base_ns, variant_ns)) else None


def is_confirmed(base_ns: Sequence[int], variant_ns: Sequence[int]) -> bool:
    """It holds only for times that did not choose the variant."""
    return min(len(base_ns), len(variant_ns)) >= MIN_ROUNDS_TO_CONFIRM and is_faster(base_ns, variant_ns)


def is_faster(base_ns: Sequence[int], variant_ns: Sequence[int]) -> bool:
    """A sign test, which assumes nothing about the noise. Of too few rounds for it, all must be won."""
    ratios = _ratios(base_ns, variant_ns)
    wins = sum(ratio > _WINNING_RATIO for ratio in ratios)
    chance = sum(math.comb(len(ratios), more) for more in range(wins, len(ratios) + 1)) / (1 << len(ratios))
    return (chance <= _MAX_CHANCE or wins == len(ratios)) and (gain(base_ns, variant_ns) or 0) >= MIN_GAIN


def _ratios(base_ns: Sequence[int], variant_ns: Sequence[int]) -> list[float]:
    return [before / after for before, after in zip(base_ns, variant_ns, strict=False)]
