"""Where a splice of a recorded text lies in the file that the application took it from.

White space aside, the file must be part of that text, or hold all of the kernel word for word. A template
that the application fills in may give other kernels too, so it is never patched.
"""

import re
from bisect import bisect_left
from codecs import BOM_UTF8
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from pyanalysis.rebuild.passages import StringLiteral, squeezed, string_literals
from pyanalysis.rebuild.splices import Splice

_VISIBLE = re.compile(rb"[^\s\0]")
_VISIBLE_OR_ESCAPE = re.compile(rb"\\[ntr0\r\n]|\\?(\S)")
_NEEDS_ESCAPING = re.compile(rb"""["'\\]""")


class _Characters:
    """A text's characters but for white space, each with the bytes that spell it."""

    def __init__(self, content: bytes, literals: Sequence[StringLiteral] | None = None) -> None:
        """With `literals`, only those inside them."""
        self.content, self.literals = content, literals

    @cached_property
    def spans(self) -> list[tuple[int, int]]:
        if self.literals is None:
            start = len(BOM_UTF8) * self.content.startswith(BOM_UTF8)
            return [found.span() for found in _VISIBLE.finditer(self.content, start)]
        return [
            found.span()
            for one in self.literals
            for found in (_VISIBLE_OR_ESCAPE if one.has_escapes else _VISIBLE).finditer(
                self.content, one.start, one.end
            )
            if found.lastindex or not one.has_escapes
        ]

    @cached_property
    def text(self) -> bytes:
        if self.literals is None:
            return squeezed(self.content.removeprefix(BOM_UTF8).replace(b"\0", b""))
        return bytes(self.content[end - 1] for _, end in self.spans)

    def count_before(self, offset: int) -> int:
        return bisect_left(self.spans, offset, key=lambda span: span[0])

    def line_length(self, offset: int) -> int:
        line = self.content[self.content.rfind(b"\n", 0, offset) + 1 :].partition(b"\n")[0]
        return len(squeezed(line.replace(b"\0", b"")))

    def indent_at(self, offset: int) -> bytes:
        line = self.content[self.content.rfind(b"\n", 0, offset) + 1 : offset]
        return line.removesuffix(line.lstrip())


@dataclass(frozen=True)
class _Match:
    name: str
    file: _Characters
    shift: int
    """What turns the number of a character of the source into its number in the file."""


@dataclass(frozen=True)
class Placed:
    name: str
    content: bytes
    splice: Splice
    """By the offsets of that file."""
    copies: tuple[str, ...]
    """Other files that hold the same."""


def placed(
    source: bytes,
    splices: Sequence[Splice],
    kernel: tuple[int, int] | None,
    files: Iterable[tuple[str, bytes]],
) -> list[Placed] | None:
    """None unless every splice has its place. `kernel` is the kernel's span in `source`, if it is there."""
    own, wholes = _Characters(source), [(name, _Characters(content)) for name, content in files]
    parts = [
        _Match(name, file, -own.text.index(file.text))
        for name, file in wholes
        if file.text and own.text.count(file.text) == 1
    ]
    edges = [*(kernel or (0, len(source))), *(edge for one in splices for edge in (one.start, one.end))]
    first, last = own.count_before(min(edges)), own.count_before(max(edges))
    word = max(re.findall(rb"\w+", source[min(edges) : max(edges)]), key=len, default=b"")
    likely = [(name, file.content) for name, file in wholes if word in file.content]
    found = []
    for splice in splices:
        is_after = splice.start == splice.end and not _VISIBLE.match(source, splice.start)
        start, end = own.count_before(splice.start), own.count_before(splice.end)
        covering = [
            one for one in parts if 0 <= start - is_after + one.shift < len(one.file.text) >= end + one.shift
        ]
        covering.sort(key=lambda one: -len(one.file.text))
        matches = [one for one in covering if one.file.text == covering[0].file.text]
        matches = matches or _holding(own.text[first:last], first, likely)
        if not matches or (moved := _moved(splice, own, matches[0], start, end, is_after)) is None:
            return None
        found.append(
            Placed(matches[0].name, matches[0].file.content, moved, tuple(one.name for one in matches[1:]))
        )
    return found


def _holding(passage: bytes, first: int, likely: Sequence[tuple[str, bytes]]) -> list[_Match]:
    """The files that hold a passage once, in their strings if they are a host's. They must be copies."""
    views = ((name, _Characters(content, string_literals(name, content))) for name, content in likely)
    matches = [
        _Match(name, one, one.text.index(passage) - first)
        for name, one in views
        if one.text.count(passage) == 1
    ]
    return matches if len({one.file.text for one in matches}) == 1 else []


def _moved(
    splice: Splice, source: _Characters, match: _Match, start: int, end: int, is_after: bool
) -> Splice | None:
    file = match.file
    left = file.spans[start + match.shift - 1][1] if is_after else file.spans[start + match.shift][0]
    right = file.spans[end + match.shift - 1][1] if end > start else left
    text = splice.text
    holder = next((one for one in file.literals or () if one.start <= left <= one.end), None)
    if holder and (right > holder.end or _NEEDS_ESCAPING.search(text)):
        return None
    if holder and not holder.may_break_lines:
        return (
            replace(splice, start=left, end=right, text=text.replace(b"\n", b"\\n"))
            if holder.has_escapes or b"\n" not in text
            else None
        )
    if not holder and b"#" in text and source.line_length(splice.start) > file.line_length(left):
        # The host joins the file's lines, as a macro that makes a string does, so no directive survives.
        return None
    text = text.replace(b"\n" + source.indent_at(splice.start), b"\n" + file.indent_at(left))
    return replace(splice, start=left, end=right, text=text)
