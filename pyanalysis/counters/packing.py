"""Pack counters into the fewest passes, knowing only how many passes any set of them would take."""

from collections.abc import Callable, Sequence
from functools import cache

_MAX_STEPS = 200
"""How many more times the search may ask, once it has any packing."""


def pack(counters: Sequence[str], passes_for: Callable[[frozenset[str]], int]) -> list[tuple[str, ...]]:
    """Group counters, each of which fits a pass alone, into passes.

    The first packing tried is first-fit. The search then backtracks until it has as few passes as the
    vendor's own scheduler, which may split a counter between passes, or until it runs out of steps.
    """
    if not counters:
        return []
    ask = cache(passes_for)
    floor = ask(frozenset(counters))
    best = [frozenset([counter]) for counter in counters]
    steps_left: int | None = None

    def search(placed: int, passes: list[frozenset[str]]) -> None:
        nonlocal best, steps_left
        if placed == len(counters):
            best, steps_left = passes, _MAX_STEPS if steps_left is None else steps_left
            return
        for index, members in enumerate([*passes, frozenset[str]()]):
            if steps_left is not None:
                steps_left -= 1
                if steps_left < 0 or len(best) <= max(floor, len(passes), index + 1):
                    return
            joined = members | {counters[placed]}
            if not members or ask(joined) == 1:
                search(placed + 1, [*passes[:index], joined, *passes[index + 1 :]])

    search(0, [])
    return [tuple(counter for counter in counters if counter in members) for members in best]
