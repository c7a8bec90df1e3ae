"""The models beside the hardware's totals, which overrule them."""

from dataclasses import replace
from typing import Any

from pyanalysis.profile.accesses import LineFigures
from pyanalysis.profile.counters import Comparison, HardwareFigures
from pyanalysis.profile.profile import Profile
from pyanalysis.text import percent

_SECTOR_TOLERANCE = 0.05
_CONFLICT_TOLERANCE = 0.1
"""A share of the conflicts or the requests, whichever are more.

The hardware counts some that no address causes.
"""


def compare(hardware: HardwareFigures, profile: Profile) -> tuple[Comparison, ...]:
    """The model beside the hardware. `profile` must be modelled for the device's own architecture."""
    if hardware.disturbed:
        return ()
    return (*_compare_sectors(hardware, profile), *_compare_conflicts(hardware, profile))


def _compare_sectors(hardware: HardwareFigures, profile: Profile) -> tuple[Comparison, ...]:
    model, measured = profile.coalescing, hardware.global_sectors
    if model is None or not measured:
        return ()
    parts = [
        (model.load_transactions, model.load_efficiency),
        (model.store_transactions, model.store_efficiency),
        (model.other_transactions, model.other_efficiency),
    ]
    modelled = sum(sectors for sectors, _ in parts)
    used = sum(sectors * (efficiency or 0) for sectors, efficiency in parts)
    agrees = abs(modelled - measured) <= _SECTOR_TOLERANCE * measured
    message = None if agrees else _why_sectors_differ(modelled, measured, profile)
    sectors = Comparison("sectors", modelled, measured, agrees, message, model.basis)
    # Above 100%, it would be the efficiency of requests that the hardware never saw.
    if not modelled or used > (1 + _SECTOR_TOLERANCE) * measured:
        return (sectors,)
    return sectors, Comparison(
        "coalescing_efficiency", used / modelled, min(used / measured, 1), agrees, None, model.basis
    )


def _why_sectors_differ(modelled: int, measured: int, profile: Profile) -> str:
    if profile.coalescing and profile.coalescing.basis == "compiled":
        cause = (
            "The assembler may keep a loaded value in a register, and a race changes the work each time. "
            "The per-line figures are scaled down to match."
            if modelled > measured
            else "A race, or code that relies on lockstep, does other work each time."
        )
        return f"The hardware moved {measured:,} sectors, and {modelled:,} were counted in the code. {cause}"
    if modelled > measured:
        return (
            f"The hardware moved {percent(1 - measured / modelled)} fewer sectors than the model. "
            "The compiler probably keeps values in registers or merges accesses, "
            "so the per-line figures are scaled down to match."
        )
    cause = (
        "Some accesses could not be counted"
        if profile.uncounted
        else "The compiler probably splits accesses, or library functions make their own"
    )
    return f"The hardware moved {measured - modelled:,} more sectors than the model. {cause}."


def _compare_conflicts(hardware: HardwareFigures, profile: Profile) -> tuple[Comparison, ...]:
    banks, measured = profile.banks, hardware.bank_conflicts
    if banks is None or measured is None or not banks.requests:
        return ()
    modelled = banks.conflicts
    agrees = abs(modelled - measured) <= _CONFLICT_TOLERANCE * max(banks.requests, measured)
    message = (f"The hardware counted {measured:,} bank conflicts and the model {modelled:,}. ") + (
        "The compiler probably widens local accesses, so the per-line figures are scaled down to match."
        if measured < modelled
        else "The counter also includes clashes with traffic from global memory."
    )
    return (Comparison("bank_conflicts", modelled, measured, agrees, None if agrees else message),)


def overruled(profile: Profile) -> Profile:
    """Where the hardware counted less than was modelled, every line gets the same share of its own count.

    Where it counted more, no line can be blamed for the rest.
    """
    scales = {
        one.figure: one.hardware / one.model
        for one in profile.comparisons
        if not one.agrees and one.hardware < one.model
    }
    if (scale := scales.get("bank_conflicts")) is not None and (banks := profile.banks):
        loads, stores = round(banks.load_conflicts * scale), round(banks.store_conflicts * scale)
        profile = replace(
            profile,
            banks=replace(banks, load_conflicts=loads, store_conflicts=stores, origin="hardware"),
            lines=tuple(_with_fewer_conflicts(line, scale) for line in profile.lines),
        )
    if (scale := scales.get("sectors")) is not None and (whole := profile.coalescing):
        fields = (
            "load_transactions",
            "store_transactions",
            "other_transactions",
            "load_requests",
            "store_requests",
        )
        profile = replace(
            profile,
            coalescing=replace(whole, **_scaled(whole, fields, scale)),
            lines=tuple(_with_fewer_sectors(line, scale) for line in profile.lines),
        )
    return profile


def _scaled(figures: object, fields: tuple[str, ...], scale: float) -> dict[str, Any]:
    return {name: round(value * scale) for name in fields if (value := getattr(figures, name))}


def _with_fewer_conflicts(line: LineFigures, scale: float) -> LineFigures:
    if not line.bank_conflict_ways:
        return line
    ways = 1 + (line.bank_conflict_ways - 1) * scale
    return replace(line, bank_conflict_ways=ways, **_scaled(line, ("bank_conflicts",), scale))


def _with_fewer_sectors(line: LineFigures, scale: float) -> LineFigures:
    fields = ("requests", "transactions", "excess_transactions")
    return replace(line, **_scaled(line, fields, scale)) if line.transactions else line
