"""Which stretches of a profile's source a listing shows."""

from collections.abc import Collection, Sequence

from pyanalysis.profile.accesses import FunctionLines
from pyanalysis.profile.profile import Profile

_LONGEST_QUIET_STRETCH = 24
_CONTEXT_LINES = 3


def stretches(profile: Profile, marked: Collection[tuple[str, int]]) -> dict[str, list[range]]:
    """By file: the kernel, the functions that have marked lines, and the context of any other such line."""
    numbers: dict[str, set[int]] = {function.file: set() for function in profile.functions[:1]}
    for file, number in marked:
        numbers.setdefault(file, set()).add(number)
    found = {}
    for file, own in numbers.items():
        functions = [
            one
            for one in profile.functions
            if one.file == file
            and (one is profile.functions[0] or any(one.first_line <= n <= one.last_line for n in own))
        ]
        found[file] = _in_file(functions, own, len(profile.sources.get(file, ())))
    return found


def _in_file(functions: Sequence[FunctionLines], marked: Collection[int], length: int) -> list[range]:
    """The functions' lines, less long stretches with no figures, such as code that `#if` leaves out."""
    edges = [number for function in functions for number in (function.first_line, function.last_line)]
    found: list[range] = []
    for number in sorted({*edges, *marked}):
        around = next((one for one in functions if one.first_line <= number <= one.last_line), None)
        first, last = (
            (around.first_line, around.last_line) if around else (min(number, 1), max(length, number))
        )
        start, stop = max(number - _CONTEXT_LINES, first), min(number + _CONTEXT_LINES, last) + 1
        # Where the function is unknown, a gap may hold other kernels.
        quiet = _LONGEST_QUIET_STRETCH if around else _CONTEXT_LINES
        if found and first < found[-1].stop and start - found[-1].stop <= quiet:
            earlier = found.pop()
            start, stop = earlier.start, max(stop, earlier.stop)
        found.append(range(start, stop))
    return found
