"""Give generated source one statement a line, and indent it. Only white space changes."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from pyanalysis.rebuild.tokens import Token, movable_tokens, moved
from pyanalysis.trace.sources import RecordedUnit

_WIDTH = 90
_INDENT = b"    "
_MAX_INDENTS = 12
_UNREADABLE_WIDTH = 200
_MIN_LINES = 8
"""Fewer can be read however they are laid out."""
_MAX_SPACED_SHARE = 0.1
_OPENS_TYPE = re.compile(rb"(?:typedef |do$|(?:struct|union|enum)\b[^()]*$)")


def reformatted(unit: RecordedUnit) -> RecordedUnit | None:
    """None for a source that is readable as it is, or that cannot be changed safely."""
    tokens = movable_tokens(unit)
    code = [token for token in tokens if token.kind == "code"]
    is_scattered = _has_a_word_a_line(code)
    if is_scattered or _is_crowded(code):
        layout = _Layout(_WIDTH, keeps_breaks=not is_scattered)
    elif _is_unindented(code):
        layout = _Layout(_UNREADABLE_WIDTH, keeps_breaks=True)
    else:
        return None
    for token in tokens:
        layout.add(token)
    source = b"\n".join(layout.lines).lstrip(b"\n") + b"\n"
    return None if source == unit.source else moved(unit, tokens, source)


def _has_a_word_a_line(code: Sequence[Token]) -> bool:
    lines = {token.line for token in code}
    spaced = {token.line for token in code if token.gap and b"\n" not in token.gap}
    return (
        len(lines) >= _MIN_LINES and len(spaced) < _MAX_SPACED_SHARE * len(lines) and not _has_indents(code)
    )


def _is_crowded(code: Sequence[Token]) -> bool:
    """Whether most of the code is on very long lines. A long table of numbers does not count."""
    widths: Counter[int] = Counter()
    for token in code:
        widths[token.line] += len(token.text) + (0 if b"\n" in token.gap else len(token.gap))
    with_code = {token.line for token in code if token.text == b"("}
    crowded = sum(widths[line] for line in with_code if widths[line] > _UNREADABLE_WIDTH)
    return crowded > widths.total() / 2


def _is_unindented(code: Sequence[Token]) -> bool:
    return len({token.line for token in code if token.text == b";"}) >= _MIN_LINES and not _has_indents(code)


def _has_indents(code: Sequence[Token]) -> bool:
    """A space that a stripped comment left at the start of a line is no indentation."""
    starts = [token.gap.rpartition(b"\n")[2] for token in code if b"\n" in token.gap]
    return sum(map(bool, starts)) > _MAX_SPACED_SHARE * len(starts)


@dataclass
class _Layout:
    width: int
    """A longer line is broken at its next comma or space."""
    keeps_breaks: bool
    lines: list[bytes] = field(default_factory=list)
    blocks: tuple[bool, ...] = ()
    """For each open block, whether its statement goes on after the `}`, as a struct's does."""
    brackets: int = 0
    """Open parentheses, and the braces of initialisers."""
    conditions: list[tuple[tuple[bool, ...], int]] = field(default_factory=list)
    """What was open at each `#if`, from which its other branches start too."""
    statement: list[bytes] = field(default_factory=list)
    """The tokens of the current one so far."""
    may_break: bool = False
    """A statement, or a loop's header, has just ended."""
    must_break: bool = True

    def add(self, token: Token) -> None:
        if token.kind == "directive":
            self._add_directive(token)
        elif token.kind == "comment":
            self._write(token, starts_line=self.must_break or b"\n" in token.gap)
            self.must_break = token.text.startswith(b"//")
        else:
            self._add_code(token)

    def _add_directive(self, token: Token) -> None:
        name = token.directive or b""
        if name.startswith(b"if"):
            self.conditions.append((self.blocks, self.brackets))
        elif name.startswith(b"el") and self.conditions:
            self.blocks, self.brackets = self.conditions[-1]
        elif name == b"endif" and self.conditions:
            self.conditions.pop()
        self.lines.append(token.text)
        self.must_break = True

    def _add_code(self, token: Token) -> None:
        text, last = token.text, self.statement[-1] if self.statement else b""
        opens = text == b"{" and not self.brackets and not last.endswith(b"=")
        closes = text == b"}" and not self.brackets
        goes_on = closes and self.blocks[-1:] == (True,)
        head = b" ".join(self.statement) if opens else b""
        if closes:
            self.blocks = self.blocks[:-1]
        if closes or opens:
            self.statement = []
        self._write(token, starts_line=closes or self._breaks_before(token, last))
        self.must_break = False
        if opens:
            self.blocks += (bool(_OPENS_TYPE.match(head)),)
        elif text in (b"(", b"{"):
            self.brackets += 1
        elif text in (b")", b"}") and self.brackets:
            self.brackets -= 1
        ends = opens or (closes and not goes_on) or (text == b";" and not self.brackets)
        if ends:
            self.statement = []
        else:
            self.statement.append(text)
        is_header = text == b")" and not self.brackets and self.statement[0] in (b"for", b"while")
        self.may_break = ends or (is_header and self.statement.count(b";") in (0, 2) and self._is_header())

    def _is_header(self) -> bool:
        """Whether the parenthesis that has just closed is the statement's first."""
        depth = 0
        for text in self.statement[1:-1]:
            depth += (text == b"(") - (text == b")")
            if not depth:
                return False
        return True

    def _breaks_before(self, token: Token, last: bytes) -> bool:
        if self.must_break or (self.keeps_breaks and b"\n" in token.gap):
            return True
        if token.text == b";" or (token.text == b"else" and self.lines[-1].endswith(b"}")):
            return False
        if self.may_break:
            return token.text != b"{" or last != b")"
        is_seam = last == b"," or (last == b")" and token.text[:1] in b"+-*?:&|") or token.gap
        return bool(is_seam) and token.text not in b",){" and len(self.lines[-1]) > self.width

    def _write(self, token: Token, *, starts_line: bool) -> None:
        if not starts_line:
            self.lines[-1] += b" " * bool(token.gap) + token.text
            return
        if not self.blocks and not self.statement and self.lines and self.lines[-1] == b"}":
            self.lines.append(b"")
        self.lines.append(_INDENT * min(len(self.blocks) + bool(self.statement), _MAX_INDENTS) + token.text)
