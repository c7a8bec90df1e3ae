"""Declared figures and per-line figures in words, as all the renderers show them."""

from collections.abc import Iterator, Mapping

from pyanalysis.profile.accesses import LineFigures
from pyanalysis.profile.figure import Origin, Reading
from pyanalysis.profile.instructions import InstructionCounts
from pyanalysis.profile.profile import Profile
from pyanalysis.profile.source_lines import is_reformatted
from pyanalysis.sections import FIGURES
from pyanalysis.text import UNKNOWN, count, share

_GOOD, _FAIR = 0.8, 0.5


def is_telling(profile: Profile, key: str) -> bool:
    """`latency` says only that neither roof is near, and beside the bottleneck it would read as a cause."""
    return (key, profile.figures[key].value) != ("bound", "latency")


def grade(score: float | None) -> str:
    """`good`, `fair` or `poor`, for a fraction of which more is better."""
    return "" if score is None else "good" if score >= _GOOD else "fair" if score >= _FAIR else "poor"


def spell(readings: Mapping[str, Reading], key: str) -> str:
    return FIGURES[key].spell(readings[key].value, readings[key].mark) if key in readings else UNKNOWN


def line_origins(profile: Profile) -> Iterator[tuple[str, Origin]]:
    """Where a listing's counts come from, as clauses of one sentence."""
    sampled = profile.sampled_fraction or 1
    basis = f"{share(sampled, 1)} of the addresses" if sampled < 1 else "every address"
    is_compiled = has_compiled_lines(profile)
    if profile.instructions_by_line:
        yield f"instructions{' and efficiency' * is_compiled} are counted in the compiled code", "replay"
    if profile.totals:
        counts = "the other counts" if profile.instructions_by_line else "counts"
        yield f"{counts} are exact, as the source is written", "replay"
        yield (
            f"{'bank conflicts and divergence are' if is_compiled else 'the rest is'} modelled from {basis}",
            "model",
        )


def has_compiled_lines(profile: Profile) -> bool:
    return any(access.basis == "compiled" for access in profile.lines)


def instruction_words(counts: InstructionCounts) -> str:
    """The kinds that it has, the most frequent first, and the lanes that ran them."""
    total = sum(counts.by_kind.values())
    kinds = sorted((item for item in counts.by_kind.items() if item[1]), key=lambda item: -item[1])
    shares = ", ".join(f"{kind} {share(number, total)}" for kind, number in kinds)
    return f"{count(total, 'instruction')} of {counts.active_lanes:.3g} lanes: {shares}"


def why_no_request(access: LineFigures) -> str | None:
    if access.requests != 0:
        return None
    if access.basis == "compiled":
        return "the compiler has removed it, moved it or merged it with another"
    return "it shares a request with a neighbouring access"


def source_note(profile: Profile) -> str | None:
    if not any(map(is_reformatted, profile.sources)):
        return None
    return (
        "it was generated, and is shown with other line breaks; `clprof extract` writes it with these lines"
    )


def access_faults(profile: Profile, access: LineFigures) -> Iterator[str]:
    """What an access costs beyond the least that it could."""
    if access.is_wasteful and access.bank_conflict_ways:
        yield f"{access.bank_conflict_ways:.3g}-way bank conflict"
    elif access.is_wasteful:
        unit = profile.coalescing.transaction_name if profile.coalescing else "transaction"
        yield f"{access.needed_per_request:.3g} {unit}s where {access.fewest_per_request:.3g} would do"
    if (access.requests_per_wave or 1) > 1 and access.basis == "source":
        yield f"split into {access.requests_per_wave} requests by its width or alignment"
