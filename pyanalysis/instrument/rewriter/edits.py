"""Changes to a text by byte offset, which never move a line."""

from bisect import bisect_left, bisect_right, insort
from typing import NamedTuple

_SUFFIX, _INSERTION, _PREFIX, _REPLACEMENT = range(4)


class _Edit(NamedTuple):
    """The fields before `text` order the edits at one offset."""

    offset: int
    role: int
    nesting: int
    sequence: int
    text: str
    removed: int = 0


class Edits:
    def __init__(self, text: bytes) -> None:
        self._text = text
        self._edits: list[_Edit] = []
        self._essential: list[_Edit] = []

    def wrap(self, span: tuple[int, int], prefix: str, suffix: str = "", *, innermost: bool = False) -> None:
        """Adds text around a span.

        Of two wraps of one span, the later goes outside, unless it is to be `innermost`.
        """
        start, end = span
        sequence = -1 if innermost else len(self._edits)
        self._edits.append(_Edit(start, _PREFIX, -end, -sequence, prefix))
        self._edits.append(_Edit(end, _SUFFIX, -start, sequence, suffix))

    def insert(self, offset: int, text: str, essential: bool = False) -> None:
        """Add text between the wraps that end and start at `offset`. `plain` keeps essential text."""
        edit = _Edit(offset, _INSERTION, 0, len(self._edits), text)
        self._edits.append(edit)
        if essential:
            insort(self._essential, edit)

    def replace(self, span: tuple[int, int], text: str) -> None:
        start, end = span
        kept_lines = "\n" * self._text.count(b"\n", start, end)
        self._edits.append(_Edit(start, _REPLACEMENT, 0, len(self._edits), text + kept_lines, end - start))

    def plain(self, span: tuple[int, int]) -> str:
        """A copy of an expression, on one line, that records nothing."""
        first = bisect_right(self._essential, span[0], key=lambda edit: edit.offset)
        last = bisect_left(self._essential, span[1], key=lambda edit: edit.offset)
        return (
            self._apply(span, self._essential[first:last]).decode(errors="surrogateescape").replace("\n", " ")
        )

    def result(self) -> bytes:
        return self._apply((0, len(self._text)), sorted(self._edits))

    def _apply(self, span: tuple[int, int], edits: list[_Edit]) -> bytes:
        position, end = span
        pieces = []
        for edit in edits:
            pieces += [self._text[position : edit.offset], edit.text.encode(errors="surrogateescape")]
            position = max(position, edit.offset + edit.removed)
        return b"".join([*pieces, self._text[position:end]])
