"""Charge each of a GPU's stalls to its cause.

A sample falls on the instruction that a wave cannot yet issue. What it waits for ran earlier: each slow
instruction raises one of six scoreboards until it ends, and one that needs its result names that scoreboard.
"""

from collections.abc import Callable, Sequence

from pyanalysis.counters.names import STALL_REASONS
from pyanalysis.sections.samples import sass
from pyanalysis.sections.samples.flow import Flow
from pyanalysis.sections.samples.sampled import Sampled

_REASONS = {name: reason for reason, names in STALL_REASONS.items() for name in names} | {
    "selected": "issuing",
    "not_selected": "ready",
    "dispatch_stall": "busy-arithmetic",
    "branch_resolving": "branch",
    "imc_miss": "constant-memory",
    "tex_throttle": "busy-global-memory",
    "drain": "global-memory",
    "membar": "fence",
}
_MEMORY_REASONS = ("global-memory", "local-memory", "busy-global-memory", "busy-local-memory")
_SCOREBOARDS = 6
_WRITE_SHIFT, _READ_SHIFT, _WAIT_SHIFT = 5, 8, 11
_RARE = 1e-3
"""The weight of code that no sample found issuing, beside code where one did."""


def charge(code: Sequence[Sampled]) -> None:
    """Fills in `charged`. The instructions are in the order of their addresses."""
    flow = Flow(code)
    weights: dict[Sampled, float] = {}
    for block in flow.blocks:
        issued = sum(one.own["selected"] for one in block)
        weights |= dict.fromkeys(block, (max(issued, 0) + _RARE) / len(block))
    for one in code:
        for reason, count in one.own.items():
            found = _causes(flow, one, reason)
            causes = found or [one]
            whole, given, so_far = sum(weights[cause] for cause in causes), 0, 0.0
            for cause in causes:
                so_far += weights[cause]
                share = round(count * so_far / whole) - given
                cause.charged[_reason(reason, cause, is_found=bool(found))] += share
                given += share


def _reason(vendors: str | None, cause: Sampled, *, is_found: bool) -> str:
    """The hardware's reasons each cover several units, which the instruction tells apart."""
    reason, unit = _REASONS.get(vendors or "", "other"), sass.unit(cause.text)
    if reason not in _MEMORY_REASONS:
        return reason
    is_queued = reason.startswith("busy")
    # An instruction that waits for an unknown one says nothing of that one's unit.
    if not (is_found or is_queued):
        return reason if reason == "global-memory" else "dependency"
    if unit in ("global-memory", "local-memory"):
        return "busy-" * is_queued + unit
    if unit in ("atomic", "private-memory", "image", "constant-memory"):
        return unit
    if unit in ("special", "double"):
        return "busy-arithmetic" if is_queued else "dependency"
    return reason if "global" in reason else "dependency"


def _waits_for(one: Sampled, scoreboard: int) -> bool:
    return bool((one.control or 0) >> _WAIT_SHIFT + scoreboard & 1)


def _raises(one: Sampled, scoreboard: int) -> bool:
    control = one.control
    return control is not None and scoreboard in (control >> _WRITE_SHIFT & 7, control >> _READ_SHIFT & 7)


def _causes(flow: Flow[Sampled], one: Sampled, reason: str | None) -> list[Sampled]:
    """What an instruction waits for; nothing if that is the instruction itself, or cannot be told."""
    if reason in ("long_scoreboard", "short_scoreboard"):
        pending = {each for board in range(_SCOREBOARDS) for each in _pending(flow, one, board)}
        causes = (each for each in pending if sass.passes_l1(each.text) == (reason == "long_scoreboard"))
        return sorted(causes, key=lambda each: each.address)
    if reason == "barrier":
        return _nearest(flow, one, lambda each: sass.is_barrier(each.text))
    if reason == "drain":
        return _nearest(flow, one, lambda each: sass.is_store(each.text) and sass.passes_l1(each.text))
    return []


def _pending(flow: Flow[Sampled], one: Sampled, scoreboard: int) -> list[Sampled]:
    # DEPBAR holds up the next instruction until a scoreboard has fallen far enough.
    partly = (f"DEPBAR.LE SB{scoreboard}" in (each.text or "") for each in (one, *flow.just_before(one)))
    if not (_waits_for(one, scoreboard) or any(partly)):
        return []
    reached = flow.back_to(one, lambda each: _waits_for(each, scoreboard))
    return [each for each in reached if _raises(each, scoreboard)]


def _nearest(flow: Flow[Sampled], one: Sampled, is_wanted: Callable[[Sampled], bool]) -> list[Sampled]:
    return list(filter(is_wanted, flow.back_to(one, is_wanted)))
