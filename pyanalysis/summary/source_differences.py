"""Where the sources of kernels of one name part from each other, as short quotations."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from os.path import commonprefix

from pyanalysis.grouping import grouped
from pyanalysis.text import decode, shortened

_CONTEXT = re.compile(r"(?:[^\w\s]{1,2} ?|\b\w+ )?[\w.]*$")
"""The start of the word that differs, and the sign or the short word before it."""
_MAX_CONTEXT, _MAX_QUOTED = 10, 20
_COMMENT_STARTS = (b"//", b"/*", b"* ")


@dataclass(frozen=True)
class _Source:
    index: int
    texts: list[bytes]
    """Its lines that are not blank, with single spaces."""
    numbers: list[int | None]
    """None for the lines of any file but the first."""

    def text(self, row: int) -> str:
        return decode(self.texts[row]) if row < len(self.texts) else ""

    def quotation(self, row: int, start: int) -> str:
        if row >= len(self.texts):
            return "no more lines"
        place = f"line {self.numbers[row]}" if self.numbers[row] else "included"
        return f"{place}: {shortened(self.text(row)[start:].strip(), _MAX_QUOTED) or 'ends'}"


def differences(name: str, files_by_source: Sequence[Sequence[bytes]]) -> list[list[str]]:
    """For each source, its first difference from the others, then from those that share that, and so on."""
    quotations: list[list[str]] = [[] for _ in files_by_source]
    sources = [_read(index, files, name) for index, files in enumerate(files_by_source) if files]
    pending = [(sources, 0)]
    while pending:
        alike, reached = pending.pop()
        rows = enumerate(zip_longest(*(one.texts[reached:] for one in alike)), reached)
        row = next((row for row, texts in rows if len(set(texts)) > 1), None)
        if row is None:
            continue
        shared = commonprefix([one.text(row) for one in alike])  # noqa: RUF071 (these are no paths)
        context = _CONTEXT.search(shared, max(len(shared) - _MAX_CONTEXT, 0))
        start = len(shared) - len(context[0] if context else "")
        for one in alike:
            quotations[one.index].append(one.quotation(row, start))
        parts = grouped((one.text(row)[: start + _MAX_QUOTED - 1], one) for one in alike).values()
        pending += [(part, row) for part in parts if 1 < len(part) < len(alike)]
    return quotations


def _read(index: int, files: Sequence[bytes], name: str) -> _Source:
    """From the kernel's own name on, then from the top, then the comments: the first difference says most."""
    lines = list(_lines(files))
    heading = re.compile(rb"\b%s ?\(" % re.escape(name.encode(errors="replace")))
    first = next((row for row, (text, _) in enumerate(lines) if heading.search(text)), 0)
    lines = sorted(lines[first:] + lines[:first], key=lambda line: line[0].startswith(_COMMENT_STARTS))
    return _Source(index, [text for text, _ in lines], [number for _, number in lines])


def _lines(files: Sequence[bytes]) -> Iterator[tuple[bytes, int | None]]:
    for place, content in enumerate(files):
        for number, line in enumerate(content.rstrip(b"\0").splitlines(), 1):
            if words := line.split():
                yield b" ".join(words), None if place else number
