"""A source cut into pieces between which a line may be broken without changing the program."""

import re
from codecs import BOM_UTF8
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from pyanalysis.trace.sources import RecordedUnit

_COMMENT = rb"/\*.*?\*/|//(?:\\\r?\n|[^\r\n])*"
_LITERAL = rb""""(?:\\\r?\n|\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
_TOKEN = re.compile(
    rb"(?P<gap>\s*+)(?:(?P<comment>%s)|(?P<directive>#(?:%s|%s|\\\r?\n|[^\r\n])*+)"
    rb"""|(?P<code>[;,(){}]|(?:%s|/(?![/*])|[^\s;,(){}/"'#\\])++)|(?P<stray>.))"""
    % (_COMMENT, _COMMENT, _LITERAL, _LITERAL),
    re.DOTALL,
)
_DIRECTIVE = re.compile(rb"#\s*(\w*)")
# Line numbers that the program sets or uses, trigraphs, and line ends on which compilers disagree.
_FRAGILE = re.compile(
    rb"__LINE__|^[ \t]*#[ \t]*(?:line\b|\d)|\?\?[=/'()<>]|\r(?!\n)|\\[ \t]+\r?$|\0", re.MULTILINE
)


class Token(NamedTuple):
    """A comment, a whole directive, a bracket or separator, or a run of other code with no space in it."""

    kind: str
    """comment, directive or code."""
    text: bytes
    gap: bytes
    """The white space before it."""
    line: int

    @property
    def directive(self) -> bytes | None:
        """Its name, such as `ifdef`."""
        return found[1] if self.kind == "directive" and (found := _DIRECTIVE.match(self.text)) else None


def tokens_of(source: bytes) -> list[Token]:
    """Empty if the source holds anything that makes it unsafe to break its lines."""
    tokens: list[Token] = []
    line = 1
    for found in _TOKEN.finditer(source.removeprefix(BOM_UTF8).rstrip()):
        kind, gap = found.lastgroup or "", found["gap"]
        if kind == "stray" or (kind == "directive" and tokens and b"\n" not in gap):
            return []
        line += gap.count(b"\n")
        tokens.append(Token(kind, found[kind], gap, line))
        line += found[kind].count(b"\n")
    return tokens


def movable_tokens(unit: RecordedUnit) -> list[Token]:
    """The tokens of the unit's source, or none unless they can be given other lines."""
    uses_lines = any(b"__LINE__" in text for text in (unit.options, *unit.files.values()))
    return [] if uses_lines or _FRAGILE.search(unit.source) else tokens_of(unit.source)


def moved(unit: RecordedUnit, tokens: Sequence[Token], source: bytes) -> RecordedUnit:
    """The unit with a source that has its `tokens` on other lines. Includes are recorded by line."""
    before, after = (
        [token.line for token in some if token.directive not in (None, b"line")]
        for some in (tokens, tokens_of(source))
    )
    lines = dict(zip(before, after, strict=True))
    includes = {
        (file, line if file else lines.get(line, 0)): name for (file, line), name in unit.includes.items()
    }
    return replace(unit, source=source, includes=includes)
