"""The components of a vector that an access names. Clang loads the whole vector for `v[i].x`."""

import re

_SELECTOR = rb"(?:\.|->)\s*(?:([xyzw]{1,4})|([rgba]{1,4})|[sS]([0-9a-fA-F]{1,16}))\s*\Z"
_DIGITS = (b"xyzw", b"rgba", b"0123456789abcdef")
_POSTFIX = re.compile(rb"[\w.]|->")


def assigned(line: bytes, column: int) -> set[int] | None:
    """For the assignment whose operator is at that column. None if the source names no components."""
    return _named_last(line[: max(column - 1, 0)])


def read(line: bytes, column: int) -> set[int] | None:
    """For the expression that starts at that column, or for the left side of the `+=` there."""
    start = end = max(column - 1, 0)
    depth = 0
    while end < len(line):
        letter, step = line[end : end + 1], _POSTFIX.match(line, end)
        if not depth and not step and letter not in b"([":
            break
        depth += (letter in b"([") - (letter in b")]")
        end = step.end() if step else end + 1
    return _named_last(line[start:end]) if end > start else assigned(line, column)


def _named_last(text: bytes) -> set[int] | None:
    found = re.search(_SELECTOR, text)
    # In `v.hi.x`, the last selector counts from the middle of the vector.
    if found is None or not found.lastindex or _is_selection(text[: found.start()]):
        return None
    return {_DIGITS[found.lastindex - 1].index(letter) for letter in found[found.lastindex].lower()}


def _is_selection(text: bytes) -> bool:
    return bool(re.search(rb"(?:\.|->)\s*(?:hi|lo|even|odd)\s*\Z|" + _SELECTOR, text.rstrip(b") \t")))
