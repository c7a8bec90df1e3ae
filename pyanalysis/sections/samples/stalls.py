"""Charge each of a GPU's stalls to its cause.

A sample falls on the instruction that a wave cannot yet issue. What it waits for ran earlier: each slow
instruction raises one of six scoreboards until it ends, and one that needs its result names that scoreboard.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise

from pyanalysis.counters.names import STALL_REASONS
from pyanalysis.sections.samples import sass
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
    flow = _Flow(code)
    for one in code:
        for reason, count in one.own.items():
            causes = flow.causes(one, reason) or [one]
            whole, given, so_far = sum(map(flow.weight, causes)), 0, 0.0
            for cause in causes:
                so_far += flow.weight(cause)
                share = round(count * so_far / whole) - given
                cause.charged[_reason(reason, cause)] += share
                given += share


def _reason(vendors: str | None, cause: Sampled) -> str:
    """The hardware's reasons each cover several units, which the instruction tells apart."""
    reason, unit = _REASONS.get(vendors or "", "other"), sass.unit(cause.text)
    if reason not in _MEMORY_REASONS or unit in ("global-memory", "local-memory"):
        return reason
    if unit in ("special", "double"):
        return "busy-arithmetic" if reason.startswith("busy") else "dependency"
    if unit in ("atomic", "private-memory", "image", "constant-memory"):
        return unit
    return reason if "global" in reason else "dependency"


def _waits_for(one: Sampled, scoreboard: int) -> bool:
    return bool((one.control or 0) >> _WAIT_SHIFT + scoreboard & 1)


def _raises(one: Sampled, scoreboard: int) -> bool:
    fields = () if one.control is None else (one.control >> _WRITE_SHIFT, one.control >> _READ_SHIFT)
    return any(field & 7 == scoreboard for field in fields)


class _Flow:
    """Which instructions can run just before which, and how often each runs."""

    def __init__(self, code: Sequence[Sampled]) -> None:
        self._before: defaultdict[Sampled, list[Sampled]] = defaultdict(list)
        by_address = {one.address: one for one in code}
        for one, following in pairwise(code):
            # A wave that waits for its last stores stands at the endless loop after EXIT.
            if sass.falls_through(one.text) or sass.target(following.text) == following.address:
                self._before[following].append(one)
        jumps = [(one, by_address[to]) for one in code if (to := sass.target(one.text)) in by_address]
        for jump, target in jumps:
            self._before[target].append(jump)
        ends, starts = {jump for jump, _ in jumps}, {target for _, target in jumps}
        blocks = [list(code[:1])]
        for previous, one in pairwise(code):
            if previous in ends or one in starts:
                blocks.append([])
            blocks[-1].append(one)
        self._weights: dict[Sampled, float] = {}
        for block in filter(None, blocks):
            issued = sum(one.own["selected"] for one in block)
            self._weights |= dict.fromkeys(block, (max(issued, 0) + _RARE) / len(block))

    def weight(self, one: Sampled) -> float:
        return self._weights[one]

    def causes(self, one: Sampled, reason: str | None) -> list[Sampled]:
        """What an instruction waits for; nothing if that is the instruction itself, or cannot be told."""
        if reason in ("long_scoreboard", "short_scoreboard"):
            pending = {each for board in range(_SCOREBOARDS) for each in self._pending(one, board)}
            causes = [each for each in pending if sass.passes_l1(each.text) == (reason == "long_scoreboard")]
        elif reason == "barrier":
            causes = self._nearest(one, lambda each: sass.opcode(each.text) == "BAR")
        elif reason == "drain":
            causes = self._nearest(one, lambda each: sass.is_store(each.text) and sass.passes_l1(each.text))
        else:
            return []
        return sorted(causes, key=lambda each: each.address)

    def _pending(self, one: Sampled, scoreboard: int) -> list[Sampled]:
        # DEPBAR holds up the next instruction until a scoreboard has fallen far enough.
        partly = (f"DEPBAR.LE SB{scoreboard}" in (each.text or "") for each in (one, *self._before[one]))
        if not (_waits_for(one, scoreboard) or any(partly)):
            return []
        reached = self._back_to(one, lambda each: _waits_for(each, scoreboard))
        return [each for each in reached if _raises(each, scoreboard)]

    def _nearest(self, one: Sampled, is_wanted: Callable[[Sampled], bool]) -> list[Sampled]:
        return list(filter(is_wanted, self._back_to(one, is_wanted)))

    def _back_to(self, one: Sampled, stops: Callable[[Sampled], bool]) -> Iterable[Sampled]:
        """All that can run before it, as far back as the first instruction on each way that `stops`."""
        reached: set[Sampled] = set()
        waiting = list(self._before[one])
        while waiting:
            if (each := waiting.pop()) not in reached:
                reached.add(each)
                waiting += [] if stops(each) else self._before[each]
        return reached
