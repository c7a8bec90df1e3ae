"""Declared figures and per-line figures in words, as all the renderers show them."""

from collections.abc import Iterator, Mapping

from pyanalysis.profile.accesses import LineFigures
from pyanalysis.profile.figure import Reading
from pyanalysis.profile.profile import Profile
from pyanalysis.sections import FIGURES
from pyanalysis.text import UNKNOWN

_GOOD, _FAIR = 0.8, 0.5


def grade(score: float | None) -> str:
    """`good`, `fair` or `poor`, for a fraction of which more is better."""
    return "" if score is None else "good" if score >= _GOOD else "fair" if score >= _FAIR else "poor"


def spell(readings: Mapping[str, Reading], key: str) -> str:
    return FIGURES[key].spell(readings[key].value, readings[key].mark) if key in readings else UNKNOWN


def access_faults(profile: Profile, access: LineFigures) -> Iterator[str]:
    """What an access costs beyond the least that it could."""
    if access.is_wasteful and access.bank_conflict_ways:
        yield f"{access.bank_conflict_ways:.3g}-way bank conflict"
    elif access.is_wasteful:
        unit = profile.coalescing.transaction_name if profile.coalescing else "transaction"
        yield f"{access.needed_per_request:.3g} {unit}s where {access.fewest_per_request:.3g} would do"
    if (access.requests_per_wave or 1) > 1:
        yield f"split into {access.requests_per_wave} requests by its width or alignment"
