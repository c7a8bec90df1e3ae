"""Kernels' names with their builds, in the width that a table's column has."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from pyanalysis.text import shortened

_MIN_WIDTH = 10


@dataclass(frozen=True)
class Name:
    kernel: str
    marks: str
    """In brackets, what tells it from its namesakes."""
    under: str = ""
    """The marks in full, for a line of their own, if they had to be cut."""


def fitted(entries: Sequence[tuple[str, str | None, str]], room: int) -> list[Name]:
    """An entry is a kernel's name, its marks and its id. Rows that would read alike show the id first."""
    names = [_fitted(kernel, marks or "", room) for kernel, marks, _ in entries]
    alike = Counter((one.kernel, one.marks) for one in names)
    return [
        _fitted(kernel, marks, room, f"{key[:6]} ") if marks and alike[one.kernel, one.marks] > 1 else one
        for one, (kernel, marks, key) in zip(names, entries, strict=True)
    ]


def _fitted(kernel: str, marks: str, room: int, first: str = "") -> Name:
    """The name gives way to the marks."""
    if not marks:
        return Name(kernel, "")
    kernel = shortened(kernel, max(room - len(f" ({first}{marks})"), _MIN_WIDTH))
    shown = shortened(first + marks, max(room - len(f"{kernel} ()"), _MIN_WIDTH))
    return Name(kernel, f" ({shown})", "" if marks.removesuffix(" …") in shown else marks)
